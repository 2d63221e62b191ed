"""The parts of `Settings` that the stages take."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeGuard

from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.windows import AUTO

PathLike = str | os.PathLike[str]
# A path, or the same in memory: an array or a DataFrame. Naming those would import their libraries.
PathOrData = PathLike | Any
Effort = Literal["quick", "thorough"]
VectorKind = Literal["embeddings", "probabilities"]


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """How to read a dataset's rows."""

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    root: PathLike | None = None
    class_level: int | None = None
    blank_label: str | None = None
    ignore_label: Sequence[str] = ()
    annotator_columns: Sequence[str] = ()
    needs_images: bool = True


@dataclass(frozen=True)
class EncoderOptions:
    """What the user asks of the features. The images decide the rest."""

    name: str | None = None
    window: str = AUTO
    effort: Effort | None = None
    pretrained: bool = True  # If not, the features are the thumbnails' pixels.


@dataclass(frozen=True)
class SuppliedVectors:
    """The user's own features, in place of images."""

    kind: VectorKind
    source: PathOrData
    columns: Sequence[str] = ()  # A table with these columns is put in this order.


@dataclass(frozen=True)
class Runtime:
    """Where the work runs, and who hears of it."""

    cache: Path
    device: str = "auto"
    workers: int | None = None
    cluster: str | None = None
    progress: Progress = SILENT

    @property
    def own_device(self) -> str:
        """With a cluster, `device` is the workers', and this machine may lack it."""
        return "auto" if self.cluster and self.device != "cpu" else self.device


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)
