"""Each file format: its reader beside the bare library, and a whole scan."""

import csv
import json
import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pydicom
import SimpleITK
from documents import fill, size
from inputs import (
    enlarged,
    large_volume,
    noisy,
    training_split,
    write_dicom,
    write_nifti,
    write_picture,
    write_series,
    write_set,
    write_tables,
)
from PIL import Image
from timing import PAGE, best_of, first_scan

from labelaudit.core.options import LayoutOptions
from labelaudit.data import load_dataset
from labelaudit.data.layouts.manifest import manifest_table
from labelaudit.data.manifests.paths import resolve_paths
from labelaudit.data.pixels import read_image


def write_itk(path, volume, compress=False):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume), str(path), compress)


def readers(data):
    rows = [*_images(data), *_itk_volumes(data), *_tables(), *_archives(data), *_paths()]
    fill(PAGE, "readers", rows)


def _compared(name, library, bare, own, path, times=7):
    """In turns, so that a busy moment costs both alike."""
    turns = [[best_of(1, read, path) for read in (bare, own)] for _ in range(size(times, 1))]
    theirs, ours = np.min(turns, axis=0)
    cells = {"Library, ms": f"{1000 * theirs:.1f}", "labelaudit, ms": f"{1000 * ours:.1f}"}
    return {"File": name, "Library": library, **cells, "Ratio": f"{ours / theirs:.2f}"}


def _images(data):
    deep = enlarged(training_split(data, "nih_cxr")[0][0], size(2000, 64))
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
        write_nifti(name, volume)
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
    for (library, pattern), read in bare.items():
        for path in sorted(Path().glob(pattern)):
            yield _compared(f"`{path}`", library, read, read_image, path)


def _itk_volumes(data):
    def bare(path):
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(path)))

    small = training_split(data, "vesselmnist3d")[0][0]
    for volume in (small, large_volume(small)):
        shape = " x ".join(map(str, volume.shape[::-1]))
        for name in ("raw.nrrd", "packed.nrrd", "raw.mha", "packed.mha", "raw.mhd"):
            write_itk(name, volume, compress=name.startswith("packed"))
            yield _compared(f"`{name}`, {shape}", "SimpleITK", bare, read_image, Path(name))


def _tables():
    def lines(path):
        return path.read_text().splitlines()

    bare = {
        "workbook.xlsx": ("openpyxl", lambda path: pd.read_excel(path, engine="openpyxl")),
        "headerless.csv": ("csv", lambda path: pd.DataFrame(csv.reader(lines(path)))),
        "lines.jsonl": ("json", lambda path: pd.DataFrame(map(json.loads, lines(path)))),
        "monai.json": ("json", lambda p: [*map(pd.DataFrame, json.loads(p.read_text()).values())]),
        "label-studio.json": ("json", lambda path: pd.DataFrame(json.loads(path.read_text()))),
    }

    def own(path):
        return manifest_table(path, LayoutOptions())

    for rows in size((500, 50_000), (20,)):
        write_tables(rows)
        for name, (library, read) in bare.items():
            yield _compared(f"`{name}`, {rows:,} rows", library, read, own, Path(name), times=3)


def _archives(data):
    """Up to the point where any image can be had."""

    def own(path):
        return load_dataset(path, LayoutOptions())

    image = enlarged(training_split(data, "nih_cxr")[0][0], size(224, 16))
    Path("shards").mkdir()
    for count in size((300, 6000), (20,)):
        images = np.stack([np.roll(image, n) for n in range(count)])
        labels, weight = np.arange(count) % 2, f"{images.nbytes / 1e6:.0f} MB"
        for name, save in (("raw.npz", np.savez), ("packed.npz", np.savez_compressed)):
            save(name, train_images=images, train_labels=labels)
            yield _compared(f"`{name}`, {weight}", "NumPy", lambda p: {**np.load(p)}, own, name, 3)
        table = pd.DataFrame({"image": [{"bytes": i.tobytes(), "path": None} for i in images]})
        for n, shard in table.assign(label=labels).groupby(labels):
            shard.to_parquet(f"shards/train-0000{n}-of-00002.parquet", row_group_size=100)
        yield _compared(f"Parquet shards, {weight}", "pyarrow", pq.read_table, own, "shards", 3)


def _paths():
    """Ids that lead nowhere as they are written, beside one listing of the folders."""
    count = size(200_000, 40)
    layouts = {
        "bare names in 12 folders": (lambda n: f"part{n % 12}/{n}.png", os.path.basename),
        "paths that start higher up": (
            lambda n: f"patient{n // 3}/study1/view{n % 3}.jpg",
            "set/train/{}".format,
        ),
    }
    for name, (place, written) in layouts.items():
        files = [*map(place, range(count))]
        for file in files:
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            Path(name, file).touch()
        ids = [*map(written, files)]

        def own(root, ids=ids):
            assert resolve_paths(ids, ids, root).paths[-1].exists()

        yield _compared(f"{count:,} {name}", "os.walk", lambda r: [*os.walk(r)], own, Path(name), 2)


def formats(data):
    rows = []

    def scanned(name, dataset="set"):
        rows.append({"Format": name, **first_scan(dataset, "--effort", "quick").cells})

    def in_each(writers, images, labels):
        for suffix, write in writers.items():
            shutil.rmtree("set", ignore_errors=True)
            write_set("set", images, labels, suffix, write)
            scanned(f"`{suffix}`" if suffix else "DICOM series")

    volumes, truth = training_split(data, "vesselmnist3d")
    writers = dict.fromkeys((".nii", ".nii.gz"), write_nifti) | {"": write_series}
    in_each(writers | dict.fromkeys((".nrrd", ".mha", ".mhd"), write_itk), volumes, truth[:200])
    images, truth = training_split(data, "nih_cxr")
    labels = noisy(truth[:1000], 0.1)
    rasters = dict.fromkeys((".jpg", ".tif", ".bmp", ".webp", ".gif", ".png"), write_picture)
    in_each({".dcm": write_dicom, ".npy": np.save} | rasters, images, labels)
    table = pd.read_csv("set/labels.csv")
    cells = [{"bytes": Path("set", path).read_bytes(), "path": path} for path in table["path"]]
    pd.DataFrame({"image": cells, "label": labels}).to_parquet("set.parquet")
    scanned("PNG in `.parquet`", "set.parquet")
    np.savez("set.npz", train_images=images[:1000], train_labels=labels)
    scanned("`.npz`", "set.npz")
    fill(PAGE, "formats", rows)
