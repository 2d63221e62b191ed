"""A retrained model: weights, class names and preprocessing in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelaudit.core.errors import InputError
from labelaudit.core.windows import RANGE, parse_window
from labelaudit.features.encoders import VERSION, Backbone, EncoderSpec, Precision, Readout

FORMAT = 2
NAME = "model.safetensors"


@dataclass(frozen=True)
class ModelFile:
    weights: dict[str, np.ndarray]
    classes: list[str]
    # `encoder` is an EncoderSpec's fields, or the word for supplied vectors, with their `columns`.
    # A trained network also has `network`.
    preprocessing: dict[str, Any]

    @property
    def encoder(self) -> EncoderSpec | str:
        if isinstance(fields := self.preprocessing["encoder"], str):
            return fields
        backbones = (Backbone(**b | {"widths": tuple(b["widths"])}) for b in fields["backbones"])
        return EncoderSpec(**fields | {"backbones": tuple(backbones)})

    def to_bytes(self) -> bytes:
        described = {"format": FORMAT, "classes": self.classes, "preprocessing": self.preprocessing}
        weights = {name: np.array(value, order="C") for name, value in self.weights.items()}
        return save(weights, {"labelaudit": json.dumps(described)})


def read_model(path: Path) -> ModelFile:
    file = path / NAME if path.is_dir() else path
    try:
        with safe_open(file, "np") as stored:
            described = json.loads(stored.metadata()["labelaudit"])
            version, classes = described["format"], described["classes"]
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{file} is not a model. Give the folder that retrain wrote.") from None
    if version not in (1, FORMAT):
        raise InputError(f"{file} has format {version}. Upgrade labelaudit to read it.")
    try:
        stated = described["preprocessing"]
        model = ModelFile(weights, classes, _from_format_1(stated) if version == 1 else stated)
        if _is_reproducible(model.encoder):
            return model
    except (KeyError, TypeError, InputError):  # A field or a window that this version lacks.
        pass
    raise InputError(
        f"{file} was trained on features that this version of labelaudit cannot reproduce. Use "
        "the version that trained it, or retrain."
    )


def _is_reproducible(encoder: EncoderSpec | str) -> bool:
    if isinstance(encoder, str):
        return encoder in ("embeddings", "probabilities")
    return (
        encoder.version == VERSION
        and encoder.window == parse_window(encoder.window)
        and all(b.readout in get_args(Readout) for b in encoder.backbones)
        and all(b.precision in get_args(Precision) for b in encoder.backbones)
    )


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """It read all images by their range, and left the readout to the network."""
    if isinstance(encoder := old.get("encoder"), str):
        return old
    reading = {"window": RANGE, "version": 1}
    if encoder is None:
        config = json.dumps({"architecture": old["architecture"]})
        return {
            "encoder": {"backbones": [], "volumes": old["volumes"]} | reading,
            "network": {"architecture": old["architecture"], "config": config, "side": old["side"]},
        }
    # With no config, `restore_backbone` asks the network for its readout and widths.
    unstated = {"config": "", "readout": "pre-logits", "widths": []}
    backbones = [
        unstated
        | {
            "name": b["name"],
            "fingerprint": b["name"] if number else old.get("fingerprint", b["name"]),
            "side": b["side"],
            "precision": "int8" if b["int8"] else "float32",
        }
        for number, b in enumerate(encoder["backbones"])
    ]
    return {"encoder": encoder | {"backbones": backbones} | reading}
