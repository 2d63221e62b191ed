"""Where a job's results go, and the rule that they overwrite nothing else."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.files import write_files
from labelaudit.data import Dataset
from labelaudit.data.decisions import default_file
from labelaudit.data.manifests.table import Rendered
from labelaudit.data.pixels import companion_files

# Holds, for each result in its folder, a hash of its content and of the data that it came from.
RECORD = ".labelaudit.json"
_FORMAT = 1


class Destination:
    """Checked when made, so that a refusal comes before the long work."""

    def __init__(
        self,
        files: Sequence[Path],
        datasets: Sequence[Dataset],
        inputs: Sequence[Path],
        overwrite: bool,
    ) -> None:
        self.files, self._datasets, self._overwrite = list(files), datasets, overwrite
        sources = (
            s
            for d in datasets
            for s in (d.path, d.root, default_file(d), *d.table_files, *d.samples.sources)
        )
        inputs = [*inputs, *(source for source in sources if isinstance(source, Path))]
        existing = {_inode(file): file for file in files if file.exists()}
        every = (file for source in inputs for file in (source, *companion_files(source)))
        if existing and (shared := existing.keys() & map(_inode, every)):
            raise InputError(f"{existing[shared.pop()]} is an input too. Choose another output.")
        if len({file.resolve() for file in files}) < len(files):
            raise InputError(f"Two results would share a name: {files[0]}. Choose another output.")
        self._check()

    def write(self, contents: Sequence[Rendered]) -> None:
        self._check()
        results = dict(zip(self.files, contents, strict=True))
        for folder in {file.parent for file in self.files}:
            stamps = _stamps(folder) | {
                file.name: self._stamp(file, [results[file]])
                for file in self.files
                if file.parent == folder
            }
            results[folder / RECORD] = json.dumps({"format": _FORMAT, "files": stamps}).encode()
        write_files(results)

    def _check(self) -> None:
        for file in self.files:
            folder = next(parent for parent in file.absolute().parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"Cannot write {file}: {folder} is not a writable folder.")
            if file.exists() and not file.is_file():
                raise InputError(f"Cannot write {file}: it is not a file. Choose another output.")
            if file.exists() and not self._overwrite and not self._is_own(file):
                raise InputError(
                    f"{file} exists, and is not an unchanged result for this dataset and "
                    "label column. Choose another output, or pass --overwrite."
                )

    def _is_own(self, file: Path) -> bool:
        with file.open("rb") as content:
            chunks = iter(lambda: content.read(2**20), b"")
            return _stamps(file.parent).get(file.name) == self._stamp(file, chunks)

    def _stamp(self, file: Path, chunks: Iterable[Rendered]) -> str:
        # Relative, so that a project can move. Paths on another drive have no relative form.
        folder = file.parent.resolve()
        paths = [(dataset.path or dataset.root).resolve() for dataset in self._datasets]
        places = [os.path.relpath(p, folder) if p.drive == folder.drive else str(p) for p in paths]
        origin = json.dumps([places, [dataset.label_column.name for dataset in self._datasets]])
        digest = hashlib.sha256(origin.encode())
        for chunk in chunks:
            digest.update(chunk)
        return digest.hexdigest()


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _stamps(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / RECORD).read_bytes())["files"])
    return {}
