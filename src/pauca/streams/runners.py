"""Who works on a source's rows: this process, or a Dask cluster. Results come back in order."""

import ctypes
import logging
import os
import pickle
import platform
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, cycle, repeat
from typing import Any

from pauca._core.errors import naming
from pauca._core.workers import Workers, threads_limited
from pauca.streams.source import Part, Source

Scheduler = Any
"""The address of a Dask scheduler, a client or a cluster, or None for this process."""

BlockStep = Callable[[Any, int], Any]
"""Takes an array or frame, and the number of its first row."""

_PATIENCE = 10  # seconds
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # in malloc.h


class Runner:
    """Two jobs at a time, so that one is read or written while the other has every core."""

    is_cluster = False

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def map(self, task: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        return self._workers.each(task, jobs, at_once=2)

    def blocks(self, step: BlockStep, source: Source, block_rows: int) -> Iterator[Any]:
        """The result of `step` for each block of rows."""
        jobs = (job for part in source.parts(block_rows) for job in _read(part, block_rows))
        return self.map(partial(_on_block, step), jobs)


class Cluster(Runner):
    """Every task can be run again from its recipe, so losing a worker loses only time."""

    is_cluster = True

    def __init__(self, client: Any) -> None:
        self._client = client

    def map(self, task: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        import cloudpickle
        import dask
        from distributed import KilledWorker

        # Scattering the task would be lighter, but it would be lost with the worker that held it.
        shared = self._submitted(dask.delayed(pickle.loads)(cloudpickle.dumps(task)))
        running: deque[Any] = deque()
        counts, threads = self._client.nthreads(), 1
        hints: Iterator[Any] = repeat(None)
        if counts and isinstance(jobs, list):
            # Few tasks may each use several threads. Dask would put them all where `shared` is.
            threads = max(1, min(*counts.values(), sum(counts.values()) // len(jobs)))
            hints = cycle(counts)
        try:
            for job, hint in zip(jobs, hints, strict=False):
                running.append(
                    self._submitted(dask.delayed(_on_worker)(shared, job, threads), hint)
                )
                if len(running) > 3 * max(1, sum(counts.values())):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except CancelledError as error:
            raise ConnectionError(f"The Dask scheduler dropped the work: {error}") from error
        except KilledWorker as error:
            message = "One task has killed several of Dask's workers; they may need more memory"
            raise ConnectionError(message) from error
        finally:
            for future in running:
                future.release()

    def blocks(self, step: BlockStep, source: Source, block_rows: int) -> Iterator[Any]:
        task = partial(_on_part, step, block_rows)
        return chain.from_iterable(self.map(task, source.parts(block_rows)))

    def _submitted(self, task: Any, worker: str | None = None) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.compute(task, workers=worker, allow_other_workers=bool(worker))


@contextmanager
def running(scheduler: Any, source: Source | None, n_jobs: int | None) -> Iterator[Runner]:
    """`scheduler` is an address, a cluster or a client. Dask collections use the current client."""
    with ExitStack() as stack:
        if scheduler is None and source is not None and source.on_dask:
            scheduler = _current_client()
        if scheduler is None:
            yield Runner(stack.enter_context(Workers(n_jobs, most=2)))
        elif hasattr(scheduler, "submit"):
            yield Cluster(scheduler)
        else:
            yield Cluster(stack.enter_context(connected(scheduler)))


@contextmanager
def connected(address: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'a cluster needs Dask; run pip install "dask[distributed]"'
        ) from error
    try:
        client = Client(address, timeout=_PATIENCE / 2, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address} ({error})") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            logging.getLogger("pauca").warning(f"Waiting for a worker to join {address}.")
        yield client


def _current_client() -> Any:
    try:
        from distributed import default_client

        return default_client()
    except (ModuleNotFoundError, ValueError):
        return None


def _read(part: Part, block_rows: int) -> Iterator[tuple[Any, int, str]]:
    """Each block, the number of its first row, and where it lies."""
    done, first = 0, int(part.shard.runs[0, 0])
    for rows in part.shard.blocks(block_rows):
        where = f", counting from its row {first + done:,}" if first + done else ""
        yield rows, part.start + done, part.shard.name + where
        done += rows.shape[0]


def _on_block(step: BlockStep, job: tuple[Any, int, str]) -> Any:
    rows, start, where = job
    with naming(where):
        return step(rows, start)


def _on_part(step: BlockStep, block_rows: int, part: Part) -> list[Any]:
    return [_on_block(step, job) for job in _read(part, block_rows)]


def _on_worker(task: Callable[[Any], Any], job: Any, threads: int) -> Any:
    with threads_limited(threads), _keeping_freed_memory():
        return task(job)


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """Dask has glibc hand every freed array back to the system, which doubles NumPy's time."""
    setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not setting.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 2**25)
    mallopt(_TRIM_THRESHOLD, 2**28)
    try:
        yield
    finally:
        mallopt(_TRIM_THRESHOLD, int(setting))
