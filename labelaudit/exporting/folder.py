"""An export's folder, which appears whole or not at all, and replaces only an earlier export."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.files import make_folder
from labelaudit.data import Dataset

_RECORD, _FORMAT = ".labelaudit-export.json", 1


class ExportFolder:
    """Checked when made, so that a refusal comes before the long work."""

    def __init__(self, path: Path, dataset: Dataset, inputs: Sequence[Path], overwrite: bool):
        self.path, self._overwrite = path.resolve(), overwrite
        self._origin = str((dataset.path or dataset.root).resolve())
        files = [
            *inputs,
            *(s for s in (dataset.path, *dataset.samples.sources) if isinstance(s, Path)),
        ]
        # A link's target is an input too.
        folders = {file.resolve().parent if file.is_symlink() else file.parent for file in files}
        holds_inputs = any(folder.resolve().is_relative_to(self.path) for folder in folders)
        if holds_inputs or (dataset.is_folder and self.path.is_relative_to(self._origin)):
            raise InputError(f"{path} holds an input, or lies in one. Choose another output.")
        self._replaced()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields an empty folder, whose content takes its place when the block ends."""
        make_folder(self.path)
        try:
            with tempfile.TemporaryDirectory(".partial", ".", self.path) as scratch:
                new, old = Path(scratch, "new"), Path(scratch, "old")
                new.mkdir()
                yield new
                old.mkdir()
                names = sorted(os.listdir(new))
                for name in self._replaced(names):
                    shutil.move(self.path / name, old)
                for name in names:
                    (new / name).rename(self.path / name)
                record = {"format": _FORMAT, "names": names, "stamp": self._stamp(names)}
                (self.path / _RECORD).write_text(json.dumps(record))
        except OSError as error:
            raise InputError(f"Cannot write in {self.path}: {error.strerror}.") from None

    def _replaced(self, new: Sequence[str] = ()) -> list[str]:
        """The earlier export's entries. Nothing beside them is deleted, even on request."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is not a folder. Choose another output.")
        present = {entry.name for entry in self.path.glob("[!.]*")}
        own, stamp = [], None
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((self.path / _RECORD).read_bytes())
            own, stamp = sorted(present & {*record["names"]}), record["stamp"]
        if (present and stamp is None and not self._overwrite) or (present - {*own}) & {*new}:
            raise InputError(f"{self.path} holds files that no export wrote. Choose a new folder.")
        if own and stamp != self._stamp(own) and not self._overwrite:
            raise InputError(
                f"{self.path} is not an unchanged export of this dataset. Choose another output, "
                "or pass --overwrite."
            )
        return own

    def _stamp(self, names: Sequence[str]) -> str:
        stamp = hashlib.sha256(os.fsencode(self._origin))
        for name in names:
            for file in sorted([self.path / name, *(self.path / name).rglob("*")]):
                if not file.is_dir():
                    status = file.lstat()
                    stamp.update(os.fsencode(f"{file}{status.st_size} {status.st_mtime_ns}"))
        return stamp.hexdigest()
