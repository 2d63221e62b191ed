"""The two output streams. Users' text is printed as text: never markup, escapes or CI commands."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from labelaudit.core.progress import Progress

_results = Console(highlight=False, soft_wrap=True)
_messages = Console(highlight=False, soft_wrap=True, stderr=True)


def plain(value: object, style: str = "") -> Text:
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
    # CI runners obey "::name::" at the start of a line, and "##[name]" anywhere.
    return Text(re.sub(r"^(?=\s*::)|(?<=##)(?=(vso)?\[)", "'", text), style)


def say(text: str = "", style: str = "") -> None:
    _results.print(plain(text, style))


def complain(heading: str, text: str) -> None:
    _messages.print(plain(heading, "bold red"), plain(text))


def show_table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    # With a border, so that no wrapped cell begins a line of a CI log.
    table = Table(border_style="dim")
    for number, header in enumerate(headers):
        table.add_column(header, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    _results.print(table)


class Bars(Progress):
    def note(self, text: str) -> None:
        _messages.print(plain(text, "dim"))

    @contextmanager
    def task(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        if not _messages.is_terminal:
            self.note(f"{description}...")
        columns = (
            progress.TextColumn(description),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        hidden = not _messages.is_terminal
        with progress.Progress(*columns, console=_messages, transient=True, disable=hidden) as bar:
            task = bar.add_task(description, total=total)
            yield lambda count: bar.advance(task, count)
