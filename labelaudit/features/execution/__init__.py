"""Who encodes the images: this machine's threads, or a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from labelaudit.core.errors import InputError
from labelaudit.core.options import Runtime
from labelaudit.core.parallel import map_batches
from labelaudit.features.encoders.runners import choose_device
from labelaudit.features.execution.batch import BatchEncoder, Encoded, Job, Workers


class Threads:
    def __init__(self, runtime: Runtime) -> None:
        self.device = choose_device(runtime.device, runtime.progress.note)

    def encode(self, encoder: BatchEncoder, jobs: Sequence[Job]) -> Iterator[list[Encoded]]:
        return map_batches(encoder, [source for _, source in jobs], encoder.batch)


def open_workers(runtime: Runtime) -> AbstractContextManager[Workers]:
    if runtime.cluster is None:
        return nullcontext(Threads(runtime))
    try:
        from labelaudit.features.execution.cluster import connect
    except ImportError:
        raise InputError(
            "--cluster needs Dask: install labelaudit with its [cluster] extra."
        ) from None
    return connect(runtime)
