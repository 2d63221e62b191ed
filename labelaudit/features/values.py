"""A vector for each sample, and where it came from."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import VectorKind
from labelaudit.core.vectors import Blocks, Selection
from labelaudit.data.manifests.spelling import spelling_key
from labelaudit.features.encoders.spec import EncoderSpec
from labelaudit.features.thumbnails import Thumbnails


@dataclass(frozen=True)
class Features:
    """Indexing selects samples, and copies no vector."""

    vectors: Selection
    blocks: Blocks
    hashes: np.ndarray  # Of each sample's content.

    def __getitem__(self, selection: np.ndarray) -> Self:
        return replace(self, vectors=self.vectors.select(selection), hashes=self.hashes[selection])

    @property
    def fingerprint(self) -> str:
        """Changes with anything that decides the vectors, as far as that is known."""
        return f"{self} of {self.vectors.shape[1]} numbers"


@dataclass(frozen=True)
class ImageFeatures(Features):
    spec: EncoderSpec
    device: str
    # One for each distinct image, in the order of the stored vectors.
    stored_thumbnails: Thumbnails

    @property
    def thumbnails(self) -> Thumbnails:
        return self.stored_thumbnails[self.vectors.rows].view(np.recarray)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.spec.keys).encode()).hexdigest()[:16]

    def __str__(self) -> str:
        return str(self.spec)


@dataclass(frozen=True)
class SuppliedFeatures(Features):
    kind: ClassVar[VectorKind]
    columns: Sequence[str]  # Their names, if they came as a table.

    def __str__(self) -> str:
        return self.kind


class Embeddings(SuppliedFeatures):
    kind = "embeddings"


class Probabilities(SuppliedFeatures):
    """The vectors are their logarithms. One column has been made two: 1 - p, and p."""

    kind = "probabilities"

    def columns_of(self, classes: Sequence[str]) -> np.ndarray | None:
        """Each class's column, if they are named after the classes, as `cat` or `p_cat` are."""
        keys = {_key(name): name for name in classes}
        places: dict[str, int] = {}
        for place, column in sorted(enumerate(self.columns), key=lambda pair: len(pair[1])):
            if mentioned := [key for key in keys if key in _key(column)]:
                places.setdefault(keys[max(mentioned, key=len)], place)
        # Columns 0, 1 and 2 may merely be counted, whatever the classes are called.
        counted = all(spelling_key(name).isdecimal() for name in places)
        if len(places) == len(classes):
            return np.array([places[name] for name in classes])
        if len(self.columns) == 1 and len(classes) == 2 and not counted:
            return np.array([int(name in places) for name in classes])
        if not counted and len(keys) == len(classes):
            missing = [name for name in classes if name not in places]
            raise InputError(f"--probs names some classes, and has no column for {some(missing)}.")
        return None


def _key(name: str) -> str:
    """Its words and numbers between spaces, so that only whole ones match."""
    return " ".join(["", *re.findall(r"-?\d+|[^\W\d_]+|[+-]$", spelling_key(name)), ""])
