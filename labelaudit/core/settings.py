"""The options that every audit shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_cache_path

from labelaudit.core.errors import InputError, some
from labelaudit.core.options import (
    Effort,
    EncoderOptions,
    LayoutOptions,
    PathLike,
    PathOrData,
    Runtime,
    SuppliedVectors,
    is_path,
)
from labelaudit.core.progress import Progress
from labelaudit.core.windows import AUTO, parse_window

ModelName = Literal["probe", "network"]
RecipeName = Literal["paper-a", "paper-b"]
METHODS = (
    "cleaned", "plain", "paper-a", "flipping", "no-flipping", "o2u", "mixup", "co-teaching", "cdr",
    "self-adaptive", "reweighting", "lnl-sr",
)  # fmt: skip
NoiseKind = Literal["symmetric", "asymmetric"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options that jobs share. Each is the command-line option of the same name.

    Args:
        path_column, label_column, group_column, split_column: A manifest's columns, where they
            lack a usual name. "" turns groups or splits off.
        root: Where a manifest's paths start.
        class_level: Which folders name the classes, where that is unclear: 1 for the top ones.
        blank_label: The label that a blank cell stands for.
        ignore_label: Labels to leave unscored.
        annotator_columns: Columns with several people's labels, whose consensus is the label.
        grades: The classes in their order. Both take a list, or names joined by commas.
        by: Columns, such as a site, to give rates and warnings for. Those with usual names count
            anyway, unless one of these is "".
        model: "probe", a head on frozen features, or "network", trained on the images.
        recipe: A paper's published set-up.
        encoder: A timm name or local weights. By default the images decide.
        effort: "quick" or "thorough": how closely the images are looked at. By default the images
            and the device decide.
        window: How deep pixels, such as CT's, become grey levels.
        embeddings, probs: Your own features or out-of-sample probabilities, in place of images: a
            file, an array or a DataFrame.
        estimator: A file from `fit_estimator`.
        forget_rate: The fraction of training rows to flag, whatever the estimate.
        decisions: A reviewer's decisions: a file or a DataFrame, or a list of them. The
            file NAME.decisions.csv beside the dataset applies too, unless one of them is "".
        cache_dir, device, workers, cluster: Where the work runs.
        seed: Seeds every random draw.

    Example:
        >>> labelaudit.Settings(label_column="diagnosis", ignore_label=-1).ignore_label
        ('-1',)
    """

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    root: PathLike | None = None
    class_level: int | None = None
    blank_label: str | None = None
    ignore_label: Sequence[str] = ()
    annotator_columns: Sequence[str] = ()
    grades: Sequence[str] = ()
    by: Sequence[str] = ()
    model: ModelName = "probe"
    recipe: RecipeName | None = None
    encoder: PathLike | None = None
    effort: Effort | None = None
    window: str = AUTO
    embeddings: PathOrData | None = None
    probs: PathOrData | None = None
    estimator: PathLike | None = None
    forget_rate: float | None = None
    decisions: PathOrData | Sequence[PathOrData] | None = None
    cache_dir: PathLike | None = None
    device: str = "auto"
    workers: int | None = None
    cluster: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("ignore_label", "by"):
            given = getattr(self, name)
            texts = map(str, [given] if isinstance(given, str | int) else given)
            object.__setattr__(self, name, tuple(texts))
        for name in ("annotator_columns", "grades"):
            object.__setattr__(self, name, _names(name, getattr(self, name)))
        if self.grades and self.annotator_columns:
            raise InputError(
                "Give --annotator-columns without --grades: it learns their confusions."
            )
        if self.blank_label is not None:
            object.__setattr__(self, "blank_label", str(self.blank_label))
        require_fraction("--forget-rate", self.forget_rate)
        if sum(source is not None for source in (self.encoder, self.embeddings, self.probs)) > 1:
            raise InputError("Give only one of --encoder, --embeddings and --probs.")
        object.__setattr__(self, "window", parse_window(self.window))
        if self.window != AUTO and not self.needs_images:
            raise InputError("--window applies to images, not to --embeddings or --probs.")
        require_choice("--effort", self.effort, Effort)
        if self.effort and (self.model == "network" or not self.needs_images):
            raise InputError("--effort chooses a pretrained encoder, and this run uses none.")
        require_choice("--model", self.model, ModelName)
        require_choice("--recipe", self.recipe, RecipeName)
        if self.recipe == "paper-a":
            object.__setattr__(self, "model", "network")
        if self.model == "network" and (self.encoder or not self.needs_images):
            raise InputError("--model network learns from the images: it takes no other features.")
        if self.model == "network" and (self.grades or self.annotator_columns):
            raise InputError("--grades and --annotator-columns need the default --model probe.")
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
    def layout(self) -> LayoutOptions:
        return LayoutOptions(**{f.name: getattr(self, f.name) for f in fields(LayoutOptions)})

    @property
    def feature_source(self) -> EncoderOptions | SuppliedVectors:
        if self.embeddings is not None:
            return SuppliedVectors("embeddings", self.embeddings)
        if self.probs is not None:
            return SuppliedVectors("probabilities", self.probs)
        name = os.fspath(self.encoder) if self.encoder else None
        return EncoderOptions(name, self.window, self.effort, pretrained=self.model == "probe")

    def runtime(self, progress: Progress) -> Runtime:
        cache = self.cache_folder.absolute()
        return Runtime(cache, self.device, self.workers, self.cluster, progress)

    @property
    def decision_sources(self) -> list[PathOrData]:
        given = self.decisions if isinstance(self.decisions, list | tuple) else [self.decisions]
        return [source for source in given if source is not None]

    @property
    def input_files(self) -> list[Path]:
        given = [self.encoder, self.embeddings, self.probs, self.estimator, *self.decision_sources]
        return [Path(file) for file in given if is_path(file) and file]

    @property
    def cache_folder(self) -> Path:
        chosen = self.cache_dir or os.environ.get("LABELAUDIT_CACHE_DIR")
        return Path(chosen).expanduser() if chosen else user_cache_path("labelaudit", False)


def _names(name: str, given: str | Sequence[object]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else [*map(str, given)]
    names = tuple(text.strip() for text in (texts[0].split(",") if len(texts) == 1 else texts))
    fewest = 3 if name == "grades" else 2
    if names and not fewest <= len({text.casefold() for text in names} - {""}) == len(names):
        option = name.replace("_", "-")
        raise InputError(f"--{option} takes {fewest} or more different names, joined by commas.")
    return names


def require_fraction(option: str, value: float | None) -> None:
    if value is not None and not 0 <= value < 1:
        raise InputError(
            f"{option} is a fraction from 0 to below 1, such as 0.05 for 5%, not {value:g}."
        )


def require_choice(option: str, value: str | None, kind: object) -> None:
    if value is not None and value not in get_args(kind):
        raise InputError(f"{option} is one of {some(get_args(kind))}, not {value!r}.")


DEFAULTS = Settings()
