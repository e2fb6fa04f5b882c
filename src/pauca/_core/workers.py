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
from typing import Self, TypeVar

import scipy.linalg  # noqa: F401  (kernels use its BLAS, which must be loaded to be limited)
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

# Blocks queued for each thread. More keep the threads busy behind a slow block, but hold more
# results in memory.
_BLOCKS_PER_THREAD = 3

_thread_limit = ContextVar("thread limit", default=math.inf)


def blocks(n_rows: int, block_rows: int) -> Iterator[slice]:
    """Yield the slices that cut `n_rows` rows into blocks, of which the last may be shorter."""
    for start in range(0, n_rows, block_rows):
        yield slice(start, min(start + block_rows, n_rows))


class Workers:
    """A thread pool for the length of a `with` block, during which BLAS keeps to one thread.

    `n_jobs` is a number of threads. None or -1 means every core, and -2 all but one.
    `max_threads` caps that number.
    """

    def __init__(self, n_jobs: int | None = None, max_threads: float = math.inf) -> None:
        self._n_threads = int(min(_thread_count(n_jobs), max_threads, _thread_limit.get()))
        self._pool: ThreadPoolExecutor | None = None
        self._cleanup = ExitStack()
        self._initialise_thread: Callable[[], object] | None = None
        self.stopped = False
        """This is true once the results are no longer wanted; a long step should then return."""

    def __enter__(self) -> Self:
        # The limit may be process-wide, and only the thread that set it can lift it. So of
        # overlapping callers the first sets it, and the others leave it alone.
        if _blas_lock.acquire(blocking=False):
            self._cleanup.callback(_blas_lock.release)
            self._cleanup.enter_context(_blas.limit(limits=1))
            self._initialise_thread = partial(_blas.limit, limits=1)  # for MKL, it is per thread
        return self

    def __exit__(self, error: type | None = None, *_: object) -> None:
        self.stopped = True
        with self._cleanup:
            if self._pool is not None:
                self._pool.shutdown(wait=error is not KeyboardInterrupt, cancel_futures=True)

    def map(
        self, step: Callable[[slice], Result], n_rows: int, block_rows: int
    ) -> Iterator[Result]:
        """Yield `step(rows)` for each block in turn, holding only a few results at a time."""
        if n_rows <= block_rows:
            return map(step, blocks(n_rows, block_rows))
        max_pending = 1 + _BLOCKS_PER_THREAD * self._n_threads
        return self.map_jobs(step, blocks(n_rows, block_rows), max_pending)

    def map_jobs(
        self, task: Callable[[Job], Result], jobs: Iterable[Job], max_pending: int
    ) -> Iterator[Result]:
        """Yield `task(job)` for each job in turn, with up to `max_pending` of them under way."""
        if self._n_threads == 1:
            yield from map(task, jobs)
            return

        running: deque[Future[Result]] = deque()
        for job in jobs:
            running.append(self._submit(task, job))
            if len(running) >= max_pending:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def start(
        self, step: Callable[[slice], Result], n_rows: int, block_rows: int
    ) -> Iterator[Result]:
        """Return what `map` yields, but start all blocks now, to run while the caller works."""
        if self._n_threads == 1:
            return self.map(step, n_rows, block_rows)
        running = [self._submit(step, rows) for rows in blocks(n_rows, block_rows)]
        return (future.result() for future in running)

    def run(self, step: Callable[[slice], object], n_rows: int, block_rows: int) -> None:
        """Call a step that writes its own results on each block, and wait for them all."""
        deque(self.map(step, n_rows, block_rows), maxlen=0)

    def add(self, step: Callable[[slice], Result], n_rows: int, block_rows: int) -> Result:
        """Return the sum of `step(rows)` over all blocks, of which there must be at least one."""
        return reduce(operator.add, self.map(step, n_rows, block_rows))

    def _submit(self, task: Callable[[Job], Result], job: Job) -> Future[Result]:
        """Start one job, in a pool that is made when it is first needed."""
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._n_threads, "pauca", self._initialise_thread)
        return self._pool.submit(task, job)


@contextmanager
def threads_limited(max_threads: int) -> Iterator[None]:
    """Cap all `Workers` in a `with` block, for a caller that is itself one of many threads."""
    token = _thread_limit.set(max_threads)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def _thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all; got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, _core_count() + 1 + int(n_jobs))


@cache
def _core_count() -> int:
    """Return the number of cores that this process may use."""
    from joblib import cpu_count  # unlike os.cpu_count, it respects affinity and containers

    return cpu_count()


def _renew_lock() -> None:
    """Replace the lock in a forked child, where the thread that held it does not exist."""
    global _blas_lock
    _blas_lock = threading.RLock()


_blas = ThreadpoolController().select(user_api="blas")
_blas_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
