import io
import json
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import timm
from safetensors.numpy import load_file, save_file
from samples import FIXTURES, blobs, f1, read_csv, write_embedded

import labelaudit
from labelaudit import InputError, Settings
from labelaudit.core.settings import METHODS
from labelaudit.data.noise import plant_noise
from labelaudit.features.cache import CHECKPOINTS, WEIGHTS
from labelaudit.features.encoders.defaults import is_thorough
from labelaudit.features.encoders.spec import RESNET
from labelaudit.outputs.destination import Destination
from labelaudit.training import pictures
from labelaudit.training.models.file import read_model


@pytest.fixture
def split(manifest, digits):
    """Noisy training rows, and a clean test split."""
    test = digits.table.index >= 350
    table = digits.table.assign(split=np.where(test, "test", "train"))
    table.loc[test, "label"] = table["truth"]
    table[["path", "label", "split"]].to_csv(manifest, index=False)
    return manifest


def model_bytes():
    return Path("labelaudit-model/model.safetensors").read_bytes()


@pytest.mark.parametrize("options", [[], ["--architecture", "compact", "--epochs", 10]])
def test_predict_gives_the_labels_that_retrain_scored(cli, split, digits, options):
    cli("retrain", split, *options)
    first, plain = json.loads(Path("labelaudit-model/metrics.json").read_text())["runs"]
    assert (first["method"], plain["method"]) == ("cleaned", "plain")
    assert min(first[name] for name in ("accuracy", "balanced_accuracy", "f1", "auc")) > 0.9
    predicted = read_csv(io.StringIO(cli("predict", "labelaudit-model", split).out))
    cli("scan", split)
    leaks = read_csv("labelaudit-out/issues.csv").query("kind == 'leak'")["id"]
    right = (predicted["label"] == digits.table["truth"])[~predicted["id"].isin(leaks)]
    assert right.loc[350:].mean() == pytest.approx(first["accuracy"])
    in_folder = labelaudit.predict("labelaudit-model", split.parent).labels.set_index("id")
    assert in_folder["label"][predicted["id"]].tolist() == predicted["label"].tolist()
    single = labelaudit.predict("labelaudit-model", split.parent / predicted["id"][0])
    assert single.labels["label"].tolist() == [predicted["label"][0]]
    assert "<polyline" in Path("labelaudit-model/curves.html").read_text()


@pytest.mark.parametrize("options", [{}, {"methods": ["paper-a"], "epochs": 4}])
def test_test_labels_influence_nothing_else(split, options):
    labelaudit.retrain(split, **options)
    before, table = model_bytes(), read_csv(split)
    table.loc[350:, "label"] = "one"
    table.to_csv(split, index=False)
    assert labelaudit.retrain(split, **options).runs["accuracy"][0] < 0.5
    assert model_bytes() == before


def test_class_names_do_not_change_a_network(split):
    before = labelaudit.retrain(split, epochs=2).metrics["runs"][0]["curve"]
    read_csv(split).replace({"label": {"zero": "a", "one": "z"}}).to_csv(split, index=False)
    assert labelaudit.retrain(split, epochs=2).metrics["runs"][0]["curve"] == before


