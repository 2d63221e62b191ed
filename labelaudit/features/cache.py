"""Values computed from images, stored under a hash of the image and of the settings."""

import hashlib
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from labelaudit.core.errors import InputError
from labelaudit.core.files import make_folder

# Named after the product, so that clearing a shared folder cannot touch anyone else's files.
FEATURES, WEIGHTS, CHECKPOINTS = (
    f"labelaudit-{part}" for part in ("features", "weights", "checkpoints")
)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def make_cache(folder: Path) -> None:
    """Owner-only, since features and thumbnails say something of the patients' images."""
    for part in (folder, folder / FEATURES, folder / WEIGHTS):
        make_folder(part, mode=0o700)


@contextmanager
def writing_in(cache: Path | None) -> Iterator[None]:
    """Names the cause of a failed write in the cache or, for None, in the temporary folder."""
    try:
        yield
    except OSError as error:
        folder, option = (cache, "--cache-dir") if cache else (tempfile.tempdir, "TMPDIR")
        raise InputError(
            f"Cannot write in {folder or 'a temporary folder'}: {error.strerror}. Free some "
            f"space, or choose another {option}."
        ) from None


class Store:
    """One SQLite file, so concurrent runs and killed ones leave it whole.

    A damaged value reads as missing, and a damaged file is started afresh.
    """

    def __init__(self, cache: Path, settings: str) -> None:
        name = hashlib.sha256(settings.encode()).hexdigest()[:16]
        self._path = cache / FEATURES / f"{name}.sqlite"

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = f"SELECT * FROM cached WHERE key IN ({','.join('?' * len(keys))})"
        return {
            key: value
            for key, value, checksum in self._run(lambda db: db.execute(query, keys).fetchall())
            if isinstance(value, bytes) and zlib.crc32(key + value) == checksum
        }

    def write(self, values: Mapping[bytes, bytes]) -> None:
        rows = [(key, value, zlib.crc32(key + value)) for key, value in values.items()]
        self._run(lambda db: db.executemany("REPLACE INTO cached VALUES (?, ?, ?)", rows))

    def _run[Result](
        self, work: Callable[[sqlite3.Connection], Result], repair: bool = True
    ) -> Result:
        try:
            self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, timeout=600)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                db.execute("CREATE TABLE IF NOT EXISTS cached (key PRIMARY KEY, value, checksum)")
                return work(db)
        except (sqlite3.Error, OSError) as error:
            if repair and getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._path.unlink(missing_ok=True)
                return self._run(work, repair=False)
            raise InputError(
                f"Cannot use the cache file {self._path}: {error}. Choose another --cache-dir."
            ) from None
