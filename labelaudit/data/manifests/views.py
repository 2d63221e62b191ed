"""A manifest whose rows name folders of views, as a table with a row for each view."""

import copy
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from labelaudit.data.find_masks import without_masks
from labelaudit.data.manifests.table import Edits, Rendered, Table, taken_cells
from labelaudit.data.pixels.sources import has_image_suffix, is_dicom
from labelaudit.data.tree import walk


def views_in(id_: str, source: Path) -> list[str]:
    """The pictures in a folder, by their paths below it. A folder of DICOM files is a volume."""
    if not id_ or has_image_suffix(id_) or not os.path.isdir(source):
        return []
    files = {}
    for folder in walk(source, strict=False):
        files[folder.parts] = [*filter(has_image_suffix, folder.images)]
        if any(is_dicom(source.joinpath(*folder.parts, name)) for name in folder.images):
            return []
    return ["/".join((*parts, n)) for parts, names in without_masks(files).items() for n in names]


class ViewsTable:
    """A folder's row is written back while its views fare alike, and otherwise a row for each."""

    def __init__(self, table: Table, column: str, views: Sequence[Sequence[str]]) -> None:
        self.studies = [row for row, names in enumerate(views) for _ in names or [""]]
        self._table, self._column = table.take(self.studies), column
        self._sizes = Counter(self.studies)
        self.views = [name for names in views for name in names or [""]]
        self.suffix, self.notices = table.suffix, table.notices
        self.images: dict[str, Sequence[Any]] = self._table.images
        self.cells = self._table.cells.copy()
        self.cells[column] = pd.Series(
            self._joined(self._table.cells[column].tolist()), dtype=object
        )
        self.index = self.cells.index

    def _joined(self, folders: Sequence[str]) -> list[str]:
        pairs = zip(folders, self.views, strict=True)
        return [folder.rstrip("/\\") + f"/{view}" if view else folder for folder, view in pairs]

    def file_names(self, column: str) -> Sequence[str]:
        names = self._table.file_names(column)
        return self._joined(names) if column == self._column else names

    def take(self, rows: Sequence[int]) -> "ViewsTable":
        table = copy.copy(self)
        table._table, table.cells = self._table.take(rows), taken_cells(self.cells, rows)
        table.studies, table.views = [self.studies[r] for r in rows], [self.views[r] for r in rows]
        table.images, table.index = table._table.images, table.cells.index
        return table

    def frame(self, rows: Sequence[int], edits: Edits) -> pd.DataFrame:
        paths = self.cells[self._column]
        named = {row: {**edits.get(row, {}), self._column: paths[row]} for row in rows}
        return self._table.frame(rows, named).set_axis(list(rows))

    def render(self, rows: Sequence[int], edits: Edits) -> Rendered:
        fates = {row: (self.studies[row], *sorted(edits.get(row, {}).items())) for row in rows}
        alike, paths = Counter(fates.values()), self.cells[self._column].tolist()
        written: dict[object, int] = {}
        changes = dict(edits)
        for row in rows:
            is_whole = alike[fates[row]] == self._sizes[self.studies[row]]
            written.setdefault(fates[row] if is_whole else row, row)
            if not is_whole:
                changes[row] = {**edits.get(row, {}), self._column: paths[row]}
        return self._table.render([*written.values()], changes)
