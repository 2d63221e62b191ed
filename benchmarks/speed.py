"""Times whole processes, with their peak memory, and rewrites the tables of docs/speed.md.

    python benchmarks/speed.py DATA_FOLDER [recipe] [readers] [large] [many]

Run it on an idle Linux machine with 30 GB of free disk space.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pydicom
from accuracy import estimator_without
from documents import fill, run_parts
from PIL import Image

import labelaudit
from labelaudit.data.noise import plant_noise
from labelaudit.data.pixels import read_image

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "speed.md"
sys.path.append(str(HERE.parent / "tests"))
from samples import f1, write_dicom, write_folders, write_series  # noqa: E402

RNG = np.random.default_rng(0)


def measure(*command):
    """Seconds, and peak memory in GB."""
    start = time.perf_counter()
    # A small process in between, since a forked child starts with this process's peak as its own.
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"  # noqa: E501
    result = subprocess.run([sys.executable, "-c", script, *map(str, command)], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return time.perf_counter() - start, int(result.stdout) / 1e6


def scan(dataset, *options):
    command = (sys.executable, "-m", "labelaudit", "scan", dataset, "--overwrite")
    return measure(*command, "--cache-dir", "cache", *options)


def cells(seconds, memory):
    return {"Seconds": f"{seconds:.1f}", "Peak GB": f"{memory:.2f}"}


def training_split(data, name):
    arrays = np.load(data / f"{name}.npz")
    return arrays["train_images"], arrays["train_labels"].ravel().astype(int)


def recipe(data):
    images, truth = training_split(data, "pneumoniamnist")
    labels = plant_noise(truth, 0.2, "symmetric", RNG)
    table = write_folders(Path("xrays"), pd.DataFrame({"image": list(images), "label": labels}))
    Path("unseen.json").write_text(estimator_without("pneumoniamnist").to_json())
    labelaudit.cache_fetch(labelaudit.Settings(cache_dir="cache"))
    usual = measure(sys.executable, HERE / "usual_recipe.py", "xrays", "usual.csv")

    def row(name, cost, suspects="labelaudit-out/suspects.csv"):
        score = f1(pd.read_csv(suspects)["id"], table["path"][labels != truth])
        return {
            "Run": name,
            **cells(*cost),
            "Speed": f"{usual[0] / cost[0]:.1f}x",
            "F1": f"{score:.3f}",
        }

    options = ("xrays", "--estimator", "unseen.json")
    rows = [row("The usual recipe", usual, "usual.csv")]
    rows.append(row("`scan`, first use ever (builds the int8 encoder)", scan(*options)))
    labelaudit.cache_clear(labelaudit.Settings(cache_dir="cache"))
    rows.append(row("`scan`, empty feature cache", scan(*options)))
    rows.append(row("`scan`, cached features", scan(*options)))
    labelaudit.cache_clear(labelaudit.Settings(cache_dir="cache"))
    call = "import labelaudit as l; l.scan('xrays', l.Settings(cache_dir='cache', estimator='unseen.json'))"  # noqa: E501
    rows.append(
        row("`labelaudit.scan()`, empty feature cache", measure(sys.executable, "-c", call))
    )
    print(json.loads(Path("labelaudit-out/summary.json").read_text())["noise_rate"])
    fill(PAGE, "recipe", rows)


def enlarged(image, side):
    """With grain, so that it compresses like a real radiograph."""
    large = np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))
    return large * np.uint16(16) + GRAIN[:side, :side]


GRAIN = RNG.integers(0, 64, (2000, 2000), dtype=np.uint16)


def large_volume(volume):
    slices = np.stack([enlarged(plane, 512) for plane in volume]).view(np.int16)
    return slices[np.arange(200) * len(volume) // 200]


def readers(data):
    deep = enlarged(training_split(data, "nih_cxr")[0][0], 2000)
    volume = large_volume(training_split(data, "vesselmnist3d")[0][0])
    grey = Image.fromarray((deep // 17).astype(np.uint8))
    for name in ("8-bit.png", "8-bit.jpg", "8-bit.bmp", "8-bit.webp", "8-bit.gif"):
        grey.save(name)
    for name in ("16-bit.png", "16-bit.tif"):
        Image.fromarray(deep).save(name)
    write_dicom("plain.dcm", deep, WindowCenter=2000, WindowWidth=4000)
    compressed = pydicom.dcmread("plain.dcm")
    compressed.compress(pydicom.uid.RLELossless)
    compressed.save_as("rle.dcm")
    write_series("series", volume, RescaleIntercept=-1024, RescaleSlope=1)
    for name in ("volume.nii", "volume.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), name)
    np.save("volume.npy", volume)
    bare = {
        ("Pillow", "*-bit.*"): lambda path: np.asarray(Image.open(path)),
        ("pydicom", "*.dcm"): lambda path: pydicom.dcmread(path).pixel_array,
        ("pydicom", "series"): lambda path: np.stack(
            [pydicom.dcmread(f).pixel_array for f in path.iterdir()]
        ),
        ("nibabel", "*.nii*"): lambda path: np.asarray(nibabel.load(path, mmap=False).dataobj),
        ("NumPy", "*.npy"): np.load,
    }
    rows = []
    for (library, pattern), read in bare.items():
        for path in sorted(Path().glob(pattern)):
            theirs, ours = (
                min(_timed(each, path) for _ in range(7)) for each in (read, read_image)
            )
            times = {"Library, ms": f"{1000 * theirs:.1f}", "labelaudit, ms": f"{1000 * ours:.1f}"}
            rows.append(
                {"File": f"`{path}`", "Library": library, **times, "Ratio": f"{ours / theirs:.2f}"}
            )
    fill(PAGE, "readers", rows)


def _timed(read, path):
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def large(data):
    rows = []

    def scanned(name, write, suffix, dataset, count):
        images, truth = training_split(data, dataset)
        for row, label in enumerate(plant_noise(truth[:count], 0.1, "symmetric", RNG)):
            Path(f"set/{label}").mkdir(parents=True, exist_ok=True)
            write(f"set/{label}/{row}{suffix}", images[row])
        cost = cells(*scan("set"))
        size = Path("labelaudit-out/report.html").stat().st_size / 1e6
        rows.append({"First scan of": name, **cost, "Report, MB": f"{size:.1f}"})
        shutil.rmtree("set")

    def xray(path, image):
        write_dicom(path, enlarged(image, 2000))

    def volume(path, small):
        nibabel.save(nibabel.Nifti1Image(large_volume(small).T, np.eye(4)), path)

    scanned("2,000 DICOM X-rays of 2,000 x 2,000", xray, ".dcm", "pneumoniamnist", 2000)
    scanned("200 NIfTI volumes of 512 x 512 x 200", volume, ".nii", "vesselmnist3d", 200)
    fill(PAGE, "large", rows)


def many(data):
    """Each image is one of `fashion` with a random other blended in, so that none is a copy."""
    images, truth = training_split(data, "fashion")
    rows = []
    for count in (10_000, 100_000):
        main, extra = RNG.integers(0, len(images), (2, count))
        blends = (0.7 * images[main] + 0.3 * images[extra]).astype(np.uint8)
        labels = plant_noise(truth[main], 0.1, "symmetric", RNG)
        write_folders(Path(str(count)), pd.DataFrame({"image": list(blends), "label": labels}))
        cost = cells(*scan(count))
        report = Path("labelaudit-out/report.html").resolve()
        opening = {
            "Report, MB": f"{report.stat().st_size / 1e6:.1f}",
            "Opens in, s": f"{_opening(report):.2f}",
        }
        rows.append({"First scan of": f"{count:,} PNG files", **cost, **opening})
    fill(PAGE, "many", rows)


def _opening(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.locator("article").first.get_by_role("button", name="Keep").click()
        return time.perf_counter() - start


if __name__ == "__main__":
    run_parts(__doc__, recipe, readers, large, many)
