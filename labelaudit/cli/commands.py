"""The commands. Each imports its job only when it runs, so that help and usage errors are quick."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import labelaudit
from labelaudit.cli import render, render_training
from labelaudit.cli.options import AUDIT, MANIFEST, RUN, DatasetPath, Overwrite, with_settings
from labelaudit.cli.terminal import Bars, say
from labelaudit.core.rules import Rules
from labelaudit.core.settings import METHODS, NoiseKind, Settings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
cache = typer.Typer(no_args_is_help=True)
app.add_typer(
    cache,
    name="cache",
    help="Inspect, empty or fill the cache.",
    epilog="Example: labelaudit cache info",
)

Folder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]
File = Annotated[Path | None, Option("--output", "-o", help="The file to write.")]


def _print_version(asked: bool) -> None:
    if asked:
        say(labelaudit.__version__)
        raise typer.Exit


@app.callback(epilog="Example: labelaudit demo")
def _main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find wrong labels in image datasets."""


@app.command(epilog="Example: labelaudit scan xrays -o audit")
@with_settings(AUDIT)
def scan(
    dataset: DatasetPath,
    settings: Settings,
    output: Folder = Path("labelaudit-out"),
    top: Annotated[int | None, Option(min=0, help="List this many in suspects.csv.")] = None,
    check: Annotated[
        int | None, Option(min=1, help="Draw this many rows at random into check.csv.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate the noise rate, rank the suspects, and write a cleaned manifest and a report."""
    render.scan(
        labelaudit.scan(
            dataset,
            settings,
            output=output,
            top=top,
            check=check,
            overwrite=overwrite,
            progress=Bars(),
        )
    )


@app.command(epilog="Example: labelaudit review xrays --reader A --check 100 --no-browser")
@with_settings(set(AUDIT) - {"forget_rate"})
def review(
    dataset: DatasetPath,
    settings: Settings,
    reader: Annotated[str, Option(help="Your name, where several people read.")] = "",
    check: Annotated[
        int | None, Option(min=1, help="Read this many random rows blind, to measure the rate.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Review labels in a browser. Answers go to --decisions, or to NAME.decisions.csv."""
    with labelaudit.review(
        dataset,
        settings,
        reader=reader,
        check=check,
        port=port,
        browser=not no_browser,
        progress=Bars(),
    ) as running:
        say(running.url)
        Bars().note(f"Answers are saved in {running.file}. Stop with Ctrl-C.")
        running.wait()
    Bars().note(f"Apply them with: {running.next_command}")


@app.command(epilog="Example: labelaudit estimate-rate labels.csv --json")
@with_settings(AUDIT)
def estimate_rate(
    dataset: DatasetPath,
    settings: Settings,
    as_json: Annotated[bool, Option("--json", help="Print the content of summary.json.")] = False,
) -> None:
    """Print the share of wrong labels and its interval."""
    result = labelaudit.estimate_rate(dataset, settings, progress=Bars())
    if as_json:
        typer.echo(json.dumps(result.summary, indent=2))
    else:
        render.rate(result)


@app.command(epilog="Example: labelaudit clean labels.csv --relabel")
@with_settings(AUDIT)
def clean(
    dataset: DatasetPath,
    settings: Settings,
    output: File = None,
    relabel: Annotated[bool, Option("--relabel", help="Correct suspects, and keep them.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the manifest without its suspects, as NAME.cleaned.csv. Exits 3 if it cannot tell."""
    render.cleaning(
        labelaudit.clean(
            dataset, settings, output=output, relabel=relabel, overwrite=overwrite, progress=Bars()
        )
    )


@app.command(epilog="Example: labelaudit export xrays -o ready --split 70/15/15")
@with_settings(AUDIT)
def export(
    dataset: DatasetPath,
    settings: Settings,
    output: Folder = Path("labelaudit-export"),
    split: Annotated[str | None, Option(help="Draw new splits, such as 70/15/15.")] = None,
    link: Annotated[bool, Option("--link", help="Link the files, and copy none.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write class folders to train on, without suspects, conflicts, copies and leaks."""
    render.export(
        labelaudit.export(
            dataset,
            settings,
            output=output,
            split=split,
            link=link,
            overwrite=overwrite,
            progress=Bars(),
        )
    )


def _rule(text: str) -> typer.models.OptionInfo:
    return Option(help=text, rich_help_panel="Rules")


@app.command(epilog="Example: labelaudit gate labels.csv --max-rate 0.3 --max-unreadable 0")
@with_settings(set(AUDIT) - {"forget_rate"})
def gate(
    dataset: DatasetPath,
    settings: Settings,
    max_rate: Annotated[float | None, _rule("The highest fraction of wrong labels.")] = None,
    max_class_rate: Annotated[float | None, _rule("The same, for each given label.")] = None,
    max_copies_across_splits: Annotated[int | None, _rule("Sets of copies in two splits.")] = None,
    max_patients_across_splits: Annotated[int | None, _rule("Patients in two splits.")] = None,
    max_conflicts: Annotated[int | None, _rule("Sets of copies with two labels.")] = None,
    max_leaks: Annotated[int | None, _rule("Held-out images that training has seen.")] = None,
    max_outliers: Annotated[int | None, _rule("Images unlike the rest.")] = None,
    max_low_quality: Annotated[int | None, _rule("Blurred, dark or odd-sized images.")] = None,
    max_unreadable: Annotated[int | None, _rule("Missing, damaged or blank images.")] = None,
    baseline: Annotated[
        Path | None, _rule("An earlier baseline.json: fail on what got worse.")
    ] = None,
    tolerance: Annotated[
        float | None, _rule("How far a rate may pass the baseline's. Default 0.01.")
    ] = None,
    output: Folder = Path("labelaudit-gate"),
    overwrite: Overwrite = False,
) -> None:
    """Check a dataset in CI. Exits 0 if it passed, 1 if it failed, 3 if it cannot tell."""
    rules = Rules.from_project(
        max_rate=max_rate,
        max_class_rate=max_class_rate,
        max_copies_across_splits=max_copies_across_splits,
        max_patients_across_splits=max_patients_across_splits,
        max_conflicts=max_conflicts,
        max_leaks=max_leaks,
        max_outliers=max_outliers,
        max_low_quality=max_low_quality,
        max_unreadable=max_unreadable,
        baseline=baseline,
        tolerance=tolerance,
    )
    result = labelaudit.gate(
        dataset, rules, settings, output=output, overwrite=overwrite, progress=Bars()
    )
    render.gate(result)
    raise typer.Exit({"passed": 0, "failed": 1, "cannot tell": 3}[result.status])


@app.command(epilog="Example: labelaudit retrain xrays -o model")
@with_settings(AUDIT)
def retrain(
    dataset: DatasetPath,
    settings: Settings,
    method: Annotated[
        list[str] | None, Option(help=f"Repeat it to compare: {', '.join(METHODS)}.")
    ] = None,
    architecture: Annotated[
        str | None, Option(help="probe, compact, resnet18 or a timm name.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="A network's schedule, in all.")] = None,
    output: Folder = Path("labelaudit-model"),
    overwrite: Overwrite = False,
) -> None:
    """Train a model that survives the wrong labels, and score it beside plain training."""
    result = labelaudit.retrain(
        dataset,
        settings,
        methods=method or (),
        architecture=architecture,
        epochs=epochs,
        output=output,
        overwrite=overwrite,
        progress=Bars(),
    )
    render_training.retraining(result)


@app.command(epilog="Example: labelaudit predict model xrays -o predicted.csv")
@with_settings({"path_column", "root", "encoder", "embeddings", "probs", *RUN} - {"seed"})
def predict(
    model: Annotated[Path, Argument(help="The folder that retrain wrote.")],
    data: Annotated[Path, Argument(help="An image, a folder, a manifest or an .npz.")],
    settings: Settings,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Label new images with a retrained model, as CSV."""
    result = labelaudit.predict(
        model, data, settings, output=output, overwrite=overwrite, progress=Bars()
    )
    render_training.prediction(result, output)


@app.command(epilog="Example: labelaudit corrupt xrays --rate 0.2")
@with_settings((*MANIFEST, "seed"))
def corrupt(
    dataset: DatasetPath,
    settings: Settings,
    rate: Annotated[float, Option(help="The fraction of training labels to change.")],
    noise: Annotated[NoiseKind, Option(help="To any other class, or to the next.")] = "symmetric",
    output: File = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a copy of the labels with planted errors, and the truth beside it."""
    result = labelaudit.corrupt(
        dataset, settings, rate=rate, noise=noise, output=output, overwrite=overwrite
    )
    assert result.file is not None
    say(f"Changed {result.truth['wrong'].sum():,} labels in {result.file}")
    say(f"The truth is in {result.truth_file}")
    render.root_hint(result.file, result.root)


@app.command(epilog="Example: labelaudit fit-estimator xrays --runs 40 -o xrays.json")
@with_settings((*MANIFEST, "model", "encoder", "effort", "embeddings", *RUN))
def fit_estimator(
    datasets: Annotated[list[Path], Argument(help="Datasets whose labels you trust.")],
    settings: Settings,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "estimator.json"
    ),
    runs: Annotated[int, Option(min=1, help="Runs with planted noise on each dataset.")] = 200,
    overwrite: Overwrite = False,
) -> None:
    """Fit a noise-rate estimator on your own datasets, for --estimator."""
    result = labelaudit.fit_estimator(
        datasets, settings, output=output, runs=runs, overwrite=overwrite, progress=Bars()
    )
    fitted = result.estimator.fitted_on
    say(
        f"Fitted on {fitted['runs']:,} runs. Error on left-out data: {fitted['left_out_error']:.3f}"
    )
    say(f"Wrote {result.files[0]}, and its runs in {result.files[1]}")


@app.command(epilog="Example: labelaudit demo")
@with_settings(("encoder", *RUN))
def demo(settings: Settings) -> None:
    """Plant errors in scikit-learn's digits, and see how many a scan finds."""
    result = labelaudit.demo(settings, progress=Bars())
    render.scan(result.scan)
    alarms = len(result.scan.suspects) - result.found
    say(
        f"Found {result.found} of the {result.planted} planted errors; false alarms: {alarms}.",
        "bold",
    )


@cache.command(epilog="Example: labelaudit cache info")
@with_settings(["cache_dir"])
def info(settings: Settings) -> None:
    """Show where the cache is and what it holds."""
    render.cache(labelaudit.cache_info(settings))


@cache.command(epilog="Example: labelaudit cache clear --cache-dir carried")
@with_settings(["cache_dir"])
def clear(
    settings: Settings,
    weights: Annotated[bool, Option("--weights", help="Delete the encoders' weights too.")] = False,
) -> None:
    """Delete the cached features."""
    render.cache(labelaudit.cache_clear(settings, weights=weights))


@cache.command(epilog="Example: labelaudit cache fetch --cache-dir carried")
@with_settings(["cache_dir", "encoder"])
def fetch(settings: Settings) -> None:
    """Download the weights, to carry to a machine with no network."""
    render.cache(labelaudit.cache_fetch(settings))
