"""The decisions file that the app writes, which several readers' servers may share."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from labelaudit.core.errors import InputError
from labelaudit.core.files import make_folder, replacing
from labelaudit.data.decisions.answers import COLUMNS, Answer, as_table, read_answers
from labelaudit.data.manifests import read_table
from labelaudit.data.manifests.columns import find_column
from labelaudit.outputs.tables import spreadsheet_csv

_LOCK_SECONDS = 30


class AnswerFile:
    """Holds nothing in memory: each change starts from what is on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # Replacing a link would leave its target behind.
        if self.path.suffix.lower() != ".csv" or self.path.is_dir():
            raise InputError(f"The app saves its answers as CSV, and {path} is not a .csv file.")
        make_folder(self.path.parent)
        if not os.access(self.path if self.path.exists() else self.path.parent, os.W_OK):
            raise InputError(f"Cannot write {path}. Choose another file with --decisions.")
        with self.locked():
            self.read()

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_SECONDS, mode=0o666)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another program keeps {self.path} locked.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write beside {self.path}: {error.strerror}. Choose another file with "
                "--decisions."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def read(self) -> list[Answer]:
        return read_answers(self.path) if self.path.exists() else []

    def change(self, removed: Collection[Answer], added: Sequence[Answer]) -> None:
        """Of answers read under the same lock. Other rows, and the user's own columns, stay."""
        table = as_table(added)
        if self.path.exists():
            cells = read_table(self.path, COLUMNS).cells
            names = {find_column(cells.columns, [own]) or own: own for own in COLUMNS}
            kept = cells.rename(columns=names).drop([answer.number - 1 for answer in removed])
            table = pd.concat([kept, table]).fillna("")
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            if self.path.exists():
                shutil.copymode(self.path, scratch)
            file.write(spreadsheet_csv(table))
            file.flush()
            os.fsync(file.fileno())
        # So that the new name survives a power cut too. Windows and some shares cannot do it.
        with suppress(OSError):
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
