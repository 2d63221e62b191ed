"""What the detectors, several findings and very many classes add to a scan."""

import contextlib
import shutil
import time
from unittest import mock

import numpy as np
import pandas as pd
from documents import fill, size
from inputs import blends, noisy, training_split, write_set
from timing import PAGE, command, first_scan, scan

import labelaudit

# All the work that a scan does for them alone.
_DETECTORS = (
    "similarity.version_pairs",
    "similarity.remoteness",
    "features.thumbnails._exposure_and_focus",
    "audit.preparation.inspect",
    "audit.auditor.find_shortcuts",
    "result.base.find_leaks",
    "result.base.find_shifts",
    "outputs.summary._by_column",
    "outputs.report.cards.Deck.flaws",
)


def _seconds_in_detectors(manifest):
    """And in the whole scan. With one worker, so that the parts add up."""
    spent = []

    def timed(function):
        def run(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return run

    command("cache", "clear")
    with contextlib.ExitStack() as patches:
        for name in _DETECTORS:
            patch = mock.patch(f"labelaudit.{name}")
            patches.enter_context(mock.patch(f"labelaudit.{name}", timed(patch.get_original()[0])))
        start = time.perf_counter()
        labelaudit.scan(manifest, labelaudit.Settings(workers=1), overwrite=True)
    return sum(spent), time.perf_counter() - start


def detectors(data):
    rows, rng = [], np.random.default_rng(0)
    sets = {"X-rays": lambda: training_split(data, "pneumoniamnist")}
    sets |= {f"{n:,} blends": lambda n=n: blends(data, n) for n in size((10_000, 100_000), [150])}
    for name, read in sets.items():
        images, truth = read()
        write_set("set", images, noisy(truth, 0.1))
        table = pd.read_csv("set/labels.csv").assign(site=rng.integers(0, 5, len(truth)))
        table["split"] = rng.choice(["train", "test"], len(truth), p=[0.8, 0.2])
        table.to_csv("set/labels.csv", index=False)
        own, whole = _seconds_in_detectors("set/labels.csv")
        shutil.rmtree("set")
        cells = {"Scan, s": f"{whole:.1f}", "Detectors, s": f"{own:.2f}"}
        rows.append({"Images": name, **cells, "Added": f"{own / (whole - own):.0%}"})
    fill(PAGE, "detectors", rows)


def findings(data):
    rows = []
    for name, one in size(
        {"odir_multilabel": "diabetic", "sperm_multilabel": "head"}, {"sperm_multilabel": "a"}
    ).items():
        file, row = data.parent / "real" / f"{name}.parquet", {"Dataset": f"`{name}`"}
        quick = ("--effort", "quick")  # The shorter the encoding, the more the rest shows.
        for title, run in (("First scan", first_scan), ("Again", scan)):
            many, single = run(file, *quick), run(file, *quick, "--label-column", one)
            ratio = many.seconds / single.seconds
            row[title] = f"{many.seconds:.1f} s / {single.seconds:.1f} s = {ratio:.2f}"
        rows.append(row)
    fill(PAGE, "findings", rows)


def classes(data):
    rows, costs, rng = [], [], np.random.default_rng(0)
    for count in size((200, 2_000), (10,)):
        truth = np.arange(5 * count) % count
        vectors = rng.normal(size=(count, 512))[truth] + rng.normal(size=(len(truth), 512))
        np.save("set.npy", vectors.astype(np.float32))
        pd.DataFrame({"label": noisy(truth, 0.1)}).to_csv("set.csv", index_label="id")
        costs.append(scan("set.csv", "--embeddings", "set.npy"))
        ratio = costs[-1].seconds / costs[0].seconds
        rows.append({"Classes": f"{count:,}", **costs[-1].cells, "Ratio": f"{ratio:.1f}"})
    fill(PAGE, "classes", rows)
