"""The base of the values that hold one entry a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Columns:
    """Every field is an array of one length. Indexing selects the same samples from each."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, selection: np.ndarray) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[selection] for f in fields(self)})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
