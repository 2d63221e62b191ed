"""What the gate checks."""

import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import PathLike
from labelaudit.core.settings import require_fraction

_FRACTIONS = ("max_rate", "max_class_rate", "tolerance")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What `gate` checks. Each field is the option of the same name, and None is not checked.

    Args:
        max_rate, max_class_rate: The highest fraction of wrong labels, overall and for one label.
        max_copies_across_splits, max_patients_across_splits: Counts of leaks between splits.
        max_conflicts: Sets of copies with different labels.
        max_leaks, max_outliers, max_low_quality: Counts of samples with those issues.
        max_unreadable: Missing, damaged or blank images.
        baseline: An earlier run's baseline.json. Only what got worse then fails.
        tolerance: How far a rate may pass the baseline's.

    Example:
        >>> labelaudit.Rules(max_rate=0.05).limits
        {'max_rate': 0.05}
    """

    max_rate: float | None = None
    max_class_rate: float | None = None
    max_copies_across_splits: int | None = None
    max_patients_across_splits: int | None = None
    max_conflicts: int | None = None
    max_leaks: int | None = None
    max_outliers: int | None = None
    max_low_quality: int | None = None
    max_unreadable: int | None = None
    baseline: PathLike | None = None
    tolerance: float = 0.01

    def __post_init__(self) -> None:
        for name, value in (self.limits | {"tolerance": self.tolerance}).items():
            kinds = (int, float) if name in _FRACTIONS else (int,)
            if type(value) not in kinds or value < 0:
                what = "a fraction" if name in _FRACTIONS else "a count"
                raise InputError(f"{option(name)} must be {what}, not {value!r}.")
            if name in _FRACTIONS:
                require_fraction(option(name), value)

    @property
    def limits(self) -> dict[str, float]:
        return {n: v for n, v in vars(self).items() if n.startswith("max_") and v is not None}

    @classmethod
    def from_project(cls, folder: PathLike = ".", **overrides: Any) -> "Rules":
        """`[tool.labelaudit]` of the nearest pyproject.toml, under the overrides that are set."""
        start = Path(folder).resolve()
        files = (parent / "pyproject.toml" for parent in (start, *start.parents))
        file = next((file for file in files if file.is_file()), None)
        rules = cls(**_read(file)) if file else cls()
        return replace(rules, **{n: value for n, value in overrides.items() if value is not None})


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read(file: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("labelaudit", {})
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from None
    rules = {name.replace("-", "_"): value for name, value in table.items()}
    known = [field.name for field in fields(Rules)]
    if unknown := [name for name in table if name.replace("-", "_") not in known]:
        names = some(name.replace("_", "-") for name in known)
        raise InputError(f"{file}: [tool.labelaudit] has no rule {unknown[0]!r}. It takes {names}.")
    if "baseline" in rules:
        rules["baseline"] = file.parent / str(rules["baseline"])
    return rules
