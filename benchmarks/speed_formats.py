"""Each file format: its reader beside the bare library, and a whole scan."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pydicom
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
)
from PIL import Image
from timing import PAGE, best_of, first_scan

from labelaudit.data.pixels import read_image


def readers(data):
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
    rows = []
    for (library, pattern), read in bare.items():
        for path in sorted(Path().glob(pattern)):
            theirs, ours = (best_of(7, each, path) for each in (read, read_image))
            times = {"Library, ms": f"{1000 * theirs:.1f}", "labelaudit, ms": f"{1000 * ours:.1f}"}
            rows.append(
                {"File": f"`{path}`", "Library": library, **times, "Ratio": f"{ours / theirs:.2f}"}
            )
    fill(PAGE, "readers", rows)


def formats(data):
    rows = []

    def scanned(name, dataset="set"):
        rows.append({"Format": name, **first_scan(dataset).cells})

    def in_each(writers, images, labels):
        for suffix, write in writers.items():
            shutil.rmtree("set", ignore_errors=True)
            write_set("set", images, labels, suffix, write)
            scanned(f"`{suffix}`" if suffix else "DICOM series")

    volumes, truth = training_split(data, "vesselmnist3d")
    in_each({".nii": write_nifti, ".nii.gz": write_nifti, "": write_series}, volumes, truth[:200])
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
