"""Data in memory gives what its files give."""

import doctest
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from samples import blobs, f1, read_csv, write_embedded
from torchvision import transforms
from torchvision.datasets import ImageFolder

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.data.noise import plant_noise


@pytest.fixture
def suspects(scanned):
    return read_csv(scanned.folder / "suspects.csv")["id"].tolist()


@pytest.mark.parametrize("name", [name for name in labelaudit.__all__ if name[0].islower()])
def test_the_example_of_each_function_runs(name, manifest, monkeypatch):
    monkeypatch.chdir(manifest.parent)
    names = {"labelaudit": labelaudit, "pandas": pd}
    (example,) = doctest.DocTestFinder().find(getattr(labelaudit, name), globs=names)
    results = doctest.DocTestRunner().run(example)
    assert (results.failed, results.attempted > 0) == (0, True)


def test_a_frame_keeps_its_index_and_its_types_and_writes_nothing(digits, suspects):
    frame = digits.table[["path", "label"]].astype({"label": "category"})
    frame = frame.set_axis([f"row {n}" for n in frame.index]).sample(frac=1, random_state=0)
    original, settings = frame.copy(), Settings(root=digits.folder)
    result = labelaudit.clean(frame, settings)
    assert frame["path"][result.audit.suspects.index].tolist() == suspects
    pd.testing.assert_frame_equal(result.cleaned, frame.drop(result.removed))
    fixed = labelaudit.clean(frame, settings, relabel=True)
    assert fixed.cleaned["label"][[*fixed.relabelled]].to_dict() == fixed.relabelled
    assert fixed.cleaned.dtypes.equals(frame.dtypes)
    pd.testing.assert_frame_equal(frame, original)
    assert result.files == list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "form", [np.asarray, Image.fromarray, lambda i: torch.tensor(i)[None] / 255]
)
def test_a_frame_of_images(digits, form):
    frame = pd.DataFrame({"label": digits.table["label"]})
    frame["image"] = pd.Series([*map(form, digits.table["image"])], dtype=object)
    result = labelaudit.scan(frame)
    assert f1(result.removed, np.flatnonzero(digits.table["wrong"])) > 0.95
    assert len(read_csv("labelaudit-out/cleaned.csv")) == 450 - len(result.removed)


def test_an_image_folder_whatever_its_transform_and_a_subset_of_it(digits, suspects):
    folder = ImageFolder(digits.folder, transforms.RandomRotation(90))
    result = labelaudit.clean(folder)
    assert result.audit.suspects["id"].tolist() == suspects
    assert {folder.samples[n][0] for n in result.removed} == {
        str(digits.folder / path) for path in suspects
    }
    subset = torch.utils.data.Subset(folder, result.cleaned.index)
    assert labelaudit.estimate_rate(subset).noise_rate.estimate < 0.02


def test_a_torch_dataset_retrains_and_predicts(digits):
    images = torch.tensor(np.stack(digits.table["image"]))[:, None]
    labels, names = pd.factorize(digits.table["label"])
    dataset = torch.utils.data.TensorDataset(images, torch.tensor(labels))
    labelaudit.retrain(dataset)
    predicted = labelaudit.predict("labelaudit-model", dataset).labels["label"].astype(int)
    assert (names[predicted] == digits.table["truth"]).mean() > 0.98
    dataset.train = False
    assert labelaudit.clean(dataset).removed == []


def test_hugging_face_datasets(digits, suspects):
    columns = {"image": [str(digits.folder / path) for path in digits.table["path"]]}
    whole = datasets.Dataset.from_dict(columns | {"label": digits.table["label"].tolist()})
    whole = whole.cast_column("image", datasets.Image()).class_encode_column("label")
    shuffled = whole.shuffle(seed=0)
    found = labelaudit.estimate_rate(shuffled).suspects
    assert [Path(id_).relative_to(digits.folder).as_posix() for id_ in found["id"]] == suspects
    names = whole.features["label"].int2str([shuffled[n]["label"] for n in found.index])
    assert names == found["label"].tolist()
    parts = labelaudit.clean(whole.train_test_split(100, seed=1))
    assert set(parts.audit.suspects["split"]) == {"train", "test"}
    assert max(parts.removed) < 350
    with pytest.raises(InputError, match="streaming=False"):
        labelaudit.estimate_rate(whole.to_iterable_dataset())


def test_arrays_frames_and_parquet_give_the_suspects_of_an_npy():
    truth = np.arange(600) % 3
    labels = plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    vectors = blobs(truth).astype(np.float32)
    expected = labelaudit.estimate_rate(*write_embedded(vectors, label=labels)).suspects
    table = pd.DataFrame({"label": labels})
    pd.DataFrame({"embedding": list(vectors)}).to_parquet("list.parquet")
    pd.DataFrame(vectors).add_prefix("f").to_parquet("wide.parquet")
    frame = pd.DataFrame(vectors)[::-1]
    for source in (vectors, torch.tensor(vectors), frame, "list.parquet", "wide.parquet"):
        result = labelaudit.scan(table, Settings(embeddings=source))
        pd.testing.assert_frame_equal(result.suspects, expected)


def test_a_result_reads_well_in_a_notebook():
    truth = np.arange(300) % 2
    labels = np.array(["<b>", "plain"])[
        plant_noise(truth, 0.1, "symmetric", np.random.default_rng(0))
    ]
    result = labelaudit.clean(pd.DataFrame({"label": labels}), Settings(embeddings=blobs(truth)))
    assert "Noise rate" in repr(result) and f"Kept {result.kept} rows" in result._repr_html_()
    page = result.audit._repr_html_()
    assert "<table" in page and "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize("data", [np.zeros((9, 8, 8)), {"a": 1}, 7, iter([])])
def test_other_objects_are_refused(data):
    with pytest.raises(InputError, match="Give a path, a DataFrame"):
        labelaudit.estimate_rate(data)
