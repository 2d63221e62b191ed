"""The datasets that the speed benchmark writes for itself."""

import json
import sys
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from documents import size
from PIL import Image
from timing import HERE

from labelaudit.data.noise import plant_noise

sys.path.append(str(HERE.parent / "tests"))
from samples import f1, write_dicom, write_series

__all__ = ["f1", "write_dicom", "write_series"]

_GRAIN = np.random.default_rng(0).integers(0, 64, (2000, 2000), dtype=np.uint16)


def training_split(data, name, labels="train_labels"):
    arrays, rows = np.load(data / f"{name}.npz"), slice(size(None, 40))
    return arrays["train_images"][rows], arrays[labels].ravel().astype(int)[rows]


def noisy(truth, rate):
    return plant_noise(truth, rate, "symmetric", np.random.default_rng(0))


def features_of(audit):
    return audit.features.vectors[np.argsort(audit.samples.rows)]


def write_picture(path, image):
    Image.fromarray(image).save(path)


def write_nifti(path, volume):
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), path)


def write_tables(rows):
    """One manifest in each format, in the current folder."""
    numbers = np.arange(rows)
    table = pd.DataFrame(
        {
            "image": [f"images/{n:08}.png" for n in numbers],
            "label": np.array(["benign", "malignant"])[numbers % 2],
            "patient": numbers // 3,
            "age": 20 + numbers % 60,
        }
    )
    table.to_excel("workbook.xlsx", index=False)
    table.to_csv("headerless.csv", index=False, header=False)
    table.to_json("lines.jsonl", orient="records", lines=True)
    records = table.to_dict("records")
    lists = {"training": records[rows // 5 :], "validation": records[: rows // 5]}
    Path("monai.json").write_text(json.dumps(lists, indent=2))
    Path("label-studio.json").write_text(json.dumps([*map(_task, records)]))


def _task(record):
    """With the fields of a real export."""
    times = dict.fromkeys(("created_at", "updated_at"), "2024-03-09T22:16:08.728353Z")
    result = {"id": "Dx_aB91ISN", "from_name": "choice", "to_name": "image", "type": "choices"}
    result |= {"origin": "manual", "value": {"choices": [record["label"]]}}
    annotation = {"id": 1, "completed_by": 1, "result": [result], "lead_time": 4.288, **times}
    annotation |= {"was_cancelled": False, "ground_truth": False, "task": 1, "project": 1}
    task = {"id": 1, "annotations": [annotation], "drafts": [], "predictions": [], "meta": {}}
    return task | {"data": {"image": record["image"]}, "project": 1, **times}


def write_set(folder, images, labels, suffix=".png", write=write_picture):
    """Class folders, and the manifest FOLDER/labels.csv. Returns the ids."""
    table = pd.DataFrame({"path": [f"{c}/{n}{suffix}" for n, c in enumerate(labels)]})
    for path, image in zip(table["path"], images, strict=False):
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        write(Path(folder, path), image)
    table.assign(label=labels).to_csv(Path(folder, "labels.csv"), index=False)
    return table["path"]


def blends(data, count):
    """Each is an image of `fashion` with another blended in, so that none is a copy."""
    images, truth = training_split(data, "fashion")
    main, extra = np.random.default_rng(count).integers(0, len(images), (2, count))
    return (0.7 * images[main] + 0.3 * images[extra]).astype(np.uint8), truth[main]


def enlarged(image, side):
    """To 12 bits, and with grain, so that it compresses like a real radiograph."""
    large = np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))
    return large * np.uint16(16) + _GRAIN[:side, :side]


def at_512_pixels(images):
    return (np.asarray(Image.fromarray(image).resize((size(512, 64),) * 2)) for image in images)


def large_volume(volume):
    side, depth = size((512, 200), (32, 16))
    slices = np.stack([enlarged(plane, side) for plane in volume]).view(np.int16)
    return slices[np.arange(depth) * len(volume) // depth]


def write_photograph(path, image):
    """2,000 x 1,500 with grain: about 0.5 MB, as from a camera."""
    width, height = size((2000, 1500), (64, 48))
    large = np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))
    grain = (_GRAIN[:height, :width, None] // 6).astype(np.uint8)
    Image.fromarray(np.minimum(large, 245) + grain).save(path, quality=85)


def write_gaussians(name, rows, classes, width=512):
    """NAME.npy: overlapping classes, with the falling spectrum of real features. Returns them."""
    rng = np.random.default_rng(0)
    truth, spreads = rng.integers(0, classes, rows), np.arange(1, width + 1) ** -0.5
    rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
    mixing = (spreads[:, None] * rotation).astype(np.float32)
    # Far enough apart for the best classifier to be right about nine times in ten.
    centres = rng.normal(size=(classes, width)) * (2.75 + 0.36 * np.log(classes)) / width**0.5
    file = np.lib.format.open_memmap(f"{name}.npy", "w+", np.float32, (rows, width))
    for start in range(0, rows, 20_000):
        own = centres[truth[start : start + 20_000]].astype(np.float32)
        file[start : start + 20_000] = (own + rng.standard_normal(own.shape, np.float32)) @ mixing
    return truth
