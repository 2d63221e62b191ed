"""How long jobs report on their work, since the library itself never prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Ignores every report. Subclass it to show or log them."""

    def note(self, text: str) -> None:
        """Something that the run found or chose."""

    @contextmanager
    def task(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        """Spans one stage, and yields a function to call with each count of finished items."""
        yield lambda count: None


SILENT = Progress()
