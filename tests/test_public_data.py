"""Accuracy on real images, and real files with known answers."""

import io
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import f1, read_csv, write_dicom, write_series

import labelaudit
from labelaudit import Rules, Settings
from labelaudit.data.noise import plant_noise
from labelaudit.data.pixels import read_image
from labelaudit.rate import fitting
from labelaudit.rate.estimator import LOSS_KINDS
from labelaudit.rate.histogram import Binning


def training_split(public, name):
    arrays = np.load(public / "data" / f"{name}.npz")
    return arrays["train_images"], arrays["train_labels"].ravel().astype(int)


def noisy(truth, rate, kind="symmetric"):
    return plant_noise(truth, rate, kind, np.random.default_rng(0))


def archive(images, labels):
    np.savez("set.npz", train_images=images, train_labels=labels)
    return "set.npz"


def unseen(name):
    """Settings whose estimator was fitted without the dataset."""
    runs = pd.read_parquet(Path(__file__).parents[1] / "estimators" / "probe.runs.parquet")
    estimator = fitting.fit(runs[runs["dataset"] != name], LOSS_KINDS["probe"], Binning())
    Path("unseen.json").write_text(estimator.to_json())
    return Settings(estimator="unseen.json")


@pytest.fixture(scope="module")
def xrays(public):
    return training_split(public, "pneumoniamnist")


def test_xrays_with_and_without_noise(xrays):
    (images, truth), settings = xrays, unseen("pneumoniamnist")
    labels = noisy(truth, 0.2)
    result = labelaudit.estimate_rate(archive(images, labels), settings)
    assert result.noise_rate.estimate == pytest.approx(0.2, abs=0.02)
    assert f1(result.removed, np.flatnonzero(labels != truth)) >= 0.88
    result = labelaudit.estimate_rate(archive(images, truth), settings)
    assert result.noise_rate.estimate < 0.01
    assert result.duplicates["cluster"].nunique() < 30  # Different patients are not copies.


def test_heavy_asymmetric_noise_does_not_collapse(public):
    images, truth = training_split(public, "fashion")
    dataset = archive(images, noisy(truth, 0.4, "asymmetric"))
    assert labelaudit.estimate_rate(
        dataset, unseen("fashion")
    ).noise_rate.estimate == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(
    ("name", "rare"), [("pneumoniamnist", 0), ("breastmnist", 0), ("fashion", 6)]
)
def test_a_correct_class_of_two_percent_keeps_its_rows(public, name, rare):
    images, truth = training_split(public, name)
    minority = np.flatnonzero(truth == rare)[: round((truth != rare).sum() / 49)]
    rows = np.r_[minority, np.flatnonzero(truth != rare)]
    removed = labelaudit.estimate_rate(archive(images[rows], truth[rows])).removed
    assert np.less(removed, len(minority)).sum() <= 0.01 * len(minority)


def test_near_copies_do_not_vouch_for_a_wrong_label(xrays):
    images, truth = xrays[0][:600], xrays[1][:600]
    labels, rows = noisy(truth, 0.2), []
    for row, picture in enumerate(map(Image.fromarray, images)):
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=75)
        crops = picture.crop((1, 1, 27, 27)), picture.crop((0, 2, 26, 28))
        for number, copy in enumerate(
            [picture, Image.open(jpeg), picture.resize((40, 40)), *crops]
        ):
            copy.save(f"{row}-{number}.png")
            rows.append((f"{row}-{number}.png", labels[row], labels[row] != truth[row]))
    table = pd.DataFrame(rows, columns=["path", "label", "wrong"])
    recalls = []
    for part in (table[::5], table):
        part.to_csv("m.csv", index=False)
        recalls.append(
            part["wrong"].iloc[labelaudit.estimate_rate("m.csv").removed].sum()
            / part["wrong"].sum()
        )
    assert recalls[1] > recalls[0] - 0.08 > 0.74


def test_known_copies_are_reported(public):
    brain = labelaudit.estimate_rate(public / "data" / "brain_mri.npz")
    table = pd.DataFrame(vars(brain.samples)).assign(hash=brain.features.hashes)
    samples = table[table.groupby("hash")["splits"].transform("nunique") > 1]
    assert samples["hash"].nunique() == 189
    assert set(samples["ids"]) <= set(brain.duplicates["id"])
    breast = labelaudit.estimate_rate(public / "data" / "breastmnist.npz").duplicates.set_index(
        "id"
    )
    assert breast["cluster"]["train/115"] == breast["cluster"]["test/76"]


def test_the_gate_on_xrays(xrays):
    images, truth = xrays

    def status(labels, settings=None, **rules):
        dataset = archive(images[: len(labels)], labels)
        return labelaudit.gate(
            dataset, Rules(max_rate=0.05, **rules), settings or Settings()
        ).status

    assert status(truth) == "passed"
    labels = noisy(truth, 0.1)
    assert status(labels) == "failed"
    fixes = "".join(
        f"train/{row},relabel,{truth[row]}\n" for row in np.flatnonzero(labels != truth)
    )
    Path("decisions.csv").write_text(f"id,decision,new_label\n{fixes}")
    assert status(labels, Settings(decisions="decisions.csv")) == "passed"
    for share in (0.5, 0.03):
        assert status((np.random.default_rng(0).random(len(truth)) < share) * 1) == "cannot tell"
    assert status(truth[:4000]) == "passed"
    batch = np.r_[truth[:4000], noisy(truth[4000:4300], 0.3)]
    assert status(batch, baseline="labelaudit-gate/baseline.json") == "failed"


