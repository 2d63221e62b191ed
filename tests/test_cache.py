import contextlib
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import f1, read_csv, texture

import labelaudit
from labelaudit import Settings
from labelaudit.features.cache import FEATURES, WEIGHTS
from labelaudit.features.encoders.spec import RESNET
from labelaudit.features.execution import batch
from labelaudit.training import pictures


@pytest.fixture
def decoded():
    with mock.patch.object(batch, "read_image", wraps=batch.read_image) as spy:
        yield spy


def test_only_changed_images_are_decoded_again(scanned, manifest, decoded):
    manifest.write_text(manifest.read_text().replace(",one", ",two", 5))
    labelaudit.estimate_rate(manifest)
    assert decoded.call_count == 0
    changed = next(manifest.parent.rglob("*.png"))
    Image.fromarray(texture(987_654)).save(changed)
    labelaudit.estimate_rate(manifest)
    assert {call.args[0] for call in decoded.call_args_list} == {changed}


def test_the_cache_is_private_and_holds_no_names(scanned, cache):
    assert cache.stat().st_mode & 0o077 == 0
    assert not any(b".png" in file.read_bytes() for file in cache.glob(f"{FEATURES}/*"))


@pytest.mark.parametrize("where", [0, 0.5])
def test_a_damaged_cache_repairs_itself(digits, empty_cache, where):
    settings = Settings(cache_dir=empty_cache)
    first = labelaudit.estimate_rate(digits.folder, settings)
    for file in empty_cache.glob(f"{FEATURES}/*.sqlite"):
        with file.open("r+b") as stream:
            stream.seek(int(where * file.stat().st_size))
            stream.write(b"\xff" * 9000)
    pd.testing.assert_frame_equal(
        labelaudit.estimate_rate(digits.folder, settings).scores, first.scores
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_scan_keeps_its_finished_work(scanned, digits, empty_cache, decoded, stop):
    script = f"""
import contextlib, os, signal, labelaudit
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
class Stop(labelaudit.Progress):
    @contextlib.contextmanager
    def task(self, description, total):
        yield lambda count: "Encoding" in description and os.kill(os.getpid(), {int(stop)})
settings = labelaudit.Settings(cache_dir="empty", workers=1)
labelaudit.scan({str(digits.folder)!r}, settings, progress=Stop())
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -stop
    assert not Path("labelaudit-out").exists()
    result = labelaudit.estimate_rate(digits.folder, Settings(cache_dir=empty_cache))
    assert 0 < decoded.call_count < 450
    assert (
        result.suspects["id"].tolist() == read_csv(scanned.folder / "suspects.csv")["id"].tolist()
    )


def test_without_weights_or_network_it_says_how_to_bring_them(cli, digits):
    command = [sys.executable, "-m", "labelaudit", "scan", digits.folder, "--cache-dir", "carried"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": "none", "HF_HUB_CACHE": "none"}
    refused = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "cache fetch" in refused.stderr
    assert "Reading" not in refused.stderr
    assert RESNET in cli("cache", "fetch", "--cache-dir", "carried").out
    assert subprocess.run(command, env=offline, capture_output=True).returncode == 0


def test_a_torchvision_of_another_build_is_named(digits):
    Path("torchvision.py").write_text("raise RuntimeError('operator torchvision::nms is missing')")
    command = [sys.executable, "-m", "labelaudit", "scan", digits.folder, "--cache-dir", "new"]
    refused = subprocess.run(
        [*command, "--encoder", "resnet18.a1_in1k"], capture_output=True, text=True
    )
    assert refused.returncode == 2
    assert "torch and torchvision do not work together" in refused.stderr


def test_a_scan_opens_no_connection(digits, empty_cache):
    with mock.patch.object(socket.socket, "connect") as connect:
        labelaudit.scan(digits.folder, Settings(cache_dir=empty_cache))
    connect.assert_not_called()


def test_clear_deletes_features_and_nothing_else(cli, digits, empty_cache):
    cli("estimate-rate", digits.folder, "--cache-dir", empty_cache)
    mine = ("features/a.sqlite", "weights/a.safetensors", "checkpoints/a.safetensors")
    for name in mine:
        (empty_cache / name).parent.mkdir()
        (empty_cache / name).touch()
    assert "Features: 0.0 MB" not in cli("cache", "info", "--cache-dir", empty_cache).out
    cleared = cli("cache", "clear", "--cache-dir", empty_cache).out
    assert "Features: 0.0 MB" in cleared
    assert RESNET in cleared
    assert RESNET not in cli("cache", "clear", "--weights", "--cache-dir", empty_cache).out
    assert all((empty_cache / name).exists() for name in mine)


def test_local_weights_and_timm_names(cli, scanned, digits, cache):
    shutil.copy(cache / WEIGHTS / f"{RESNET}.safetensors", "resnet18.safetensors")
    for encoder in ("resnet18.safetensors", "resnet18.a1_in1k"):
        result = labelaudit.estimate_rate(digits.folder, Settings(encoder=encoder))
        wrong = digits.table["path"][np.flatnonzero(digits.table["wrong"])]
        assert f1(result.suspects["id"], wrong) > 0.95
    os.rename("resnet18.safetensors", "resnet34.safetensors")
    Path("empty").mkdir()
    for encoder, cause in (
        ("resnet34.safetensors", "Missing key"),
        ("w.pt", "Pickled"),
        ("typo.safetensors", "does not exist"),
        ("nonet", "timm"),
    ):
        assert (
            cause
            in cli("scan", digits.folder, "--encoder", encoder, "--cache-dir", "empty", exits=2).err
        )


@contextlib.contextmanager
def room_for(size):
    """Writes fail past this size of file, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("lacking", ["*.safetensors", "*.onnx", "nothing but features"])
def test_a_full_disk_is_named_while_the_cache_fills(cli, digits, empty_cache, lacking):
    for file in (empty_cache / WEIGHTS).glob(lacking):
        file.unlink()
    with room_for(100_000):
        refused = cli("scan", digits.folder, "--cache-dir", empty_cache, exits=2).err
    assert "too large" in refused or "disk" in refused


def test_a_full_disk_is_named_in_a_run_s_own_files(cli, scanned, digits, monkeypatch):
    network = ("estimate-rate", digits.folder, "--model", "network")
    with room_for(450 * 3584 - 1):  # All but the last byte of the run's copy of the features.
        assert "too large" in cli("estimate-rate", digits.folder, exits=2).err
    with room_for(100_000):
        assert "too large" in cli(*network, exits=2).err  # A checkpoint.
        monkeypatch.setattr(pictures, "_IN_MEMORY_BYTES", 0)
        assert "too large" in cli(*network, exits=2).err
