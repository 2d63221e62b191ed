"""The state after an epoch, from which an interrupted run goes on."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as to_bytes

from labelaudit.core.files import make_folder, replacing

Tensors = dict[str, torch.Tensor]

_SHARE_OF_THE_TIME = 0.03


class Saver:
    """A GPU can take less time for an epoch than for saving it, so not every one is due."""

    def __init__(self, path: Path) -> None:
        self._path, self._next = path, time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, parts: Mapping[str, Tensors], curve: list[dict[str, Any]]) -> None:
        start = time.monotonic()
        flat = {
            f"{part}/{name}": tensor.detach().cpu().contiguous()
            for part, tensors in parts.items()
            for name, tensor in tensors.items()
        }
        make_folder(self._path.parent, 0o700)
        with replacing(self._path) as scratch:
            scratch.write_bytes(to_bytes(flat, {"curve": json.dumps(curve)}))
        self._next = start + (time.monotonic() - start) / _SHARE_OF_THE_TIME


def load(path: Path) -> tuple[dict[str, Tensors], list[dict[str, Any]]]:
    """A missing or damaged checkpoint is an empty one."""
    parts: dict[str, Tensors] = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
            return parts, json.loads(file.metadata()["curve"])
    except (OSError, SafetensorError):
        return {}, []


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{n}/{name}": value for n in state for name, value in state[n].items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    state: dict[int, Tensors] = {}
    for key, value in tensors.items():
        number, name = key.split("/")
        state.setdefault(int(number), {})[name] = value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