def write_nifti(path, volume):
    nibabel.save(nibabel.Nifti1Image(volume.T[::-1, ::-1], np.eye(4)), path)


PICTURE_FORMATS = {
    "8.png": lambda path, image, row: Image.fromarray(image).save(path),
    "16.png": lambda path, image, row: Image.fromarray(image * np.uint16(257)).save(path),
    "2.dcm": lambda path, image, row: write_dicom(path, image * np.uint16(16)),
    "mixed.dcm": lambda path, image, row: write_dicom(
        path, (255 - image if row % 2 else image) * np.uint16(16), f"MONOCHROME{2 - row % 2}"
    ),
}
VOLUME_FORMATS = {
    "nii.gz": lambda path, volume, row: write_nifti(path, volume),
    "series": lambda path, volume, row: write_series(path, volume, row),
}


@pytest.mark.parametrize(
    ("name", "count", "formats"),
    [("pneumoniamnist", 4708, PICTURE_FORMATS), ("vesselmnist3d", 500, VOLUME_FORMATS)],
)
def test_the_format_does_not_change_the_result(public, name, count, formats):
    images, truth = (array[:count] for array in training_split(public, name))
    labels = noisy(truth, 0.1)
    results = [labelaudit.estimate_rate(archive(images, labels))]
    for suffix, write in formats.items():
        for row, image in enumerate(images):
            write(f"{row}.{suffix}", image, row)
        pd.DataFrame({"path": [f"{row}.{suffix}" for row in range(count)], "label": labels}).to_csv(
            "m.csv"
        )
        results.append(labelaudit.estimate_rate("m.csv"))
    assert np.ptp([result.noise_rate.estimate for result in results]) <= 0.01
    assert np.ptp([f1(r.suspects.index, np.flatnonzero(labels != truth)) for r in results]) <= 0.02


def test_format_files_are_read_or_truly_skipped_and_their_copies_found(public):
    for folder in ("dicom", "nifti", "raster"):
        shutil.copytree(public / "formats" / folder, Path("set", folder))
    result = labelaudit.scan("set")
    assert dict(result.skipped.values) == {
        "dicom/reportsi.dcm": "holds no DICOM pixel data",
        "raster/multipage.tiff": "its pages differ in size, so they are not one volume",
    }
    names = result.duplicates.groupby("cluster")["id"].agg(list)
    assert sorted((Path(min(ids)).name, len(ids)) for ids in names) == [
        ("16bit.MM.cropped.tif", 2),
        ("JPEG-LL.dcm", 2),
        ("Landscape_1.jpg", 5),
        ("MR_small.dcm", 6),
        ("SC_rgb.dcm", 4),
        ("color-pl.dcm", 2),
        ("emri_small.dcm", 2),
        ("hopper.bmp", 4),
        ("pil123p.png", 2),
    ]


def test_format_files_show_the_right_picture(public):
    def read(name):
        return read_image(public / "formats" / name).pixels

    assert read("dicom/SC_rgb_jpeg_dcmtk.dcm")[0, [5, 25, 45], 50].argmax(axis=1).tolist() == [
        0,
        1,
        2,
    ]
    assert (read("dicom/RG3_J2KI.dcm") == 255).mean() == pytest.approx(0.41, abs=0.03)
    assert read("dicom/CT5N").mean(axis=(1, 2, 3)).argmin() == 4
    assert read("dicom/OBXXXX1A_rle.dcm")[0, 20].mean(axis=0).argmax() == 2
    assert read("dicom/examples_ybr_color.dcm").shape[::3] == (30, 3)
    assert read("nifti/functional.nii").shape == (3, 21, 17, 1)
    assert read("raster/pil_sample_cmyk.jpg")[0, 0, 0].tolist() == pytest.approx(
        [255, 13, 25], abs=3
    )
    for name in ("16bit.cropped.tif", "basn0g16.png", "10ct_32bit_128.tiff"):
        assert len(np.unique(read(f"raster/{name}"))) > 100


@pytest.mark.parametrize("checked", [False, True])
def test_retraining_costs_little_where_the_model_cannot_tell(public, checked):
    frame = pd.read_parquet(public / "real" / "covid_ct.parquet").filter(
        ["image", "label", "group"]
    )
    check = None
    if checked:  # It finds 3 of 100 wrong, which gives a verdict and a rate above 0.
        scan = labelaudit.scan(frame, check=100)
        check, (one, other) = read_csv(scan.files["check"]), frame["label"].unique()
        labels = pd.Series(scan.samples.labels, scan.samples.ids)[check["id"]]
        check["new_label"] = [*labels.iloc[:3].map({one: other, other: one}), *labels.iloc[3:]]
    runs = (Settings(seed=seed, decisions=check) for seed in range(6))
    results = [labelaudit.retrain(frame, settings, overwrite=True) for settings in runs]
    assert all(result.audit.conclusive == checked for result in results)
    cleaned, plain = np.mean([result.runs["balanced_accuracy"] for result in results], axis=0)
    assert cleaned > plain - 0.012
