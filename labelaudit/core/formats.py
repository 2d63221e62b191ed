"""Opening what users have stored, whichever release wrote it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

import msgspec

from labelaudit.core.errors import InputError

Fields = dict[str, Any]


@dataclass(frozen=True)
class Format[Value]:
    """A dataclass as JSON, with its version under the key `format`."""

    kind: type[Value]
    name: str  # With its article, for messages.
    remedy: str
    # By version: the function that turns that version's fields into the next one's.
    migrations: Mapping[int, Callable[[Fields], Fields]] = field(default_factory=dict)

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def dumps(self, value: Value, indent: int | None = None) -> str:
        return json.dumps({"format": self.version} | msgspec.to_builtins(value), indent=indent)

    def read(self, path: Path) -> Value:
        try:
            return self.loads(path.read_bytes(), path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    def loads(self, content: str | bytes, path: Path) -> Value:
        try:
            fields = json.loads(content)
            version = fields.pop("format")
            if version not in range(1, self.version + 1):
                raise InputError(f"{path} has format {version!r}. Upgrade labelaudit to read it.")
            for step in range(version, self.version):
                fields = self.migrations[step](fields)
            value = msgspec.convert(fields, self.kind)
            if unknown := next(_unknown_fields(fields, value), None):
                raise self.refusal(path, f" (it has an unknown field {unknown!r})")
            return value
        except msgspec.ValidationError as error:
            raise self.refusal(path, f" ({error})") from None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise self.refusal(path) from None

    def refusal(self, path: Path, detail: str = "") -> InputError:
        return InputError(f"{path} is not {self.name}{detail}. {self.remedy}")


def _unknown_fields(stored: Any, value: Any) -> Iterator[str]:
    """msgspec passes over them, though they may change what the rest means."""
    if is_dataclass(value):
        for name, own in stored.items():
            yield from (
                _unknown_fields(own, getattr(value, name)) if hasattr(value, name) else [name]
            )
    elif isinstance(value, tuple):
        for pair in zip(stored, value, strict=True):
            yield from _unknown_fields(*pair)
