"""File writes that appear whole or not at all."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from labelaudit.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` when the block ends without an error."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_files(contents: Mapping[Path, bytes | memoryview]) -> None:
    """Replaces no file until all have been written out."""
    with ExitStack() as stack:
        for path, content in contents.items():
            make_folder(path.parent)
            stack.enter_context(replacing(path)).write_bytes(content)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Creates a missing folder. Git ignores it, since results name patients' files."""
    try:
        if not folder.is_dir():
            folder.mkdir(mode, parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error
