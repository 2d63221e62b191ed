"""Who encodes the images: this machine's threads, or a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from labelaudit.core.errors import InputError
from labelaudit.core.parallel import map_batches
from labelaudit.core.progress import Progress
from labelaudit.core.settings import Settings
from labelaudit.features.encoding import Encoded, Encoding, Job
from labelaudit.features.runners import choose_device


class Workers(Protocol):
    device: str

    def encode(self, encoding: Encoding, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        """A batch at a time, in order."""


class Threads:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.device, self._count = choose_device(settings.device, progress.note), settings.workers

    def encode(self, encoding: Encoding, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        return map_batches(encoding, [source for _, source in jobs], encoding.batch, self._count)


def hire_workers(settings: Settings, progress: Progress) -> AbstractContextManager[Workers]:
    if settings.cluster is None:
        return nullcontext(Threads(settings, progress))
    try:
        from labelaudit.features.cluster import connect
    except ImportError:
        raise InputError(
            "--cluster needs Dask: install labelaudit with its [cluster] extra."
        ) from None
    return connect(settings, progress)
