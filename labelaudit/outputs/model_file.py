"""A retrained model: weights, class names and preprocessing in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelaudit.core.errors import InputError

FORMAT = 1
NAME = "model.safetensors"


@dataclass(frozen=True)
class ModelFile:
    weights: dict[str, np.ndarray]
    classes: list[str]
    preprocessing: dict[str, Any]

    def to_bytes(self) -> bytes:
        described = {"format": FORMAT, "classes": self.classes, "preprocessing": self.preprocessing}
        weights = {name: np.array(value, order="C") for name, value in self.weights.items()}
        return save(weights, {"labelaudit": json.dumps(described)})


def read_model(path: Path) -> ModelFile:
    file = path / NAME if path.is_dir() else path
    try:
        with safe_open(file, "np") as stored:
            described = json.loads(stored.metadata()["labelaudit"])
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{file} is not a model. Give the folder that retrain wrote.") from None
    if described["format"] != FORMAT:
        raise InputError(f"{file} has format {described['format']}. Upgrade labelaudit to read it.")
    return ModelFile(weights, described["classes"], described["preprocessing"])
