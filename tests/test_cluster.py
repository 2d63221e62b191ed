"""A real Dask cluster on loopback, started as the docs say."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from distributed import Client
from samples import read_csv

import labelaudit
from labelaudit import Settings
from labelaudit.features.cache import WEIGHTS
from labelaudit.features.encoders.spec import RESNET
from labelaudit.features.execution import batch
from labelaudit.features.execution import cluster as cluster_module


def dask(*arguments, folder):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    return subprocess.Popen(
        [*command, "--dashboard-address", "127.0.0.1:0"], cwd=folder, stderr=subprocess.DEVNULL
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    processes = [dask("scheduler", "--port", "0", "--scheduler-file", "s.json", folder=folder)]
    try:
        while not (folder / "s.json").exists() or not (folder / "s.json").read_text():
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads((folder / "s.json").read_text())["address"]
        worker = ("worker", address, "--nthreads", "1", "--no-nanny")
        processes += [dask(*worker, folder=folder) for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield SimpleNamespace(
                address=address,
                workers=processes[1:],
                client=client,
                scheduler=processes[0],
                add_worker=lambda: processes.append(dask(*worker, folder=folder)),
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_worker_killed_during_the_run_changes_nothing(cluster, scanned, manifest, empty_cache):
    class KillOne(labelaudit.Progress):
        @contextlib.contextmanager
        def task(self, description, total):
            yield lambda count: "Encoding" in description and cluster.workers[0].kill()

    # Relative paths, which mean nothing in the workers' own folder.
    settings = Settings(cluster=cluster.address, cache_dir="empty")
    with mock.patch.object(batch, "read_image") as decoded_here:
        result = labelaudit.estimate_rate("data/labels.csv", settings, progress=KillOne())
    decoded_here.assert_not_called()
    assert len(cluster.client.nthreads()) == 1
    alone = read_csv(scanned.folder / "suspects.csv")
    assert result.suspects["id"].tolist() == alone["id"].tolist()
    assert result.suspects["loss"].tolist() == pytest.approx([*map(float, alone["loss"])], 1e-5)


def test_a_damaged_image_is_skipped_as_on_one_machine(cli, cluster, manifest, empty_cache):
    damaged = next(manifest.parent.rglob("*.png"))
    damaged.write_bytes(damaged.read_bytes()[:60])
    arguments = ("estimate-rate", manifest, "--json")
    spread = cli(*arguments, "--cluster", cluster.address, "--cache-dir", empty_cache)
    assert json.loads(spread.out) == json.loads(cli(*arguments).out)
    assert len(json.loads(spread.out)["skipped"]) == 1


def test_files_that_workers_cannot_see_are_an_error_and_not_skipped(cluster, manifest, empty_cache):
    class HideFiles(labelaudit.Progress):
        def task(self, description, total):
            if description == "Sampling":
                Path("data").rename("elsewhere")
            return super().task(description, total)

    settings = Settings(cluster=cluster.address, cache_dir=empty_cache)
    with pytest.raises(labelaudit.InputError, match="file system that all share"):
        labelaudit.estimate_rate(manifest, settings, progress=HideFiles())


def test_workers_find_local_weights_by_a_relative_path(cluster, digits, empty_cache):
    Path("resnet18.safetensors").symlink_to(empty_cache / WEIGHTS / f"{RESNET}.safetensors")
    settings = Settings(cluster=cluster.address, encoder="resnet18.safetensors")
    digits.table[:60].assign(path=f"{digits.folder}/" + digits.table["path"]).to_csv(
        "few.csv", columns=["path", "label"], index=False
    )
    assert len(labelaudit.estimate_rate("few.csv", settings).scores) == 60


def test_what_the_workers_lack_is_named(cli, cluster, digits, empty_cache):
    arguments = ("scan", digits.folder, "--cluster", cluster.address, "--cache-dir", empty_cache)
    assert (
        "--device cuda:99 is not available" in cli(*arguments, "--device", "cuda:99", exits=2).err
    )
    with mock.patch.object(cluster_module, "__version__", "99"):
        assert "Install 99 on all" in cli(*arguments, exits=2).err


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1", "http://127.0.0.1:1"]
)
def test_a_wrong_address_is_named(cli, digits, address):
    with mock.patch.object(cluster_module, "_CONNECT_SECONDS", 1):
        refused = cli("scan", digits.folder, "--cluster", address, exits=2)
    assert f"No Dask scheduler answers at --cluster {address}" in refused.err


def test_with_no_worker_left_it_says_so_and_goes_on_with_the_next(cluster, digits, empty_cache):
    class ReplaceWorkers(labelaudit.Progress):
        @contextlib.contextmanager
        def task(self, description, total):
            yield (lambda count: "Encoding" in description and [w.kill() for w in cluster.workers])

        def note(self, text):
            if "Waiting for a worker" in text:
                cluster.add_worker()

    settings = Settings(cluster=cluster.address, cache_dir=empty_cache)
    with mock.patch.object(cluster_module, "_CONNECT_SECONDS", 2):
        result = labelaudit.estimate_rate(digits.folder, settings, progress=ReplaceWorkers())
    assert len(result.scores) == 450


def test_a_lost_scheduler_is_named(cluster, digits, empty_cache):
    """Last, since it ends the cluster."""

    class KillScheduler(labelaudit.Progress):
        @contextlib.contextmanager
        def task(self, description, total):
            yield lambda count: "Encoding" in description and cluster.scheduler.kill()

    cluster.client.close()
    settings = Settings(cluster=cluster.address, cache_dir=empty_cache)
    with pytest.raises(labelaudit.InputError, match="The cluster failed"):
        labelaudit.estimate_rate(digits.folder, settings, progress=KillScheduler())
