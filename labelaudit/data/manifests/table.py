"""What a manifest's file format has to offer."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import pandas as pd

# Row number -> column name -> new text.
Edits = Mapping[int, Mapping[str, str]]


class Table(Protocol):
    """A table that can be written back in the form in which it came."""

    suffix: str
    cells: pd.DataFrame  # Trimmed text; a missing value is "".
    images: dict[str, Sequence[bytes | None]]  # Embedded image files, by column.

    def render(self, rows: Sequence[int], edits: Edits) -> bytes:
        """The file with these rows alone."""
