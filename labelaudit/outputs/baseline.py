"""A record of one gate run, against which later runs are held. It names no file or patient."""

import json
from dataclasses import dataclass
from pathlib import Path

from labelaudit.core.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Baseline:
    label_column: str
    # By rule. The rates are missing if that run could not tell.
    measures: dict[str, float]
    class_rates: dict[str, float]
    # The content hashes of each label's samples.
    samples: dict[str, list[str]]

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT} | vars(self), indent=0).encode() + b"\n"


def read_baseline(path: Path, label_column: str) -> Baseline:
    try:
        content = json.loads(path.read_bytes())
        version = content.pop("format")
        if version != FORMAT:
            raise InputError(f"{path} has format {version}. Upgrade labelaudit to read it.")
        baseline = Baseline(**content)
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(
            f"{path} is not a baseline. A gate run writes one: baseline.json."
        ) from None
    if baseline.label_column != label_column:
        raise InputError(
            f"{path} is a baseline of the column {baseline.label_column!r}, not {label_column!r}."
        )
    return baseline
