"""The failures that a user can act on. Anything else is a bug."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input or usage. The message names the file, the cause and the remedy."""


class CannotTellError(Exception):
    """The job needs a verdict on the labels, and the audit has none."""


class UnreadableError(Exception):
    """One sample cannot be used. The message is listed as the reason for skipping it."""


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def some(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, quoted for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest
