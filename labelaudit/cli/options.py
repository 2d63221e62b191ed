"""The options that commands share, declared once."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from labelaudit.core.options import Effort
from labelaudit.core.settings import DEFAULTS, ModelName, RecipeName, Settings

Command = Callable[..., None]
DatasetPath = Annotated[
    Path, Argument(help="A folder of class folders, a manifest, or a MedMNIST .npz.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files that are not this dataset's earlier results.")
]

_MANIFEST = {
    "path_column": (str | None, "The column with file paths or ids."),
    "label_column": (str | None, "The column with labels, or several with findings: a,b,c."),
    "group_column": (str | None, "The column with patient ids; '' for none."),
    "split_column": (str | None, "The column with train, val and test; '' for none."),
    "root": (Path | None, "Where paths start, if not at the manifest's folder."),
    "class_level": (int | None, "Which folders name the classes: 1 for the top ones."),
    "blank_label": (str | None, "The label that a blank cell stands for."),
    "ignore_label": (list[str] | None, "A label to leave unscored, such as -1. Repeatable."),
}
_MODEL = {
    "annotator_columns": (list[str] | None, "Columns with several people's labels: a,b,c."),
    "grades": (list[str] | None, "The classes in their order, such as none,mild,severe."),
    "by": (
        list[str] | None,
        "Give rates and warnings by this column. Repeatable.",
    ),
    "model": (ModelName, "probe: a frozen encoder. network: trained on your images; no download."),
    "recipe": (RecipeName | None, "A paper's published set-up. Hours on a CPU."),
    "encoder": (str | None, "A timm name or a .safetensors file. Default: chosen from the images."),
    "effort": (Effort | None, "How closely to look. Default: thorough where that is affordable."),
    "window": (
        str,
        "For CT: auto, ct, soft-tissue, lung, bone, brain, liver, range, or 40,400.",
    ),
    "embeddings": (Path | None, "Your own features, in place of images."),
    "probs": (Path | None, "Your own out-of-sample probabilities, in place of images."),
    "estimator": (Path | None, "A file from fit-estimator, in place of the bundled one."),
    "forget_rate": (
        float | None,
        "The fraction of training rows to flag, in place of the estimate.",
    ),
    "decisions": (
        list[str] | None,
        "A decisions.csv from a review. Repeatable. '' ignores NAME.decisions.csv.",
    ),
}
_RUN = {
    "cache_dir": (Path | None, "The cache folder. Also: LABELAUDIT_CACHE_DIR."),
    "device": (str, "auto, cpu, cuda, or cuda:1 for a second card."),
    "workers": (int | None, "The most threads at work. Default: one a core."),
    "cluster": (str | None, "A Dask scheduler's address. Its workers decode and encode."),
    "seed": (int, "Seeds every random draw."),
}
_PANELS: dict[str, Mapping[str, tuple[Any, str]]] = {
    "Manifest": _MANIFEST,
    "Model": _MODEL,
    "Run": _RUN,
}

MANIFEST, RUN = tuple(_MANIFEST), tuple(_RUN)
AUDIT = (*MANIFEST, *_MODEL, *RUN)


def with_settings(names: Iterable[str]) -> Callable[[Command], Command]:
    """Gives a command these options, and hands them to it as its `settings` parameter."""
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if getattr(DEFAULTS, name) == () else getattr(DEFAULTS, name),
            annotation=Annotated[kind, Option(help=text, rich_help_panel=panel)],
        )
        for panel, options in _PANELS.items()
        for name, (kind, text) in options.items()
        if name in names
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {option.name: arguments.pop(option.name) for option in shared}
            settings = Settings(**{n: value for n, value in values.items() if value is not None})
            command(settings=settings, **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
        return run

    return decorate
