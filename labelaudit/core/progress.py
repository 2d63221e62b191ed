"""How long jobs report on their work, since the library itself never prints."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


class Progress:
    """Ignores every report. Subclass it to show or log them."""

    def note(self, text: str) -> None:
        """Something that the run found or chose."""

    @contextmanager
    def task(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        """Spans one stage, and yields a function to call with each count of finished items."""
        yield lambda count: None


class Unrepeated(Progress):
    """For many audits in a row, whose notes are mostly the same."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._said: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._progress.note(text)

    def task(self, description: str, total: int) -> AbstractContextManager[Callable[[int], None]]:  # type: ignore[override]
        return self._progress.task(description, total)


SILENT = Progress()
