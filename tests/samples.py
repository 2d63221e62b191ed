"""Data that the tests make for themselves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from PIL import Image
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from sklearn.datasets import load_digits

from labelaudit import Settings
from labelaudit.data.noise import plant_noise

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMES = np.array(["zero", "one", "two"], object)


def noisy_digits(rate=0.1, count=450):
    digits = load_digits(n_class=3)
    truth = NAMES[digits.target[:count]]
    labels = plant_noise(truth, rate, "symmetric", np.random.default_rng(0))
    images = list((digits.images[:count] / 16 * 255).astype(np.uint8))
    return pd.DataFrame(
        {"image": images, "truth": truth, "label": labels, "wrong": labels != truth}
    )


def write_folders(folder, table):
    table = table.assign(path=[f"{label}/{row}.png" for row, label in table["label"].items()])
    for path, image in zip(table["path"], table["image"], strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / path)
    return table


def blobs(truth, separation=6.0, seed=0):
    """Embeddings whose classes lie `separation` standard deviations apart."""
    rng = np.random.default_rng(seed)
    centres = np.eye(24)[: truth.max() + 1] * separation / 2**0.5
    return centres[truth] + rng.normal(size=(len(truth), 24))


def write_embedded(vectors, **columns):
    """A manifest and its embeddings in the current folder, as arguments for a job."""
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    np.save("vectors.npy", vectors)
    return "table.csv", Settings(embeddings="vectors.npy")


def texture(seed, side=64, colour=False):
    """A picture unlike that of any other seed, with the full range of grey."""
    shape = (12, 12, 3) if colour else (12, 12)
    coarse = np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def write_dicom(path, pixels, photometric="MONOCHROME2", **attributes):
    dicom = pydicom.Dataset()
    dicom.file_meta = pydicom.FileMetaDataset()
    dicom.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dicom.SOPClassUID = CTImageStorage
    dicom.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dicom.update(attributes)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dicom.save_as(path, enforce_file_format=True)


def write_series(folder, volume, seed=0, **attributes):
    """Axial slices whose names and instance numbers say nothing of their order."""
    attributes = {"SeriesInstanceUID": generate_uid(), "PixelSpacing": [1, 1]} | attributes
    for depth, name in enumerate(np.random.default_rng(seed).permutation(len(volume))):
        write_dicom(
            Path(folder, f"IM{seed}_{name}"),
            volume[depth],
            ImagePositionPatient=[0, 0, depth],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            InstanceNumber=int(name),
            **attributes,
        )


def summary_of(folder="labelaudit-out"):
    return json.loads(Path(folder, "summary.json").read_text())


def read_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def f1(flagged, wrong):
    return 2 * len(set(flagged) & set(wrong)) / (len(flagged) + len(wrong))
