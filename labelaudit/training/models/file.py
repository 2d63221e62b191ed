"""A retrained model: weights, class names and preprocessing in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelaudit.core.errors import InputError
from labelaudit.core.formats import Fields, Format
from labelaudit.core.options import VectorKind
from labelaudit.core.windows import RANGE
from labelaudit.features.encoders.spec import EncoderSpec

NAME = "model.safetensors"

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class NetworkShape:
    architecture: str
    config: str
    side: int


@dataclass(frozen=True)
class Preprocessing:
    """How a sample becomes the model's input."""

    encoder: EncoderSpec | VectorKind
    columns: tuple[str, ...] = ()  # Of a supplied table.
    network: NetworkShape | None = None  # None for a head.


@dataclass(frozen=True)
class ModelCard:
    classes: list[str]
    preprocessing: Preprocessing
    at_chance: bool = False  # Its test did not show it to be better than a guess.
    multi_label: bool = False  # The classes are then findings, each with its own probability.
    findings_at_chance: tuple[str, ...] = ()


def model_bytes(card: ModelCard, weights: Weights) -> bytes:
    contiguous = {name: np.array(value, order="C") for name, value in weights.items()}
    return save(contiguous, {"labelaudit": _FORMAT.dumps(card)})


def read_model(path: Path) -> tuple[ModelCard, Weights]:
    file = path / NAME if path.is_dir() else path
    try:
        with safe_open(file, "np") as stored:
            card = _FORMAT.loads(stored.metadata()["labelaudit"], file)
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise _FORMAT.refusal(file) from None
    if isinstance(spec := card.preprocessing.encoder, EncoderSpec) and not spec.is_reproducible:
        raise InputError(
            f"{file} was trained on features that this version of labelaudit cannot reproduce. "
            "Use the version that trained it, or retrain."
        )
    return card, weights


def _preprocessing_of_format_1(old: Fields) -> Fields:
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


_FORMAT = Format(
    ModelCard,
    "a model that this version can use",
    "Give the folder that retrain wrote, to the version that wrote it or a later one.",
    {1: lambda old: old | {"preprocessing": _preprocessing_of_format_1(old["preprocessing"])}},
)
