import base64
import io
import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import f1, texture, write_dicom, write_series

import labelaudit
from labelaudit import Settings
from labelaudit.data.pixels import read_image

Y, X = np.indices((64, 64)) - 31.5


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


def phantom(seed=0, lesion=False, padded=False):
    """A slice in Hounsfield units, with air, soft tissue, a lung and a bone."""
    rng = np.random.default_rng(seed)
    units = np.where(disc(0, 0, rng.uniform(25, 29)), 40.0, -1000)
    units[disc(-3, -13, rng.uniform(7, 10))] = -800
    units[disc(17, 0, 4)] = rng.uniform(600, 1600)
    units += 40 * lesion * disc(*rng.uniform((-6, 8), (0, 12)), 8) + rng.normal(0, 10, X.shape)
    return np.where(padded & ~disc(0, 0, 32), -3024, units).round().astype(np.int16)


def shown(source, *window):
    source = Path(source) if isinstance(source, str) else source
    return read_image(source, *window).pixels.squeeze().astype(int)


def write_set(count=120):
    truth = np.arange(count) % 2
    labels = np.where(np.arange(count) < count // 10, 1 - truth, truth)
    for row in range(count):
        np.save(f"{row}.npy", phantom(row, truth[row], padded=row % 4 > 1))
    table = pd.DataFrame({"path": [f"{row}.npy" for row in range(count)], "label": labels})
    table.to_csv("ct.csv", index=False)
    return truth, np.flatnonzero(labels != truth)


@pytest.mark.parametrize("window", [(), ("40,400",)])
def test_every_format_shows_the_same_whatever_its_padding(window):
    expected, units = shown(phantom(), *window), phantom(padded=True)
    Image.fromarray(units.astype(np.float32)).save("float.tif")
    Image.fromarray(units.view(np.uint16)).save("signed.tif", tiffinfo={339: 2})
    np.save("slice.npy", units)
    write_dicom("slice.dcm", units + 1024, Modality="CT", RescaleIntercept=-1024, RescaleSlope=1)
    write_series("series", np.stack([units] * 2), Modality="CT")
    stored = 2 * (np.stack([units] * 2).T + 3024).astype(np.uint16)
    nifti = nibabel.Nifti1Image(stored, np.diag([-1, -1, 1, 1]))
    nifti.header.set_slope_inter(0.5, -3024)
    nibabel.save(nifti, "scaled.nii")
    for name in ("float.tif", "signed.tif", "slice.npy", "slice.dcm", "series", "scaled.nii"):
        assert np.abs(shown(name, *window) - expected).max() <= 3, name


def test_the_default_shows_soft_tissue_lung_and_bone():
    units = phantom()
    units[0, :6] = (40, 80, -850, -700, 500, 900)
    assert (np.diff(shown(units)[0, :6])[::2] >= (15, 10, 10)).all()


def test_other_images_are_not_taken_for_ct():
    rng, mri = np.random.default_rng(0), texture(0) * 8.0
    others = (
        mri,
        np.where(disc(0, 0, 28), mri, -1000),
        (mri - mri.mean()) / mri.std(),
        mri - mri.mean(),
        rng.uniform(-4096, 4096, X.shape),
        rng.normal(0, 600, X.shape),
    )
    for values in others:
        assert (shown(values) == shown(values, "range")).all()
    write_dicom("mr.dcm", phantom(), Modality="MR")
    assert (shown("mr.dcm") == shown(phantom(), "range")).all()


def test_a_stored_window_applies_unless_another_is_asked_for():
    write_dicom("ct.dcm", phantom(), Modality="CT", WindowCenter=40, WindowWidth=400)
    assert np.abs(shown("ct.dcm") - shown(phantom(), "40,400")).max() <= 1
    assert (shown("ct.dcm", "range") == shown("ct.dcm")).all()
    assert (shown("ct.dcm", "ct") == shown(phantom())).all()
    assert (shown(texture(0), "-600,1500") == texture(0)).all()


def test_a_faint_lesion_is_seen_and_each_window_has_its_own_features():
    _, wrong = write_set()
    default, stretched = (
        labelaudit.estimate_rate("ct.csv", Settings(window=w)) for w in ("auto", "range")
    )
    assert f1(default.suspects.index, wrong) > 0.9
    assert len(default.duplicates) <= 2  # Phantoms are alike, but no copies.
    assert not np.allclose(default.scores["loss"], stretched.scores["loss"])


def test_the_report_shows_the_window(cli):
    write_set(60)
    cli("scan", "ct.csv", "--window", "brain", "--forget-rate", 0.1)
    page = Path("labelaudit-out/report.html").read_text()
    url = re.search(r'"data:image/png;base64,[^"]*"', page)[0]
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(json.loads(url).split(",")[1]))))
    assert not picture[disc(-3, -13, 6)].any()


@pytest.mark.parametrize("options", [{}, {"epochs": 30}])
def test_a_model_keeps_its_window(options):
    truth, _ = write_set()
    labelaudit.retrain("ct.csv", Settings(window="brain"), **options)
    labels = labelaudit.predict("labelaudit-model", "ct.csv").labels["label"]
    assert (labels.astype(int) == truth).mean() > 0.9
    with pytest.raises(labelaudit.InputError, match="trained with --window 40,80"):
        labelaudit.predict("labelaudit-model", "ct.csv", Settings(window="lung"))


@pytest.mark.parametrize("window", ["lungs", "40", "40,0", "nan,5", "1,2,3"])
def test_a_bad_window_is_named(cli, window):
    assert "--window is one of" in cli("scan", "ct.csv", "--window", window, exits=2).err
