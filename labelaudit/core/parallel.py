"""Threads for work that leaves the interpreter: reading, hashing, decoding and encoding."""

import inspect
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Protocol

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

# Each worker may hold a whole decoded volume.
DEFAULT_WORKERS = 16
_PRODUCT_ROWS = 1_024
_SMALL_PRODUCT = 5e7  # In multiplications. Starting threads would take as long.

_workers: ContextVar[int | None] = ContextVar("workers", default=None)
_cores = cache(cpu_count)
_torch_threads: list[int] = []  # As the user had it, while a job bounds it.


class Promise[Result](Protocol):
    def result(self) -> Result: ...


class _SerialBlas:
    """BLAS on one thread, for as long as any job runs.

    Its own threads round differently for each number of them, and crawl where the cores are busy.
    Products are cut into fixed parts instead, which the workers share.
    """

    def __init__(self) -> None:
        self._lock, self._jobs, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._undo.enter_context(threadpool_limits(1, "blas"))
            self._jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._undo.close()


_serial_blas = _SerialBlas()


def worker_count() -> int:
    return _workers.get() or min(_cores(), DEFAULT_WORKERS)


@contextmanager
def threads(workers: int | None) -> Iterator[None]:
    """Within it no pool has more threads. Code that runs PyTorch calls `bound_torch`."""
    with _serial_blas, ExitStack() as undo:
        undo.callback(_workers.reset, _workers.set(workers))
        undo.callback(_restore_torch)
        if workers and (arrow := sys.modules.get("pyarrow")):
            undo.callback(arrow.set_cpu_count, arrow.cpu_count())
            arrow.set_cpu_count(workers)
        yield


def bound_torch() -> None:
    torch = sys.modules["torch"]
    if not _torch_threads:
        _torch_threads.append(torch.get_num_threads())
    torch.set_num_threads(min(_torch_threads[0], worker_count()))


def _restore_torch() -> None:
    if _torch_threads:
        sys.modules["torch"].set_num_threads(_torch_threads.pop())


def with_threads[**Options, Item](job: Callable[Options, Item]) -> Callable[Options, Item]:
    """Runs a job within `threads`, by its parameter `settings`."""

    @wraps(job)
    def run(*arguments: Options.args, **options: Options.kwargs) -> Item:
        settings = inspect.signature(job).bind(*arguments, **options).arguments.get("settings")
        with threads(settings and settings.workers):
            return job(*arguments, **options)

    return run


def map_batches[Item, Result](
    work: Callable[[Sequence[Item]], Result],
    items: Sequence[Item],
    size: int,
    workers: int | None = None,
) -> Iterator[Result]:
    """A worker that maps in its turn does so by itself."""
    count = workers or worker_count()
    if count == 1 or len(items) <= size:
        yield from (work(items[start : start + size]) for start in range(0, len(items), size))
        return
    pool = ThreadPoolExecutor(count, initializer=_workers.set, initargs=(1,))
    try:
        yield from map_in_order(lambda part: pool.submit(work, part), items, size, lambda: count)
    finally:
        pool.shutdown(cancel_futures=True)


def map_slices[Result](work: Callable[[slice], Result], count: int, size: int) -> Iterator[Result]:
    return map_batches(lambda part: work(slice(part[0], part[-1] + 1)), range(count), size)


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, of two matrices. The workers share out the longer side of the result."""
    if left.size * right.shape[1] < _SMALL_PRODUCT:
        return left @ right
    if len(left) < right.shape[1]:
        return product(right.T, left.T).T
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    rows = min(_PRODUCT_ROWS, max(256, len(left) // 4))
    deque(map_slices(lambda s: np.matmul(left[s], right, out=result[s]), len(left), rows), 0)
    return result


def map_in_order[Item, Result](
    submit: Callable[[Sequence[Item]], Promise[Result]],
    items: Sequence[Item],
    size: int,
    workers: Callable[[], int],
) -> Iterator[Result]:
    """Few batches wait at a time, so memory is bounded and Ctrl-C is prompt."""
    pending: deque[Promise[Result]] = deque()
    for start in range(0, len(items), size):
        pending.append(submit(items[start : start + size]))
        if len(pending) > 2 * workers():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
