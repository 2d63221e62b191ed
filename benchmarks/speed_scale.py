"""Large files, many files, and a million embeddings."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
from documents import fill, size
from inputs import (
    blends,
    enlarged,
    f1,
    large_volume,
    noisy,
    training_split,
    write_dicom,
    write_gaussians,
    write_nifti,
    write_set,
)
from timing import PAGE, first_scan, scan

_REPORT = Path("labelaudit-out/report.html")


def _first_scan_of(name, images, truth, **how):
    write_set("set", images, noisy(truth, 0.1), **how)
    cost = first_scan("set")
    shutil.rmtree("set")
    return {
        "First scan of": name,
        **cost.cells,
        "Report, MB": f"{_REPORT.stat().st_size / 1e6:.1f}",
    }


def large(data):
    images, truth = training_split(data, "pneumoniamnist")
    xrays = (enlarged(image, size(2000, 64)) for image in images)
    name = "2,000 DICOM X-rays of 2,000 x 2,000"
    rows = [_first_scan_of(name, xrays, truth[:2000], suffix=".dcm", write=write_dicom)]
    volumes, truth = training_split(data, "vesselmnist3d")
    name, volumes = "200 NIfTI volumes of 512 x 512 x 200", map(large_volume, volumes)
    rows.append(_first_scan_of(name, volumes, truth[:200], suffix=".nii", write=write_nifti))
    fill(PAGE, "large", rows)


def many(data):
    rows = [
        _first_scan_of(f"{count:,} PNG files", *blends(data, count)) | {"Opens in, s": _opening()}
        for count in size((10_000, 100_000), (150,))
    ]
    fill(PAGE, "many", rows)


def _opening():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        start = time.perf_counter()
        page.goto(_REPORT.resolve().as_uri())
        page.locator("article").first.get_by_role("button", name="Keep").click()
        return f"{time.perf_counter() - start:.2f}"


def million(data):
    rows = []
    shapes = ((100_000, 100), (1_000_000, 100), (200_000, 1_000))
    for count, classes in size(shapes, [(200, 2)]):
        truth = write_gaussians("set", count, classes)
        labels = noisy(truth, 0.2)
        pd.DataFrame({"label": labels}).to_csv("set.csv", index_label="id")
        cost = scan("set.csv", "--embeddings", "set.npy")
        summary = json.loads(Path("labelaudit-out/summary.json").read_text())
        score = f1(
            pd.read_csv("labelaudit-out/suspects.csv")["id"], np.flatnonzero(labels != truth)
        )
        rows.append(
            {"Rows": f"{count:,}", "Classes": f"{classes:,}", **cost.cells}
            | {"Rate error": f"{abs(summary['noise_rate']['estimate'] - 0.2):.4f}"}
            | {"F1": f"{score:.3f}", "Conclusive": "yes" if summary["conclusive"] else "no"}
        )
    fill(PAGE, "million", rows)
