"""Every benchmark runs on a tiny input, so that no change to the library breaks one unseen."""

import functools
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from labelaudit.data.noise import plant_noise

ROOT = Path(__file__).parents[1]
# benchmarks/NAME.py fills the tables of docs/NAME.md.
BENCHMARKS = ("accuracy", "speed", "training")
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
UNAVAILABLE = {} if CHROMIUM else {"many": "Chromium is neither on PATH nor named by CHROMIUM"}


def tables_in(text):
    """The names of the blocks that hold a table with at least one row."""
    return re.findall(r"^<!-- (.+) -->\n(?:\|.*\n){3}", text, re.MULTILINE)


def blocks_of(name):
    page = (ROOT / "docs" / f"{name}.md").read_text()
    return re.findall(r"^<!-- (?!end )(.+) -->$", page, re.MULTILINE)


def docs():
    return {file: file.read_bytes() for file in (ROOT / "docs").rglob("*") if file.is_file()}


def png(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def write_data(folder):
    """Digits under the names of the real datasets. All are grey, which needs only one encoder."""
    digits = load_digits(n_class=2)
    grey = (digits.images[:100] / 16 * 255).astype(np.uint8).repeat(2, 1).repeat(2, 2)
    labels = digits.target[:100]
    folder.mkdir()

    def save(name, images, **more):
        np.savez(folder / name, train_images=images[:80], train_labels=labels[:80], **more)

    for name in ("fashion", "nih_cxr", "breastmnist"):
        save(name, grey)
    save("pneumoniamnist", grey, test_images=grey[80:], test_labels=labels[80:])
    save("vesselmnist3d", grey[:, None].repeat(10, 1))
    noisy = plant_noise(labels[:80], 0.1, "symmetric", np.random.default_rng(0))
    save("cifar10n", grey[..., None].repeat(3, 3), noisy_random1=noisy)
    (real := folder.with_name("real")).mkdir()
    images = [{"bytes": png(image), "path": f"{row}.png"} for row, image in enumerate(grey[:80])]
    frame = pd.DataFrame({"image": images, "label": labels[:80]})
    frame.assign(human=noisy).to_parquet(real / "malaria.parquet")
    frame.assign(
        label=np.array(["normal", "a", "b", "a|b"])[2 * labels[:80] + np.arange(80) % 2]
    ).to_parquet(real / "sperm_multilabel.parquet")
    votes = {f"reader_{n}": np.where(np.arange(80) % 3 == n, noisy, labels[:80]) for n in range(3)}
    readers = pd.DataFrame(
        {"id": [f"train/{row}" for row in range(80)], "label": labels[:80]} | votes
    )
    readers.to_csv(real / "cifar10n_readers.csv", index=False)
    np.savez(
        folder / "retinamnist",
        train_images=grey[:80],
        train_labels=2 * labels[:80] + np.arange(80) % 2,
    )
    frame.assign(group=np.arange(80)).to_parquet(real / "busi.parquet")


@pytest.fixture(scope="module")
def run(scanned, tmp_path_factory):
    """Runs each benchmark once. `scanned` has put the encoder in the cache."""
    folder = tmp_path_factory.mktemp("benchmarks")
    write_data(folder / "data")

    @functools.cache
    def once(name):
        blocks, before = blocks_of(name), docs()
        # Where a part is left out the rest are named, each after its block.
        parts = [b for b in blocks if b not in UNAVAILABLE] if UNAVAILABLE.keys() & blocks else []
        script = ROOT / "benchmarks" / f"{name}.py"
        result = subprocess.run(
            [sys.executable, script, folder / "data", *parts, "--tiny"],
            env=os.environ | {"OMP_NUM_THREADS": "1"},  # On inputs this small, threads only spin.
            capture_output=True,
            text=True,
            timeout=900,
        )
        return result, docs() == before

    return once


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_tiny_run_succeeds_and_leaves_the_docs_alone(run, name):
    result, docs_unchanged = run(name)
    assert result.returncode == 0, result.stderr
    assert tables_in(result.stdout)
    assert docs_unchanged


@pytest.mark.parametrize(("name", "block"), [(n, b) for n in BENCHMARKS for b in blocks_of(n)])
def test_a_tiny_run_prints_each_table_of_its_page(run, name, block):
    if block in UNAVAILABLE:
        pytest.skip(UNAVAILABLE[block])
    result, _ = run(name)
    assert block in tables_in(result.stdout)
