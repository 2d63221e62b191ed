"""Which pretrained networks look at the images, and at what size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelaudit.features.sketch import Sketches

RESNET = "resnet18.tv_in1k"
DINO = "vit_small_patch14_dinov2.lvd142m"
DEFAULT_NETWORKS = (RESNET, DINO)
_RESNET_WIDTHS = (1792, 7168)  # The quadrants of three stages, of basic or bottleneck blocks.


@dataclass(frozen=True)
class Backbone:
    """`name` is a timm name or a path to weights; `side` is the input's, in pixels."""

    name: str
    side: int
    int8: bool = True  # Whether a CPU may run it quantised.


@dataclass(frozen=True)
class Encoder:
    """With no backbone, the features are the thumbnails' pixels."""

    backbones: tuple[Backbone, ...]
    volumes: bool
    augmented: bool = False  # Features are then the mean over mirrored and cropped copies.

    def blocks(self, widths: Sequence[int]) -> list[tuple[int, float]]:
        """The runs of feature columns, and the say that each has, from each backbone's width."""
        blocks = []
        for width in widths:
            stages = (1, 2, 4) if width in _RESNET_WIDTHS else (1,)
            parts = (3, 1, 1) if self.volumes else stages
            share = 1 / len(parts) / len(widths)
            blocks += [(width * part // sum(parts), share) for part in parts]
        return blocks

    def __str__(self) -> str:
        return " + ".join(f"{b.name} at {b.side} px" for b in self.backbones) or "pixels"


def choose_encoder(sample: Sketches, requested: str | None) -> Encoder:
    """From a sample of the images and never from labels, so that it is stable between runs.

    Grey images framed alike, as radiographs and scans are, do as well with ResNet-18 alone.
    Photographs and colour images gain much from DINOv2, at ten times the cost.
    """
    volumes = bool(sample.is_volume.mean() > 0.5)
    detailed = bool(np.median(sample.side) > 80)
    if requested and requested != RESNET:
        return Encoder(
            (Backbone(requested, 224 if np.median(sample.side) > 160 else 112),), volumes
        )
    if requested or volumes or (_is_grey(sample) and _is_framed_alike(sample)):
        return Encoder((Backbone(RESNET, 128 if detailed else 64),), volumes)
    return Encoder((Backbone(DINO, 112), Backbone(RESNET, 64)), volumes)


def _is_grey(sample: Sketches) -> bool:
    return bool(np.median(sample.colourfulness) < 3)


def _is_framed_alike(sample: Sketches) -> bool:
    """Whether two images correlate on average. Photographs reach 0.1, scans 0.3 to 0.6."""
    pixels = sample.grey.reshape(len(sample), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-6
    count = len(pixels)
    return bool((np.square(pixels.sum(axis=0)).sum() - count) / max(count * (count - 1), 1) > 0.2)
