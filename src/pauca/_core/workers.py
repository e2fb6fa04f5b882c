"""Run a step on every block of rows, on all cores, and take the results in row order.

Callers choose block sizes from the shape of the problem alone, so the number of threads
changes neither what is computed nor the order in which it is added.
"""

import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from numbers import Integral
from typing import Any, Self, TypeVar

import scipy.linalg  # noqa: F401  (kernels use its BLAS, which must be loaded to be limited)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_most_threads = ContextVar("most threads", default=math.inf)


def blocks(n_rows: int, block_rows: int) -> Iterator[slice]:
    for start in range(0, n_rows, block_rows):
        yield slice(start, min(start + block_rows, n_rows))


class Workers:
    """Threads for the length of a `with` block, during which BLAS keeps to one thread each.

    `n_jobs` is a number of threads. None or -1 means every core, and -2 all but one.
    """

    def __init__(self, n_jobs: int | None = None, most: float = math.inf) -> None:
        self._threads = int(min(_thread_count(n_jobs), most, _most_threads.get()))
        self._pool: ThreadPoolExecutor | None = None
        self._undo = ExitStack()
        self._prepare_thread: Callable[[], object] | None = None
        self.stopped = False
        """True once the results are no longer wanted; a long step should then return."""

    def __enter__(self) -> Self:
        # The limit may be process-wide, and only the thread that set it can lift it. So of
        # overlapping callers the first sets it, and the others leave it alone.
        if _blas_lock.acquire(blocking=False):
            self._undo.callback(_blas_lock.release)
            self._undo.enter_context(_blas.limit(limits=1))
            self._prepare_thread = partial(_blas.limit, limits=1)  # for MKL, it is per thread
        return self

    def __exit__(self, error: type | None = None, *_: object) -> None:
        self.stopped = True
        with self._undo:
            if self._pool is not None:
                self._pool.shutdown(wait=error is not KeyboardInterrupt, cancel_futures=True)

    def map(
        self, step: Callable[[slice], Result], n_rows: int, block_rows: int
    ) -> Iterator[Result]:
        """Yield `step(rows)` for each block in turn, holding only a few results at a time."""
        if n_rows <= block_rows:
            return map(step, blocks(n_rows, block_rows))
        return self.each(step, blocks(n_rows, block_rows), 1 + 3 * self._threads)

    def each(
        self, task: Callable[[Any], Result], jobs: Iterable[Any], at_once: int
    ) -> Iterator[Result]:
        """Yield `task(job)` for each job in turn, with that many under way."""
        if self._threads == 1:
            yield from map(task, jobs)
            return
        running: deque[Future[Result]] = deque()
        for job in jobs:
            running.append(self._submit(task, job))
            if len(running) >= at_once:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def start(
        self, step: Callable[[slice], Result], n_rows: int, block_rows: int
    ) -> Iterator[Result]:
        """Like `map`, but all blocks start now, and run while the caller does other work."""
        if self._threads == 1:
            return self.map(step, n_rows, block_rows)
        running = [self._submit(step, rows) for rows in blocks(n_rows, block_rows)]
        return (block.result() for block in running)

    def run(self, step: Callable[[slice], object], n_rows: int, block_rows: int) -> None:
        """Call a step that writes its own results."""
        deque(self.map(step, n_rows, block_rows), maxlen=0)

    def add(self, step: Callable[[slice], Result], n_rows: int, block_rows: int) -> Result:
        """The sum of `step(rows)` over all blocks, of which there must be at least one."""
        return reduce(operator.add, self.map(step, n_rows, block_rows))

    def _submit(self, task: Callable[[Any], Result], job: Any) -> Future[Result]:
        self._pool = self._pool or ThreadPoolExecutor(self._threads, "pauca", self._prepare_thread)
        return self._pool.submit(task, job)


@contextmanager
def threads_limited(most: int) -> Iterator[None]:
    """Whatever `n_jobs` says, for a caller that is itself one of many threads."""
    before = _most_threads.set(most)
    try:
        yield
    finally:
        _most_threads.reset(before)


def _thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all; got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, _core_count() + 1 + int(n_jobs))


@cache
def _core_count() -> int:
    from joblib import cpu_count  # unlike os.cpu_count, it respects affinity and containers

    return cpu_count()


def _renew_lock() -> None:
    global _blas_lock
    _blas_lock = threading.RLock()


_blas = ThreadpoolController().select(user_api="blas")
_blas_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
