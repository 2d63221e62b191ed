"""The network and schedule of a training run."""

from dataclasses import dataclass, replace

import numpy as np

from labelaudit.features.thumbnails import Thumbnails

OWN_ARCHITECTURES = ("compact", "resnet18")


@dataclass(frozen=True)
class Plan:
    """The defaults are what two CPU cores can afford."""

    architecture: str = "compact"
    epochs: int = 30
    batch: int = 64
    scoring_batch: int = 32
    sgd_rate: float = 0.02
    scoring_rate: float = 0.002
    adam_rate: float = 1e-3
    shifts: bool = True
    side: int = 0  # 0: from the images.
    largest_side: int = 64
    volumes: bool = False
    config: str = ""  # timm's, for one of its architectures.

    def scaled(self, epochs: float, of: float = 200) -> int:
        """A published count of epochs, in proportion to this run's length."""
        return max(1, round(epochs * self.epochs / of))

    def fitted_to(self, thumbnails: Thumbnails) -> "Plan":
        volumes = bool(thumbnails.is_volume.mean() > 0.5)
        native = int(np.clip(np.median(thumbnails.side), 16, 32 if volumes else self.largest_side))
        usual = native if self.architecture in OWN_ARCHITECTURES else 224
        return replace(self, side=self.side or usual, volumes=volumes)


RECIPES = {
    None: Plan(),
    "paper-a": Plan(
        "resnet18",
        epochs=200,
        batch=128,
        scoring_batch=16,
        sgd_rate=0.01,
        scoring_rate=0.01,
        shifts=False,
    ),
    "paper-b": Plan("densenet121.tv_in1k", 200, batch=16, adam_rate=1e-4, shifts=False, side=256),
}
