"""Every command and its Python call, and the work that the cache and a cluster save."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from distributed import LocalCluster
from documents import fill, size
from inputs import blends, features_of, noisy, write_picture, write_set
from PIL import Image
from timing import LABELAUDIT, PAGE, call, command, first_scan, measure, scan

import labelaudit
from labelaudit.features.cache import FEATURES

_SET = "set/labels.csv"
_JOBS = {
    f"scan {_SET}": f"scan('{_SET}')",
    f"estimate-rate {_SET}": f"estimate_rate('{_SET}')",
    f"clean {_SET} --forget-rate 0.1": f"clean('{_SET}', Settings(forget_rate=0.1))",
    f"export {_SET}": f"export('{_SET}')",
    f"gate {_SET} --max-unreadable 0": f"gate('{_SET}', Rules(max_unreadable=0))",
    f"retrain {_SET}": f"retrain('{_SET}')",
    f"predict labelaudit-model {_SET}": f"predict('labelaudit-model', '{_SET}')",
    f"corrupt {_SET} --rate 0.1": f"corrupt('{_SET}', rate=0.1)",
    f"fit-estimator {_SET} --runs 40": f"fit_estimator('{_SET}', runs=40, overwrite=True)",
    "cache info": "cache_info()",
    "demo": "demo()",
}


def _write(data, count):
    images, truth = blends(data, count)
    shutil.rmtree("set", ignore_errors=True)
    return write_set("set", images, noisy(truth, 0.1))


def commands(data):
    features = labelaudit.Settings().cache_folder / FEATURES
    rows = {line: {"Command": f"`{line.split()[0]}`"} for line in _JOBS}
    for count in size((1_000, 10_000), (150,)):
        _write(data, count)
        labelaudit.estimate_rate(_SET)
        for line, code in _JOBS.items():
            shutil.copytree(features, "encoded")
            by_command = command(*line.split())
            shutil.rmtree(features)
            Path("encoded").rename(features)  # So that neither run profits from the other.
            costs = {"command": by_command, "Python": call(code)}
            rows[line] |= {
                f"{count:,}, {how}": f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB"
                for how, cost in costs.items()
            }
    fill(PAGE, "commands", list(rows.values()))


def start(data):
    Path("bare.py").write_text("import typer\ndef main(): ...\ntyper.run(main)\n")
    lines = {"A bare typer program": (sys.executable, "bare.py"), "labelaudit": LABELAUDIT}
    times = {
        name: min(measure(*line, "--help").seconds for _ in range(size(9, 1)))
        for name, line in lines.items()
    }
    rows = [
        {"`--help` of": name, "Seconds": f"{own:.2f}", "Ratio": f"{own / min(times.values()):.2f}"}
        for name, own in times.items()
    ]
    fill(PAGE, "start", rows)


def _encoded():
    """How many images the cache holds features of: the count of its largest file."""
    files = labelaudit.Settings().cache_folder.glob(f"{FEATURES}/*.sqlite")
    with contextlib.suppress(ValueError, sqlite3.Error):
        largest = max(files, key=lambda file: file.stat().st_size)
        with contextlib.closing(sqlite3.connect(largest)) as db:
            return db.execute("SELECT count(*) FROM cached").fetchone()[0]
    return 0


def changes(data):
    ids = _write(data, size(10_000, 150))
    np.save("set.npy", features_of(labelaudit.estimate_rate(_SET)))

    def gate(*options):
        """Blends are ambiguous, and "cannot tell" takes the same work as a pass."""
        return command("gate", _SET, "--max-rate", 0.5, "--overwrite", *options, exits=(0, 3))

    floor = gate("--embeddings", "set.npy")

    def row(name, cost, encoded):
        ratio = f"{cost.seconds / floor.seconds:.2f}"
        return {"`gate`": name, "Images encoded": encoded, **cost.cells, "Ratio": ratio}

    def after(change):
        before = _encoded()
        return row(change, gate(), _encoded() - before)

    rows = [row("From `--embeddings`", floor, 0)]
    table = pd.read_csv(_SET)
    table.assign(label=noisy(table["label"].to_numpy(), 0.05)).to_csv(_SET, index=False)
    rows.append(after("After 5% of the labels change"))
    for path in ids[::100]:
        write_picture(Path("set", path), np.asarray(Image.open(Path("set", path)))[:, ::-1])
    rows.append(after("After 1% of the images change"))
    fill(PAGE, "changes", rows)


def interruptions(data):
    count = size(10_000, 150)
    _write(data, count)
    rows, whole = [], []

    def record(name, seconds, before=0):
        suspects = Path("labelaudit-out/suspects.csv").read_bytes()
        whole.append(suspects)
        same = "yes" if suspects == whole[0] else "no"
        counts = {"Images encoded": f"{_encoded() - before:,}", "Same suspects.csv": same}
        rows.append({"`scan`": name, "Seconds": f"{seconds:.1f}", **counts})

    def until_half_way(*options):
        command("cache", "clear")
        process = subprocess.Popen(
            [*LABELAUDIT, "scan", _SET, "--overwrite", *options], stdout=subprocess.DEVNULL
        )
        while _encoded() < count // 2 and process.poll() is None:
            time.sleep(0.2)
        assert not process.returncode
        return process

    record("On one machine", first_scan(_SET).seconds)
    with until_half_way() as process:
        process.kill()
    before = _encoded()
    record("Again, after being killed half-way", scan(_SET).seconds, before)
    # Dask limits BLAS to one thread in this process's environment, which later runs would inherit.
    with mock.patch.dict(os.environ):
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, mock.patch.dict(os.environ):
        options = ("--cluster", cluster.scheduler_address)
        record("On two Dask workers", first_scan(_SET, *options).seconds)
        begun = time.perf_counter()
        with until_half_way(*options) as process:
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert process.returncode == 0
        record("The same, with one killed half-way", time.perf_counter() - begun)
    fill(PAGE, "interruptions", rows)
