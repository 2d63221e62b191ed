"""Threads for work that leaves the interpreter: reading, hashing, decoding and encoding."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Protocol, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result", covariant=True)

# Each worker may hold a whole decoded volume.
DEFAULT_WORKERS = 16


_libraries = cache(ThreadpoolController)  # Finding them takes longer than a small batch.


class Promise(Protocol[Result]):
    def result(self) -> Result: ...


def map_batches(
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int, workers: int | None
) -> Iterator[Result]:
    workers = workers or min(cpu_count(), DEFAULT_WORKERS)
    pool = ThreadPoolExecutor(workers)
    try:
        with _libraries().limit(limits=1, user_api="blas"):  # The workers already fill the cores.
            yield from map_in_order(
                lambda part: pool.submit(work, part), items, size, lambda: workers
            )
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_order(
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
