"""The network and schedule of a training run."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from labelaudit.features.thumbnails import Thumbnails

_OWN_ARCHITECTURES = ("compact", "resnet18")
# The published schedules take tens of thousands of steps. Far below this, nothing converges.
_LEAST_STEPS, _WARM_UP_STEPS = 1_500, 1_000
_USUAL_EPOCHS, _MOST_EPOCHS, _SMALLEST_BATCH = 30, 100, 16


@dataclass(frozen=True)
class Plan:
    """The defaults are what two CPU cores can afford."""

    architecture: str = "compact"
    epochs: int = 0  # 0: from the number of rows.
    batch: int = 0  # 0: likewise.
    scoring_batch: int = 32
    sgd_rate: float = 0.02
    high_sgd_rate: float = 0.02  # For the methods that were published with 0.1.
    scoring_rate: float = 0.002
    adam_rate: float = 1e-3
    rate_factor: float = 1  # Of every method's learning rate.
    # What fills the edge of a shifted image; None for no shifts. A black edge, which test images
    # lack, throws a network on bright images of low contrast.
    shift_padding: Literal["replicate", "constant"] | None = "replicate"
    # Departs from the papers for small, imbalanced data: rare classes count more, and robust
    # losses get a warm-up.
    adapted: bool = False
    side: int = 0  # 0: from the images.
    largest_side: int = 64
    volumes: bool = False
    config: str = ""  # timm's, for one of its architectures.

    @property
    def pretrained(self) -> bool:
        return self.architecture not in _OWN_ARCHITECTURES

    def scaled(self, epochs: float, of: float = 200) -> int:
        """A published count of epochs, in proportion to this run's length."""
        return max(1, round(epochs * self.epochs / of))

    def warm_up(self, epochs: int, rows: int) -> int:
        """How many of a stage's epochs use cross-entropy before a robust loss takes over.

        Such a loss ignores what a network gets wrong, and so any class that it has yet to learn.
        """
        enough = math.ceil(_WARM_UP_STEPS * self.batch / rows)
        return min(enough, round(2 / 3 * epochs)) if self.adapted else 0

    def fitted_to(self, thumbnails: Thumbnails) -> "Plan":
        volumes = bool(thumbnails.is_volume.mean() > 0.5)
        native = int(np.clip(np.median(thumbnails.side), 16, 32 if volumes else self.largest_side))
        return replace(
            self.suited_to(len(thumbnails)),
            side=self.side or (224 if self.pretrained else native),
            volumes=volumes,
            # Rates that suit random weights would wipe out pretrained ones.
            rate_factor=0.1 if self.pretrained and self.adapted else 1,
        )

    def suited_to(self, rows: int) -> "Plan":
        """Few rows get their steps from smaller batches, and without pretraining, more epochs."""
        batch = self.batch or int(
            np.clip(rows * (self.epochs or _USUAL_EPOCHS) / _LEAST_STEPS, _SMALLEST_BATCH, 64)
        )
        enough = 0 if self.pretrained else round(_LEAST_STEPS / math.ceil(rows / batch))
        epochs = self.epochs or int(np.clip(enough, _USUAL_EPOCHS, _MOST_EPOCHS))
        return replace(self, batch=batch, epochs=epochs)


RECIPES = {
    None: Plan(adapted=True),
    "paper-a": Plan(
        "resnet18",
        epochs=200,
        batch=128,
        scoring_batch=16,
        sgd_rate=0.01,
        high_sgd_rate=0.1,
        scoring_rate=0.01,
        shift_padding=None,
    ),
    "paper-b": Plan(
        "densenet121.tv_in1k", 200, batch=16, adam_rate=1e-4, shift_padding=None, side=256
    ),
}
