"""Threads for work that leaves the interpreter: reading, hashing, decoding and encoding."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each worker may hold a whole decoded volume.
DEFAULT_WORKERS = 16


_libraries = cache(ThreadpoolController)  # Finding them takes longer than a small batch.


def map_batches(
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int, workers: int | None
) -> Iterator[Result]:
    """Results in order. Few batches wait at a time, so memory is bounded and Ctrl-C is prompt."""
    workers = workers or min(cpu_count(), DEFAULT_WORKERS)
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        with _libraries().limit(limits=1, user_api="blas"):  # The workers already fill the cores.
            for start in range(0, len(items), size):
                pending.append(pool.submit(work, items[start : start + size]))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
