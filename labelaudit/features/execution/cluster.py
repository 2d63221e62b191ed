"""Encoding on a Dask cluster. Workers read the images; only this process writes their features."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError, get_address_host_port

from labelaudit import __version__
from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_in_order
from labelaudit.core.progress import Progress
from labelaudit.core.settings import DEFAULTS
from labelaudit.data.pixels import identify, load_source
from labelaudit.features.encoders.runners import choose_device
from labelaudit.features.encoders.spec import VERSION
from labelaudit.features.encoders.weights import fingerprint, is_local
from labelaudit.features.execution.batch import BatchEncoder, Encoded, Job

_CONNECT_SECONDS = 10


@contextmanager
def connect(runtime: Runtime) -> Iterator["Cluster"]:
    address, progress = runtime.cluster, runtime.progress
    try:
        get_address_host_port(str(address))  # A client that fails on this hangs as it is freed.
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at --cluster {address} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786."
        ) from None
    with client:
        _await_worker(client, progress)
        yield Cluster(client, runtime.device, progress)


def _await_worker(client: Client, progress: Progress) -> None:
    if not client.nthreads():
        progress.note("Waiting for a worker to join the cluster.")
        client.wait_for_workers(1)


@dataclass(frozen=True)
class _Batch:
    """A future that says so when no worker is left to finish it."""

    future: Future
    progress: Progress

    def result(self) -> list[Encoded]:
        while not self.future.done():
            try:
                return self.future.result(timeout=_CONNECT_SECONDS)
            except TimeoutError:
                _await_worker(self.future.client, self.progress)
        return self.future.result()


class Cluster:
    def __init__(self, client: Client, device: str, progress: Progress) -> None:
        self._client, self._progress = client, progress

        # Sent by value, so it also runs where labelaudit is missing.
        def chosen() -> tuple[str, list[str]]:
            from labelaudit.features.encoders.runners import choose_device

            notes: list[str] = []
            return choose_device(device, notes.append), notes

        answers = client.run(chosen, on_error="return").values()
        for answer in answers:
            if isinstance(answer, InputError):
                raise InputError(f"On a worker of the cluster: {answer}")
            if isinstance(answer, ImportError):
                raise InputError(f"Install labelaudit on the cluster's workers: {answer}.")
        present = [answer for answer in answers if not isinstance(answer, BaseException)]
        for note in sorted({note for _, notes in present for note in notes}):
            progress.note(f"On a worker of the cluster: {note}")
        devices = {device for device, _ in present}
        # Devices round differently, so a mixed cluster uses the one that all have.
        self.device = devices.pop() if len(devices) == 1 else "cpu"
        progress.note(f"Workers in the cluster: {len(answers):,}, encoding on {self.device}.")

    def encode(self, encoder: BatchEncoder, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        jobs = [(digest, s.absolute() if isinstance(s, Path) else s) for digest, s in jobs]
        backbones = tuple(
            replace(b, name=os.path.abspath(b.name)) if is_local(b.name) else b
            for b in encoder.spec.backbones
        )
        encoder = replace(encoder, spec=replace(encoder.spec, backbones=backbones))

        def submit(batch: Sequence[Job]) -> _Batch:
            loaded = [(digest, load_source(source)) for digest, source in batch]
            future = self._client.submit(_encode, __version__, encoder, loaded, pure=False)
            return _Batch(future, self._progress)

        try:
            yield from map_in_order(submit, jobs, encoder.batch, self._threads)
        except InputError as error:
            raise InputError(f"On a worker of the cluster: {error}") from None
        except KilledWorker:
            raise _failure("its workers keep dying; see their logs and --memory-limit") from None
        except (FutureCancelledError, CommClosedError):
            raise _failure("its scheduler went away") from None
        except OSError as error:
            raise _failure(str(error)) from None

    def _threads(self) -> int:
        """Asked again and again, since a queue starts workers when it sees fit."""
        return max(1, sum(self._client.nthreads().values()))


def _failure(cause: str) -> InputError:
    return InputError(
        f"The cluster failed: {cause}. Finished images are cached, so the same command goes on."
    )


def _encode(version: str, encoder: BatchEncoder, jobs: Sequence[Job]) -> list[Encoded]:
    """A worker with other code or other files would put wrong features in the cache."""
    if (version, encoder.spec.version) != (__version__, VERSION):
        raise InputError(f"labelaudit differs. Install {version} on all.")
    own = _on_this_worker(encoder)
    if not all(map(_sees, jobs)):
        raise InputError(
            "the images are missing or differ. Put them on a file system that all share, under "
            "the same path."
        )
    return own([source for _, source in jobs])


@lru_cache(maxsize=1)
def _on_this_worker(encoder: BatchEncoder) -> BatchEncoder:
    cache = encoder.cache if encoder.cache.is_dir() else DEFAULTS.cache_folder
    for backbone in encoder.spec.backbones:
        if fingerprint(backbone.name, cache) != backbone.fingerprint:
            raise InputError(f"the weights of {backbone.name} differ from yours.")
    return replace(encoder, device=choose_device(encoder.device), cache=cache)


def _sees(job: Job) -> bool:
    try:
        return identify(job[1]).digest == job[0]
    except UnreadableError:
        return False
