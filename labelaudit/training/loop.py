"""The one training loop."""

import copy
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelaudit.core.errors import InputError
from labelaudit.core.parallel import bound_torch
from labelaudit.core.progress import Progress
from labelaudit.core.vectors import chunks
from labelaudit.features.cache import CHECKPOINTS
from labelaudit.training import checkpoints
from labelaudit.training.architectures import build_network
from labelaudit.training.plan import Plan
from labelaudit.training.stage import Batch, Stage, cross_entropy

_SHIFT = 1 / 14  # Of the side.
_BALANCED = "validation_balanced_accuracy"


@dataclass
class Trainer:
    """Trains on any rows of `pictures` and `labels`. `curve` gains an entry each epoch."""

    pictures: np.ndarray
    labels: np.ndarray
    classes: int
    plan: Plan
    device: str
    seed: int
    cache: Path
    progress: Progress
    validation: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    curve: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        bound_torch()
        # Names each checkpoint after the data, the settings and every stage before it.
        self._history = hashlib.sha256(self.pictures.data)
        self._history.update(repr((self.plan, self.device, self.seed, self.classes)).encode())
        self._history.update(self.labels.tobytes() + self.validation.tobytes())
        self._checkpoints: list[Path] = []

    def new_network(self, number: int = 0) -> nn.Module:
        with self._seeded(number):
            network = build_network(self.plan, self.classes, self.cache)
        layout = torch.channels_last_3d if self.plan.volumes else torch.channels_last
        return network.to(self.device, memory_format=layout)  # type: ignore[call-overload]

    def run(self, stage: Stage, network: nn.Module, rows: np.ndarray) -> nn.Module:
        """Trains `network` in place."""
        self._history.update(stage.name.encode() + rows.tobytes())
        file = self.cache / CHECKPOINTS / f"{self._history.hexdigest()[:32]}.safetensors"
        self._checkpoints.append(file)
        optimiser = stage.optimiser(network.parameters())
        saved, curve = checkpoints.load(file)
        if curve:
            self.progress.note(f"{stage.name}: going on after epoch {len(curve)}.")
            network.load_state_dict(saved["network"])
            checkpoints.restore_optimiser(optimiser, saved.get("optimiser", {}))
            for name, tensor in stage.memory.items():
                tensor.copy_(saved["memory"][name])
        best, saver = saved.get("best", {}), checkpoints.Saver(file)
        with self.progress.task(f"Training: {stage.name}", stage.epochs) as advance:
            advance(len(curve))
            while not _is_over(stage, curve):
                with self._seeded(len(self._checkpoints), len(curve)):
                    loss = self._epoch(stage, network, optimiser, rows, len(curve))
                if not np.isfinite(loss):
                    raise InputError(
                        f"Training diverged in epoch {len(curve) + 1} of {stage.name!r}. Try "
                        "another --seed, --method or --architecture."
                    )
                stage.after_epoch(network)
                name = f"{stage.name}, warm-up" if len(curve) < stage.warm_up else stage.name
                curve.append({"stage": name, "loss": loss} | self._validate(network))
                if stage.patience and not _epochs_since_best(curve):
                    best = copy.deepcopy(network.state_dict())
                if saver.is_due or _is_over(stage, curve):
                    state = {"network": network.state_dict(), "memory": stage.memory, "best": best}
                    state["optimiser"] = checkpoints.optimiser_tensors(optimiser)
                    saver.save(state, curve)
                advance(1)
        if best:
            network.load_state_dict(best)
        self.curve += curve
        return network

    def finish(self) -> None:
        """Deletes the checkpoints, once their results are safe."""
        for file in self._checkpoints:
            file.unlink(missing_ok=True)

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """What a row of each class counts for: 1 on average, and more if the class is rare.

        By the root of its size. A full balance would let the wrong labels that a rare class
        receives outweigh the common class that they came from.
        """
        sizes = np.bincount(self.labels[rows], minlength=self.classes)
        weights = np.maximum(sizes, 1) ** (-0.5 if self.plan.adapted else 0.0)
        return weights * len(rows) / (weights @ sizes)

    def logits(self, network: nn.Module, rows: np.ndarray) -> Tensor:
        return infer(network, self.pictures, rows, self.device, self.plan.batch)

    def evaluate(self, network: nn.Module, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's likeliest class and its loss, a chunk at a time."""
        parts = []
        for part in chunks(rows):
            logits = self.logits(network, part)
            given = logits[torch.arange(len(part)), torch.from_numpy(self.labels[part])]
            parts.append((logits.argmax(1), logits.logsumexp(1) - given))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def announce(self, rows: np.ndarray, epochs: int) -> None:
        """Says how long that many epochs will take, from a step of a throwaway network."""
        network, part = self.new_network(), rows[: self.plan.batch]
        for _ in range(2):
            start = time.perf_counter()
            with self._autocast():
                loss = cross_entropy(network, self._batch(part, 0, 0))
            loss.backward()
            loss.item()
        minutes = (time.perf_counter() - start) * len(rows) / len(part) * epochs / 60
        self.progress.note(
            f"Expect about {minutes:,.0f} minutes for {epochs} epochs on {self.device}."
        )

    @contextmanager
    def _seeded(self, *position: int) -> Iterator[None]:
        """By position, so that a resumed run draws what an unbroken one would."""
        with torch.random.fork_rng([self.device] if self.device.startswith("cuda") else []):
            torch.manual_seed(np.random.SeedSequence([self.seed, *position]).generate_state(1)[0])
            yield

    def _autocast(self) -> torch.autocast:
        """bfloat16, where the hardware has it. On a CPU, `compact` is too narrow to gain."""
        if self.device.startswith("cuda"):
            pays = torch.cuda.is_bf16_supported(including_emulation=False)
            return torch.autocast("cuda" if pays else "cpu", torch.bfloat16, enabled=pays)
        pays = self.plan.architecture != "compact" and torch.cpu._is_avx512_bf16_supported()
        return torch.autocast("cpu", torch.bfloat16, enabled=pays)

    def _epoch(
        self,
        stage: Stage,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        rows: np.ndarray,
        epoch: int,
    ) -> float:
        network.train()
        optimiser.param_groups[0]["lr"] = stage.learning_rate(epoch) * self.plan.rate_factor
        stage.before_epoch(optimiser, epoch)
        total = torch.zeros((), device=self.device)
        # Even batches: batch norm cannot take a last one of a single sample.
        count = -(-len(rows) // (stage.batch or self.plan.batch))
        if self.plan.adapted and not stage.each_row_once:
            rows = _resampled(rows, self.labels[rows], self.class_weights(rows))
        objective = cross_entropy if epoch < stage.warm_up else stage.loss
        for number, part in enumerate(np.array_split(_shuffled(rows), count)):
            with self._autocast():
                loss = objective(network, self._batch(part, epoch, number))
            optimiser.zero_grad()
            loss.backward()
            stage.before_step(network)
            optimiser.step()
            total += loss.detach()
        return total.item() / count

    def _batch(self, rows: np.ndarray, epoch: int, number: int) -> Batch:
        images = _as_input(self.pictures[rows], self.device)
        labels, indices = (_sent(values, self.device) for values in (self.labels[rows], rows))
        if self.plan.shift_padding:
            images = _shifted(images, self.plan.shift_padding)
        return Batch(images, labels, indices, epoch, number)

    def _validate(self, network: nn.Module) -> dict[str, float]:
        if not len(self.validation):
            return {}
        labels = self.labels[self.validation]
        right = self.evaluate(network, self.validation)[0] == labels
        scores = {"validation_accuracy": float(right.mean())}
        if self.plan.adapted:  # By plain accuracy, the commonest class alone can be the best epoch.
            scores[_BALANCED] = float(np.average(right, weights=1 / np.bincount(labels)[labels]))
        return scores


def infer(
    network: nn.Module, pictures: np.ndarray, rows: np.ndarray, device: str, batch: int
) -> Tensor:
    network.eval()
    parts = np.array_split(rows, -(-len(rows) // batch))
    with torch.no_grad():
        return torch.cat([network(_as_input(pictures[p], device)).float().cpu() for p in parts])


def _shuffled(rows: np.ndarray) -> np.ndarray:
    return rows[torch.randperm(len(rows)).numpy()]


def _resampled(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class's rows, repeated or thinned out by its weight."""
    classes, sizes = np.unique(labels, return_counts=True)
    wanted = np.ceil(sizes * weights[classes]).astype(int)
    pairs = zip(classes, wanted, strict=True)
    return np.concatenate([np.resize(_shuffled(rows[labels == c]), size) for c, size in pairs])


def _sent(values: np.ndarray, device: str) -> Tensor:
    """Without waiting for a card to finish the last step."""
    return torch.from_numpy(values).to(device, non_blocking=True)


def _as_input(pictures: np.ndarray, device: str) -> Tensor:
    return _sent(pictures, device).movedim(-1, 1) / 255


def _shifted(images: Tensor, padding: str) -> Tensor:
    """By a few pixels. There are no flips, since left and right can carry the label."""
    offsets = (torch.rand(images.ndim - 2) * 2 - 1) * _SHIFT * images.shape[-1]
    margins = [sign * round(o) for o in offsets.tolist() for sign in (1, -1)]
    return functional.pad(images, margins, padding)


def _is_over(stage: Stage, curve: list[dict[str, Any]]) -> bool:
    return len(curve) >= stage.epochs or _epochs_since_best(curve) >= (stage.patience or np.inf)


def _epochs_since_best(curve: list[dict[str, Any]]) -> int:
    scores = [e.get(_BALANCED, e.get("validation_accuracy", n)) for n, e in enumerate(curve)]
    return len(scores) - 1 - int(np.argmax(scores)) if scores else 0
