"""Opening what users have stored, whichever release wrote it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from labelaudit.core.errors import InputError

Value = TypeVar("Value")
Fields = dict[str, Any]


@dataclass(frozen=True)
class Format(Generic[Value]):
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
            return msgspec.convert(fields, self.kind)
        except msgspec.ValidationError as error:
            raise self.refusal(path, f" ({error})") from None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise self.refusal(path) from None

    def refusal(self, path: Path, detail: str = "") -> InputError:
        return InputError(f"{path} is not {self.name}{detail}. {self.remedy}")
