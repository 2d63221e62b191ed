"""Which networks look at a dataset's images by default, and how closely."""

from typing import NamedTuple

import numpy as np

from labelaudit.core.options import Effort, EncoderOptions
from labelaudit.features.encoders.spec import DINO, RESNET, EncoderSpec, Readout
from labelaudit.features.thumbnails import Thumbnails

# Sides in pixels. Below the first, a closer look finds nothing more.
_DETAILED, _LARGE = 64, 160
# How many large, and smaller, images a thorough look takes up to three minutes for on two cores.
_AFFORDABLE_LARGE, _AFFORDABLE_SMALL = 2_500, 5_000


class Choice(NamedTuple):
    name: str
    side: int
    readout: Readout | None = None  # None: whichever suits the network.
    weight: int = 1


def choose_networks(
    sample: Thumbnails, options: EncoderOptions, count: int, device: str
) -> list[Choice]:
    """From a sample of `count` images and never from labels, so that it is stable between runs."""
    side, volumes = np.median(sample.side), are_volumes(sample)
    if options.name and options.name != RESNET:
        closely = options.effort == "thorough" if options.effort else side > _LARGE
        return [Choice(options.name, 224 if closely else 112)]
    quadrants = Choice(RESNET, 64, "quadrants")
    effort = options.effort or _default_effort(side, volumes, count, device)
    if effort == "thorough" and not options.name:
        # A volume is seen in 21 views, so it gets the smaller inputs.
        dino, resnet = (112, 64) if volumes else (224, 224) if side > _LARGE else (168, 128)
        closer = Choice(DINO, dino, "middle-blocks"), Choice(RESNET, resnet, "mean-and-max")
        return [*closer, quadrants]
    # Grey images framed alike, as scans are, do nearly as well without DINOv2, at a tenth the cost.
    if options.name or volumes or (_is_grey(sample) and _is_framed_alike(sample)):
        return [quadrants._replace(side=128 if side > 80 else 64)]
    return [Choice(DINO, 112, "middle-blocks", weight=2), quadrants]


def is_thorough(spec: EncoderSpec) -> bool:
    return any(backbone.readout == "mean-and-max" for backbone in spec.backbones)


def are_volumes(sample: Thumbnails) -> bool:
    return bool(sample.is_volume.mean() > 0.5)


def _default_effort(side: float, volumes: bool, count: int, device: str) -> Effort:
    affordable = count <= (_AFFORDABLE_LARGE if side > _LARGE else _AFFORDABLE_SMALL)
    pays = side >= _DETAILED and not volumes
    return "thorough" if pays and (affordable or device != "cpu") else "quick"


def _is_grey(sample: Thumbnails) -> bool:
    return bool(np.median(sample.colourfulness) < 3)


def _is_framed_alike(sample: Thumbnails) -> bool:
    """Whether two images correlate on average. Photographs reach 0.1, scans 0.3 to 0.6."""
    pixels = sample.grey.reshape(len(sample), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-6
    count = len(pixels)
    return bool((np.square(pixels.sum(axis=0)).sum() - count) / max(count * (count - 1), 1) > 0.2)
