"""The options that every audit shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_cache_path

from labelaudit.core.errors import InputError, some
from labelaudit.core.windows import AUTO, parse_window

PathLike = str | os.PathLike[str]
ModelName = Literal["probe", "network"]
RecipeName = Literal["paper-a", "paper-b"]
METHODS = (
    "cleaned", "plain", "paper-a", "flipping", "no-flipping", "o2u", "mixup", "co-teaching", "cdr",
    "self-adaptive", "reweighting", "lnl-sr",
)  # fmt: skip
NoiseKind = Literal["symmetric", "asymmetric"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the command-line option of the same name; see docs/commands.md."""

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    root: PathLike | None = None
    blank_label: str | None = None
    ignore_label: Sequence[str] = ()
    model: ModelName = "probe"
    recipe: RecipeName | None = None
    encoder: PathLike | None = None
    window: str = AUTO
    embeddings: PathLike | None = None
    probs: PathLike | None = None
    estimator: PathLike | None = None
    forget_rate: float | None = None
    decisions: PathLike | None = None
    cache_dir: PathLike | None = None
    device: str = "auto"
    workers: int | None = None
    cluster: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        ignored = (
            [self.ignore_label] if isinstance(self.ignore_label, str | int) else self.ignore_label
        )
        object.__setattr__(self, "ignore_label", tuple(map(str, ignored)))
        if self.blank_label is not None:
            object.__setattr__(self, "blank_label", str(self.blank_label))
        if not all(
            isinstance(file, str | os.PathLike | None) for file in (self.embeddings, self.probs)
        ):
            raise InputError("embeddings and probs are paths. Save an array with numpy.save.")
        require_fraction("--forget-rate", self.forget_rate)
        if sum(source is not None for source in (self.encoder, self.embeddings, self.probs)) > 1:
            raise InputError("Give only one of --encoder, --embeddings and --probs.")
        object.__setattr__(self, "window", parse_window(self.window))
        if self.window != AUTO and not self.needs_images:
            raise InputError("--window applies to images, not to --embeddings or --probs.")
        require_choice("--model", self.model, ModelName)
        require_choice("--recipe", self.recipe, RecipeName)
        if self.recipe == "paper-a":
            object.__setattr__(self, "model", "network")
        if self.model == "network" and (self.encoder or not self.needs_images):
            raise InputError("--model network learns from the images: it takes no other features.")
        if self.cluster is not None and not (self.cluster and self.needs_images):
            raise InputError("--cluster takes a scheduler's address, and only encodes images.")
        if self.seed < 0:
            raise InputError(f"--seed cannot be negative, and {self.seed} is.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be at least 1, not {self.workers}.")

    @property
    def needs_images(self) -> bool:
        return self.embeddings is None and self.probs is None

    @property
    def input_files(self) -> list[Path]:
        given = (self.encoder, self.embeddings, self.probs, self.estimator, self.decisions)
        return [Path(file) for file in given if file is not None]

    @property
    def cache_folder(self) -> Path:
        chosen = self.cache_dir or os.environ.get("LABELAUDIT_CACHE_DIR")
        return Path(chosen).expanduser() if chosen else user_cache_path("labelaudit", False)


def require_fraction(option: str, value: float | None) -> None:
    if value is not None and not 0 <= value < 1:
        raise InputError(
            f"{option} is a fraction from 0 to below 1, such as 0.05 for 5%, not {value:g}."
        )


def require_choice(option: str, value: str | None, kind: object) -> None:
    if value is not None and value not in get_args(kind):
        raise InputError(f"{option} is one of {some(get_args(kind))}, not {value!r}.")


DEFAULTS = Settings()
