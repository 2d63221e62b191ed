"""Users' text in Markdown."""

import re
from collections.abc import Iterable

# An underscore inside a word, and a lone # or :, mean nothing. "www." would become a link.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&~!@$\r\n]|(?<![^\W_])_|_(?![^\W_])|[#:](?=\S)|(?<=[wW]{3})\.")


def literal(text: object) -> str:
    """Character references are text to both Markdown and HTML."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", str(text))


def table(header: list[object], rows: Iterable[Iterable[object]]) -> str:
    cells: list[Iterable[object]] = [header, ["---"] * len(header), *rows]
    lines = [" | ".join(map(literal, row)) for row in cells]
    return "\n".join(f"| {line} |" for line in lines)
