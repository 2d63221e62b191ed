"""Which networks look at a dataset's images by default, and at what size."""

import numpy as np

from labelaudit.features.encoders.spec import DINO, RESNET
from labelaudit.features.thumbnails import Thumbnails


def choose_networks(sample: Thumbnails, requested: str | None, *, volumes: bool) -> dict[str, int]:
    """Names and input sides. From images and never from labels, so that it is stable between runs.

    Grey images framed alike, as radiographs and scans are, do as well with ResNet-18 alone.
    Photographs and colour images gain much from DINOv2, at ten times the cost.
    """
    side = np.median(sample.side)
    if requested and requested != RESNET:
        return {requested: 224 if side > 160 else 112}
    if requested or volumes or (_is_grey(sample) and _is_framed_alike(sample)):
        return {RESNET: 128 if side > 80 else 64}
    return {DINO: 112, RESNET: 64}


def _is_grey(sample: Thumbnails) -> bool:
    return bool(np.median(sample.colourfulness) < 3)


def _is_framed_alike(sample: Thumbnails) -> bool:
    """Whether two images correlate on average. Photographs reach 0.1, scans 0.3 to 0.6."""
    pixels = sample.grey.reshape(len(sample), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-6
    count = len(pixels)
    return bool((np.square(pixels.sum(axis=0)).sum() - count) / max(count * (count - 1), 1) > 0.2)
