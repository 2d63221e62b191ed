"""What a GPU runs, against the CPU's int8 path."""

from dataclasses import replace
from unittest import mock

import pytest
import torch
from samples import f1, read_csv

import labelaudit
from labelaudit import Settings
from labelaudit.core.settings import METHODS
from labelaudit.features.encoders.spec import Backbone
from labelaudit.training.loop import Trainer

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def test_pytorch_finds_the_suspects_that_int8_does(scanned, digits):
    with mock.patch.object(Backbone, "on", lambda self, _: replace(self, precision="float32")):
        suspects = labelaudit.estimate_rate(digits.folder).suspects
    int8 = read_csv(scanned.folder / "suspects.csv")
    assert suspects["loss"].iloc[0] != pytest.approx(float(int8["loss"][0]), rel=1e-5)
    assert len({*suspects["id"]} ^ {*int8["id"]}) <= 3


@needs_cuda
def test_cuda_finds_the_suspects_that_the_cpu_does(digits):
    found = (labelaudit.estimate_rate(digits.folder, Settings(device=d)) for d in ("cuda", "cpu"))
    assert f1(*(result.suspects["id"] for result in found)) > 0.97


@needs_cuda
@pytest.mark.parametrize("options", [{}, *({"methods": [m], "epochs": 20} for m in METHODS)])
def test_a_model_trained_on_cuda_predicts_on_the_cpu(digits, options):
    labelaudit.retrain(digits.folder, Settings(device="cuda"), **options)
    labels = labelaudit.predict("labelaudit-model", digits.folder, Settings(device="cpu")).labels
    truth = digits.table.set_index("path")["truth"][labels["id"]]
    assert (labels["label"].to_numpy() == truth).mean() > 0.9


def test_a_card_with_no_kernels_is_passed_over_or_refused(cli, scanned, digits):
    failure = RuntimeError("CUDA error: no kernel image is available for execution on the device")
    with (
        mock.patch("shutil.which", return_value="nvidia-smi"),
        mock.patch.multiple(torch.cuda, is_available=lambda: True, device_count=lambda: 1),
        mock.patch.object(torch, "ones", side_effect=failure),
    ):
        passed_over = cli("estimate-rate", digits.folder).err
        refused = cli("estimate-rate", digits.folder, "--device", "cuda", exits=2).err
    assert "Using the CPU" in passed_over
    assert "no kernel image" in passed_over
    assert "no kernel image" in refused


def test_a_card_that_pytorch_does_not_see_is_mentioned(cli, scanned, digits):
    with (
        mock.patch("shutil.which", return_value="nvidia-smi"),
        mock.patch.object(torch.cuda, "is_available", return_value=False),
    ):
        assert "finds no GPU" in cli("estimate-rate", digits.folder).err


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"side_effect": torch.OutOfMemoryError()}, "out of memory"),
        ({"return_value": float("nan")}, "diverged in epoch 1"),
    ],
)
def test_training_that_fails_is_no_internal_error(cli, scanned, digits, step, message):
    with mock.patch.object(Trainer, "_epoch", **step):
        assert message in cli("retrain", digits.folder, "--epochs", 1, exits=2).err
