"""Users' own encoders, and what a model records of its features."""

import json
import os
from pathlib import Path
from unittest import mock

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
import timm
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from samples import texture

import labelaudit
from labelaudit import Settings
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders import defaults
from labelaudit.features.encoders.backbones import find_backbone
from labelaudit.features.encoders.defaults import Choice
from labelaudit.features.encoders.graphs import build_graph
from labelaudit.features.encoders.network import FeatureNetwork, default_readout
from labelaudit.features.encoders.runners import load_runner
from labelaudit.features.encoders.spec import DINO, RESNET, EncoderSpec

MODEL = "labelaudit-model/model.safetensors"
VIT = "vit_tiny_patch16_224"


@pytest.fixture
def few(digits):
    table = digits.table[:60].assign(path=f"{digits.folder}/" + digits.table["path"])
    table.to_csv("few.csv", columns=["path", "label"], index=False)
    return "few.csv"


def save_vit(folder="vit", channels=3, **arguments):
    arguments |= {"depth": 1, "img_size": 112, "in_chans": channels}
    torch.manual_seed(0)
    model = timm.create_model(VIT, num_classes=5, **arguments).eval()
    normalisation = {"mean": [0.2] * channels, "std": [0.1] * channels}
    config = {
        "architecture": VIT,
        "num_classes": 5,
        "model_args": arguments,
        "pretrained_cfg": {"input_size": [channels, 112, 112]} | normalisation,
    }
    Path(folder).mkdir()
    Path(folder, "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), f"{folder}/model.safetensors")
    return model


def edit_model(change):
    with safe_open(MODEL, "pt") as file:
        described = json.loads(file.metadata()["labelaudit"])
    change(described)
    save_file(load_file(MODEL), MODEL, {"labelaudit": json.dumps(described)})


@pytest.mark.parametrize("channels", [3, 1])
def test_a_folder_gives_timm_s_own_features(scanned, cache, channels):
    model = save_vit(channels=channels, init_values=0.1)
    grey = np.random.default_rng(0).integers(0, 256, (2, 112, 112, 1), np.uint8)
    features = load_runner(find_backbone(Choice("vit", 112), cache), "cpu", cache)(
        grey.repeat(3, 3)
    )
    x = torch.tensor(grey.repeat(channels, 3)).permute(0, 3, 1, 2) / 255
    expected = model.forward_features((x - 0.2) / 0.1)[:, 0].detach().numpy()
    assert features[:, :192] == pytest.approx(expected, abs=1e-4)


def test_weights_that_the_architecture_lacks_are_refused(cli, few):
    model = timm.create_model(VIT, init_values=0.1)
    save_file(model.state_dict(), f"{VIT}.safetensors")
    assert "Unexpected key" in cli("scan", few, "--encoder", f"{VIT}.safetensors", exits=2).err


@pytest.mark.parametrize(
    ("architecture", "classes", "widths"),
    [
        ("test_resnet", 0, [128, 192, 768]),
        ("test_efficientnet", 7, [256]),
        ("test_convnext", 3, [64]),
    ],
)
def test_the_blocks_come_from_the_network(scanned, cache, architecture, classes, widths):
    name = f"{architecture}.safetensors"
    save_file(timm.create_model(architecture, num_classes=classes).state_dict(), name)
    blocks = EncoderSpec((find_backbone(Choice(name, 112), cache),)).blocks
    assert [width for width, _ in blocks] == widths


@pytest.mark.parametrize(
    "choice",
    [
        Choice(RESNET, 64),
        Choice(RESNET, 128),
        Choice(RESNET, 224, "mean-and-max"),
        Choice(DINO, 112),
        Choice(DINO, 168, "middle-blocks"),
    ],
    ids=str,
)
def test_the_defaults_descriptions_and_graphs_agree_with_timm(scanned, cache, choice):
    stated = find_backbone(choice, cache)
    name, side = choice[:2]
    if choice.readout is None:
        found = default_readout(name, stated.config, side, cache)
        assert found == (stated.readout, [*stated.widths])
    picture = texture(0, side, colour=True)[None]
    graph = onnxruntime.InferenceSession(build_graph(stated, cache, 1).SerializeToString())
    expected = FeatureNetwork(stated, cache)(torch.tensor(picture)).numpy()
    assert graph.run(None, {"pictures": picture})[0] == pytest.approx(expected, abs=1e-3)


def test_a_hub_name_is_downloaded_once(few):
    save_vit()
    settings = Settings(encoder="hf-hub:someone/vit", cache_dir="own")
    with mock.patch.object(
        huggingface_hub, "hf_hub_download", side_effect=lambda _, part, **options: f"vit/{part}"
    ) as download:
        labelaudit.cache_fetch(settings)
        assert download.call_count == 2
        fetched = labelaudit.estimate_rate(few, settings)
        assert download.call_count == 2
    assert fetched.scores.equals(labelaudit.estimate_rate(few, Settings(encoder="vit")).scores)


def test_a_gated_model_is_named(cli):
    gated = huggingface_hub.errors.GatedRepoError("403", response=mock.MagicMock())
    with mock.patch.object(huggingface_hub, "hf_hub_download", side_effect=gated):
        refused = cli("cache", "fetch", "--encoder", "hf-hub:someone/gated", exits=2).err
    assert "is gated" in refused
    assert "HF_TOKEN" in refused


def test_truncated_weights_are_fetched_again_or_named(cli, few, empty_cache):
    cached = empty_cache / WEIGHTS / f"{RESNET}.safetensors"
    whole = cached.read_bytes()
    cached.unlink()
    for file in (cached, Path("resnet18.safetensors")):
        file.write_bytes(whole[:1_000_000])
    cli("estimate-rate", few, "--cache-dir", empty_cache)
    assert cached.read_bytes() == whole
    assert "truncated" in cli("scan", few, "--encoder", "resnet18.safetensors", exits=2).err


@pytest.mark.parametrize(
    "options", [("--encoder", "vit"), ("--architecture", "vit", "--epochs", 1)]
)
def test_a_model_keeps_its_config_and_the_cache_follows_the_file(cli, few, options):
    save_vit()
    cli("retrain", few, *options)
    before, key = (
        cli("predict", MODEL, few).out,
        find_backbone(Choice("vit", 112), Settings().cache_folder),
    )
    config = Path("vit/config.json")
    config.write_text(config.read_text().replace("0.2", "0.9"))
    assert cli("predict", MODEL, few).out == before
    assert find_backbone(Choice("vit", 112), Settings().cache_folder) != key


def test_features_that_this_version_cannot_make_are_refused(cli, few):
    cli("retrain", few)
    stored = Path(MODEL).read_bytes()
    for change in (
        lambda spec: spec.update(version=99),
        lambda spec: spec.update(window="pet"),
        lambda spec: spec.update(tiles=4),
        lambda spec: spec["backbones"][0].update(readout="attention"),
    ):
        edit_model(lambda model, change=change: change(model["preprocessing"]["encoder"]))
        assert "this version" in cli("predict", MODEL, few, exits=2).err
        Path(MODEL).write_bytes(stored)


def test_a_model_of_format_1_with_local_weights_answers_as_before(cli, scanned, few, cache):
    os.link(cache / WEIGHTS / f"{RESNET}.safetensors", name := "resnet18.safetensors")
    cli("retrain", few, "--encoder", name)
    before = cli("predict", MODEL, few).out

    def downgrade(model):
        fingerprint = model["preprocessing"]["encoder"]["backbones"][0]["fingerprint"]
        backbones = [{"name": name, "side": 112, "int8": False}]
        encoder = {"backbones": backbones, "volumes": False, "augmented": False}
        model.update(format=1, preprocessing={"encoder": encoder, "fingerprint": fingerprint})

    edit_model(downgrade)
    assert cli("predict", MODEL, few).out == before


def test_the_default_effort_follows_the_images_and_a_baseline_pins_it(cli, few, monkeypatch):
    def encoder(*options):
        return cli("gate", "set.npz", "--max-unreadable", 0, *options).err.split("model (")[1]

    np.savez("set.npz", train_images=[texture(n) for n in range(12)], train_labels=[0, 1] * 6)
    assert "at 168 px" not in encoder("--effort", "quick")
    assert "at 168 px" in encoder()
    monkeypatch.setattr(defaults, "_AFFORDABLE_SMALL", 10)
    assert "at 168 px" in encoder("--baseline", "labelaudit-gate/baseline.json")
    assert "at 168 px" not in encoder()
    assert "dinov2" not in cli("estimate-rate", few).err
    assert "at 168 px" in cli("estimate-rate", few, "--effort", "thorough").err