def test_without_a_test_split_whole_patients_are_held_out(cli):
    truth = np.arange(600) // 6 % 2
    arguments = write_embedded(blobs(truth), label=truth, patient=np.arange(600) // 6)
    result = labelaudit.retrain(*arguments)
    assert result.audit.scores.groupby("group")["split"].nunique().max() == 1
    assert result.metrics["test"]["samples"] == 120
    assert "held out by patient" in result.metrics["test"]["description"]
    assert (
        labelaudit.predict("labelaudit-model", *arguments).labels["label"] == truth.astype(str)
    ).mean() > 0.98
    assert "--embeddings" in cli("predict", "labelaudit-model", "table.csv", exits=2).err


def test_when_the_audit_cannot_tell_no_class_is_explained_away():
    labels = (np.random.default_rng(0).random(600) < 0.1).astype(int)
    arguments = write_embedded(blobs(np.arange(600) % 2), label=labels)
    result = labelaudit.retrain(*arguments)
    assert not result.audit.conclusive
    assert result.audit.removed == []
    assert set(labelaudit.predict("labelaudit-model", *arguments).labels["label"]) == {"0", "1"}


def test_without_a_training_split_the_test_rows_are_still_not_learnt():
    truth, split = np.arange(500) % 2, np.where(np.arange(500) < 400, "dev", "test")
    labels = np.where(split == "test", 1 - truth, truth)
    result = labelaudit.retrain(*write_embedded(blobs(truth), label=labels, split=split))
    assert result.metrics["test"]["samples"] == 100
    assert result.audit.noise_rate.estimate < 0.01


def test_test_rows_that_the_scores_leave_out_are_counted(cli):
    truth, split = np.arange(500) % 2, np.where(np.arange(500) < 400, "train", "test")
    write_embedded(blobs(truth), label=np.where(np.arange(500) < 470, truth, 2), split=split)
    said = cli("retrain", "table.csv", "--embeddings", "vectors.npy").out
    assert "leave out 30 test samples: its class is not in the training rows" in said


def test_a_rare_class_with_right_labels_is_learnt_as_well_as_by_plain_training():
    split, losses = np.where(np.arange(3000) < 1500, "train", "test"), []
    for seed in range(6):
        truth = (np.random.default_rng(seed).random(3000) < 0.05).astype(int)
        arguments = write_embedded(blobs(truth, 1.5, seed), label=truth, split=split)
        cleaned, plain = labelaudit.retrain(*arguments).runs["balanced_accuracy"]
        losses.append(plain - cleaned)
    assert max(losses) < 0.03


def test_predict_matches_a_table_s_columns_by_name():
    truth = np.arange(300) % 3
    manifest, _ = write_embedded(blobs(truth), label=truth)
    table = pd.DataFrame(blobs(truth)).add_prefix("f")
    table.to_csv("e.csv", index=False)
    labelaudit.retrain(manifest, Settings(embeddings="e.csv"))
    table.iloc[:, ::-1].to_csv("e.csv", index=False)
    predicted = labelaudit.predict("labelaudit-model", manifest, Settings(embeddings="e.csv"))
    assert (predicted.labels["label"] == truth.astype(str)).mean() > 0.98
    with pytest.raises(InputError, match="takes --embeddings"):
        labelaudit.predict("labelaudit-model", manifest, Settings(probs="e.csv"))


def test_local_weights_may_move_after_training_but_not_change(cli, split, cache):
    weights = load_file(cache / WEIGHTS / f"{RESNET}.safetensors")
    save_file(weights, "resnet18.safetensors")
    cli("retrain", split, "--encoder", "resnet18.safetensors")
    predict = ("predict", "labelaudit-model", split)
    before = cli(*predict).out
    Path("moved").mkdir()
    moved = Path("resnet18.safetensors").rename("moved/resnet18.safetensors")
    assert "does not exist" in cli(*predict, exits=2).err
    assert cli(*predict, "--encoder", moved).out == before
    save_file(weights | {"conv1.weight": -weights["conv1.weight"]}, "resnet18.safetensors")
    assert "does not hold the weights" in cli(*predict, exits=2).err


def test_a_failed_write_loses_no_training(cli, split):
    with mock.patch.object(Destination, "write", side_effect=InputError("The disk is full.")):
        cli("retrain", split, "--epochs", 2, exits=2)
    assert "going on after epoch 2" in cli("retrain", split, "--epochs", 2).err


def test_cleaning_beats_plain_training_on_a_swamped_minority():
    truth = (np.arange(3000) % 8 == 0).astype(int)
    test = np.arange(3000) >= 2000
    labels = np.where(test, truth, plant_noise(truth, 0.3, "symmetric", np.random.default_rng(0)))
    split = np.where(test, "test", "train")
    runs = labelaudit.retrain(*write_embedded(blobs(truth, 5), label=labels, split=split)).runs
    assert runs["accuracy"][0] > max(0.95, runs["accuracy"][1] + 0.05)


@pytest.mark.parametrize("sign", ["side", "size"])
def test_mirror_images_are_pooled_only_where_the_side_is_no_sign(sign):
    truth, rng = np.arange(60) % 2, np.random.default_rng(0)
    volumes = rng.integers(0, 60, (60, 16, 16, 16), dtype=np.uint8)
    for volume, label in zip(volumes, truth, strict=True):
        size, on_left = (5, label) if sign == "side" else (3 + 3 * label, rng.integers(2))
        depth, top = rng.integers(0, 10, 2)  # Cubes in one place would count as copies.
        mirrored = volume[..., :: 1 if on_left else -1]
        mirrored[depth : depth + size, top : top + size, 1 : 1 + size] = 255
    np.savez("set.npz", train_images=volumes, train_labels=truth)
    labelaudit.retrain("set.npz")
    assert (b'augmented\\": true' in model_bytes()) == (sign == "size")
    predicted = labelaudit.predict("labelaudit-model", "set.npz").labels["label"]
    assert (predicted == truth.astype(str)).mean() > 0.98


def test_decisions_decide_what_is_learnt_and_scored(split, digits):
    test = digits.table[350:]
    typed = pd.DataFrame({"id": test["path"][test["truth"] == "two"], "decision": "drop"})
    swapped = {"zero": "one", "one": "zero", "two": "two"}
    train = digits.table[:350]
    relabelled = {
        "id": train["path"],
        "decision": "relabel",
        "new_label": train["truth"].map(swapped),
    }
    pd.concat([typed, pd.DataFrame(relabelled)]).to_csv("decisions.csv", index=False)
    result = labelaudit.retrain(split, Settings(decisions="decisions.csv"))
    test = result.metrics["test"]
    assert test["samples"] + test["related_to_training"] == 100 - len(typed)
    assert result.runs["accuracy"][0] < 0.05


def test_every_method_learns_in_2d(cli, split):
    cli("retrain", split, "--epochs", 20, *(f"--method={name}" for name in METHODS))
    runs = json.loads(Path("labelaudit-model/metrics.json").read_text())["runs"]
    assert [run["method"] for run in runs if run["auc"] > 0.9] == list(METHODS)


def test_every_method_learns_in_3d():
    truth, rng = np.arange(160) % 2, np.random.default_rng(0)
    volumes = rng.integers(0, 100, (160, 8, 8, 8), dtype=np.uint8)
    volumes[truth == 1, 2:6, 2:6, 2:6] += 120
    labels = plant_noise(truth[:120], 0.1, "symmetric", rng)
    np.savez(
        "v.npz",
        train_images=volumes[:120],
        train_labels=labels,
        test_images=volumes[120:],
        test_labels=truth[120:],
    )
    runs = labelaudit.retrain("v.npz", methods=METHODS, epochs=8).runs
    assert runs["method"][runs["auc"] > 0.9].tolist() == list(METHODS)
    assert len(labelaudit.predict("labelaudit-model", "v.npz").probabilities) == 160


class Interrupt(labelaudit.Progress):
    def __init__(self, after):
        self.epochs, self.after = 0, after

    @contextmanager
    def task(self, description, total):
        def advance(count):
            self.epochs += count * description.startswith("Training")
            if self.epochs == self.after:
                raise KeyboardInterrupt

        yield advance


@pytest.mark.parametrize(
    ("method", "after"), [("paper-a", 10), ("self-adaptive", 9), ("flipping", 3)]
)
def test_an_interrupted_run_goes_on_to_the_same_model(cli, split, cache, method, after):
    labelaudit.retrain(split, methods=[method], epochs=20)
    unbroken = model_bytes()
    with pytest.raises(KeyboardInterrupt):
        labelaudit.retrain(split, methods=[method], epochs=20, progress=Interrupt(after))
    assert "going on after epoch" in cli("retrain", split, "--method", method, "--epochs", 20).err
    assert model_bytes() == unbroken
    assert not list(cache.glob(f"{CHECKPOINTS}/*.safetensors"))


def test_an_interrupted_network_audit_goes_on_to_the_same_scores(digits):
    settings = Settings(model="network")
    unbroken = labelaudit.estimate_rate(digits.folder, settings).scores
    with pytest.raises(KeyboardInterrupt):
        labelaudit.estimate_rate(digits.folder, settings, progress=Interrupt(7))
    pd.testing.assert_frame_equal(
        labelaudit.estimate_rate(digits.folder, settings).scores, unbroken
    )


def test_streaming_from_disk_gives_the_same_model(split, monkeypatch):
    labelaudit.retrain(split, epochs=2)
    in_memory = model_bytes()
    monkeypatch.setattr(pictures, "_IN_MEMORY_BYTES", 0)
    labelaudit.retrain(split, epochs=2)
    assert model_bytes() == in_memory


def test_paper_b_s_recipe_trains_a_pretrained_densenet(cli, manifest):
    read_csv(manifest).groupby("label").head(7).to_csv(manifest, index=False)
    assert "Expect about" in cli("retrain", manifest, "--recipe", "paper-b", "--epochs", 1).err
    assert labelaudit.predict("labelaudit-model", manifest).probabilities.shape == (21, 3)
    assert "retrain alone" in cli("scan", manifest, "--recipe", "paper-b", exits=2).err


def test_an_unknown_architecture_is_refused_before_the_audit(cli, digits):
    refused = cli("retrain", digits.folder, "--architecture", "densenet", exits=2).err
    assert "'densenet' is neither" in refused
    assert "Reading" not in refused


def test_a_stored_model_of_format_1_opens():
    truth = np.arange(50) % 2
    labels = labelaudit.predict(
        FIXTURES / "model-1", *write_embedded(blobs(truth, seed=5), id=range(50))
    ).labels
    assert labels["label"].tolist() == truth.astype(str).tolist()


def test_the_network_model_downloads_nothing_and_finds_wrong_labels(digits):
    settings = Settings(model="network", cache_dir="bare")
    with mock.patch("labelaudit.features.encoders.weights._download") as download:
        result = labelaudit.scan(digits.folder, settings)
    download.assert_not_called()
    assert result.noise_rate.estimate == pytest.approx(0.1, abs=0.05)  # Its measured error.
    assert result.scores["p_wrong"].isna().all()
    assert result.scores["loss"].sum() == pytest.approx(0, abs=1e-3)
    assert len(result.suspects) == np.ceil(0.8 * result.noise_rate.estimate * 450)
    assert f1(result.scores["id"][:45], digits.table["path"][digits.table["wrong"]]) > 0.9


def test_the_network_model_refuses_the_probe_s_estimator(cli, digits):
    estimator = Path(__file__).parents[1] / "estimators" / "probe.json"
    refused = cli("scan", digits.folder, "--model", "network", "--estimator", estimator, exits=2)
    assert "another kind of loss" in refused.err


@pytest.mark.parametrize("method", ["cleaned", "paper-a", "lnl-sr", "reweighting"])
def test_no_class_is_given_up_on_few_noisy_and_imbalanced_images(digits, method):
    table = digits.table.assign(path=f"{digits.folder}/" + digits.table["path"])
    train, test = table[:300], table[300:]
    train = train[(train["truth"] == "zero") | (train.groupby("truth").cumcount() < 25)]
    noisy = plant_noise(train["truth"].to_numpy(), 0.2, "symmetric", np.random.default_rng(0))
    parts = train.assign(label=noisy, split="train"), test.assign(label=test["truth"], split="test")
    pd.concat(parts).to_csv("few.csv", columns=["path", "label", "split"], index=False)
    runs = labelaudit.retrain("few.csv", methods=[method], epochs=20).runs
    assert runs["balanced_accuracy"][0] > 0.7  # Without one of the classes, at most 2/3.


def test_a_network_learns_faint_marks_on_bright_images():
    truth, rng = np.arange(300) % 2, np.random.default_rng(0)
    images = rng.integers(235, 245, (300, 28, 28), dtype=np.uint8)
    images[truth == 1, 10:18, 10:18] -= 6
    np.savez("set.npz", train_images=images, train_labels=truth)
    assert labelaudit.retrain("set.npz", epochs=5).runs["accuracy"].min() > 0.95


def test_few_images_get_more_epochs_unless_told(manifest):
    read_csv(manifest).groupby("label").head(100).to_csv(manifest, index=False)
    for epochs, least, most in ((None, 80, 120), (3, 3, 3)):
        result = labelaudit.retrain(
            manifest, methods="plain", architecture="compact", epochs=epochs
        )
        assert least <= len(result.metrics["runs"][0]["curve"]) <= most


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("swin_tiny_patch4_window7_224", {"depths": [1, 1], "num_heads": [3, 6], "window_size": 4}),
        ("maxvit_pico_rw_256", {}),
        ("beit_base_patch16_384", {"depth": 1, "embed_dim": 48}),
    ],
)
def test_a_model_of_a_fixed_size_trains_at_that_size(cli, manifest, name, arguments):
    read_csv(manifest).groupby("label").head(7).to_csv(manifest, index=False)
    arguments = arguments | {"img_size": 64}
    size = {"input_size": [3, 64, 64], "fixed_input_size": True}
    config = {"architecture": name, "model_args": arguments, "pretrained_cfg": size}
    Path("own").mkdir()
    Path("own/config.json").write_text(json.dumps(config))
    weights = timm.create_model(name, **arguments).state_dict()
    save_file({k: v.contiguous().numpy() for k, v in weights.items()}, "own/model.safetensors")
    cli("retrain", manifest, "--architecture", "own", "--method", "plain", "--epochs", 1)
    assert read_model(Path("labelaudit-model"))[0].preprocessing.network.side == 64
    assert labelaudit.predict("labelaudit-model", manifest).probabilities.shape == (21, 3)


def test_the_default_model_looks_as_closely_as_effort_says(cli, manifest):
    read_csv(manifest).groupby("label").head(7).to_csv(manifest, index=False)
    cli("retrain", manifest, "--effort", "thorough")
    assert is_thorough(read_model(Path("labelaudit-model"))[0].preprocessing.encoder)


@pytest.mark.parametrize("name", ["{}", "grade {}"])
def test_asymmetric_noise_follows_the_order_of_numbered_classes(manifest, name):
    names, table = [name.format(number) for number in range(11)], read_csv(manifest)
    table.assign(label=np.resize(names, len(table))).to_csv(manifest, index=False)
    truth = labelaudit.corrupt(manifest, rate=0.5, noise="asymmetric").truth.query("wrong")
    moves = {*zip(truth["true_label"], truth["label"], strict=True)}
    assert moves == {*zip(names, [*names[1:], names[0]], strict=True)}
