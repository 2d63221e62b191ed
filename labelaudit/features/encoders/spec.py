"""All that decides a feature vector."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from labelaudit.core.errors import InputError
from labelaudit.core.windows import AUTO, parse_window

RESNET = "resnet18.tv_in1k"
DINO = "vit_small_patch14_dinov2.lvd142m"
DEFAULT_NETWORKS = (RESNET, DINO)

# Raise it with any change to what the readers, the views or an existing readout give. Stored
# models of another version are then refused, so prefer a new window or readout.
VERSION = 1

# Which layers are read, and how they are pooled. network.py has a function for each.
Readout = Literal["quadrants", "mean-and-max", "middle-blocks", "class-and-mean", "pre-logits"]
Precision = Literal["int8", "float16", "float32"]
MIDDLE_BLOCKS = (5, 8, 11)  # From 0. Earlier blocks than the last keep a scan's texture.


def central(patches: int) -> slice:
    """The middle half of a row of patches."""
    return slice(patches // 4, patches - patches // 4)


@dataclass(frozen=True)
class Backbone:
    """One pretrained network, and how it is read."""

    name: str  # Where the weights are: a timm name, an hf-hub: name or a path.
    fingerprint: str  # Which weights they are.
    config: str  # timm's config.json: the architecture, its arguments and its normalisation.
    side: int  # Of the input, in pixels.
    readout: Readout
    widths: tuple[int, ...]  # Of the readout's blocks.
    precision: Precision = "float32"
    weight: int = 1  # Its say, beside the other backbones'.

    def on(self, device: str) -> "Backbone":
        """With the precision that the device runs it in."""
        if device != "cpu":
            return replace(self, precision="float16")
        return self if self.precision == "int8" else replace(self, precision="float32")


@dataclass(frozen=True)
class EncoderSpec:
    """The cache's key, and part of every stored model. With no backbone, the pixels themselves."""

    backbones: tuple[Backbone, ...] = ()
    volumes: bool = False
    augmented: bool = False  # Features are then the mean over mirrored and cropped copies.
    window: str = AUTO
    version: int = VERSION

    def on(self, device: str) -> "EncoderSpec":
        return replace(self, backbones=tuple(b.on(device) for b in self.backbones))

    @property
    def is_reproducible(self) -> bool:
        """Whether this version of labelaudit makes the very features that a stored spec means."""
        with suppress(InputError):
            return (self.version, self.window) == (VERSION, parse_window(self.window))
        return False

    @property
    def keys(self) -> list[str]:
        """What the thumbnail, and then each backbone's features, are cached under."""
        thumbnail = EncoderSpec(window=self.window, version=self.version)
        # Without the name, since weights may move, and without the say, which no vector shows.
        parts = (replace(self, backbones=(replace(b, name="", weight=1),)) for b in self.backbones)
        return [repr(part) for part in (thumbnail, *parts)]

    @property
    def quadrant_columns(self) -> int:
        """How many of the last columns hold each channel's four quadrants in turn."""
        last = self.backbones[-1] if self.backbones else None
        views = 5 if self.volumes else 1
        return views * sum(last.widths) if last and last.readout == "quadrants" else 0

    @property
    def blocks(self) -> list[tuple[int, float]]:
        """The runs of feature columns, and the say that each has."""
        blocks, total = [], sum(backbone.weight for backbone in self.backbones)
        for backbone in self.backbones:
            # A volume has three projections, and its slabs' mean and maximum.
            view = sum(backbone.widths)
            widths = (3 * view, view, view) if self.volumes else backbone.widths
            blocks += [(width, backbone.weight / total / len(widths)) for width in widths]
        return blocks

    def __str__(self) -> str:
        networks = " + ".join(f"{b.name} at {b.side} px" for b in self.backbones) or "pixels"
        return networks if self.window == AUTO else f"{networks}, window {self.window}"
