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
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pauca._core.aliases import RowBlock
from pauca._core.errors import naming
from pauca._core.workers import Workers, threads_limited
from pauca.streams.source import Part, Source

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client, Future

Job = TypeVar("Job")
Result = TypeVar("Result")

Scheduler: TypeAlias = Any
"""The address of a Dask scheduler, a client or a cluster, or None for this process."""

BlockStep: TypeAlias = Callable[[RowBlock, int], Result]
"""A function of a block, and of the index of its first row in the source."""

_LocatedBlock: TypeAlias = tuple[RowBlock, int, str]
"""A block, the index of its first row in the source, and the words that errors locate it by."""

_LOCAL_JOBS = 2  # at a time, so that one is read or written while the other has every core
_JOBS_PER_THREAD = 3  # queued on a cluster; more keep its workers busy, but hold more results
# Seconds to wait for a first worker before saying so. A scheduler gets half as long to answer,
# which trades patience with a slow network against a prompt error for a mistyped address.
_WAIT_SECONDS = 10

# These are the options of glibc's `mallopt`, as malloc.h numbers them.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MMAP_BYTES = 2**25  # smaller arrays come from the heap; glibc documents this as the upper limit
_TRIM_BYTES = 2**28  # of free heap are kept for reuse, which is room for several blocks


class Runner:
    """A map over jobs that runs in this process, a few jobs at a time."""

    is_cluster = False

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def map(self, task: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Yield `task(job)` for each job, in order."""
        return self._workers.map_jobs(task, jobs, max_pending=_LOCAL_JOBS)

    def blocks(self, step: BlockStep[Result], source: Source, block_rows: int) -> Iterator[Result]:
        """Yield the step's result for each block of at most `block_rows` rows, in order."""
        blocks = (block for part in source.parts(block_rows) for block in _read(part, block_rows))
        return self.map(partial(_on_block, step), blocks)


class Cluster(Runner):
    """A map over jobs that runs on a Dask cluster, whose workers read their own rows.

    Every job can be run again from its recipe, so losing a worker loses only time.
    """

    is_cluster = True

    def __init__(self, client: "Client") -> None:
        self._client = client

    def map(self, task: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Yield `task(job)` for each job, in order. A list of jobs is dealt out evenly."""
        import cloudpickle
        import dask
        from distributed import KilledWorker

        # Scattering the task would be lighter, but it would be lost with the worker that held it.
        shared_task = self._submit(dask.delayed(pickle.loads)(cloudpickle.dumps(task)))

        threads_by_worker = self._client.nthreads()
        n_threads = sum(threads_by_worker.values())
        threads_per_job = 1
        preferred_workers: Iterator[str | None] = repeat(None)
        if threads_by_worker and isinstance(jobs, list):
            # Few jobs may each use several threads. Dask would put them all where the task is.
            threads_per_job = max(1, min(*threads_by_worker.values(), n_threads // len(jobs)))
            preferred_workers = cycle(threads_by_worker)

        pending: deque[Future] = deque()
        try:
            for job, worker in zip(jobs, preferred_workers, strict=False):
                call = dask.delayed(_on_worker)(shared_task, job, threads_per_job)
                pending.append(self._submit(call, worker))
                if len(pending) > _JOBS_PER_THREAD * max(1, n_threads):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except CancelledError as error:
            raise ConnectionError(f"The Dask scheduler dropped the work: {error}") from error
        except KilledWorker as error:
            message = "One task has killed several of Dask's workers; they may need more memory"
            raise ConnectionError(message) from error
        finally:
            for future in pending:
                future.release()

    def blocks(self, step: BlockStep[Result], source: Source, block_rows: int) -> Iterator[Result]:
        """Yield the step's result for each block, in order. Each part of the source is one job."""
        task = partial(_on_part, step, block_rows)
        return chain.from_iterable(self.map(task, source.parts(block_rows)))

    def _submit(self, call: "Delayed", worker: str | None = None) -> "Future":
        """Start a call, by preference on the given worker, and return its future."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.compute(call, workers=worker, allow_other_workers=bool(worker))


@contextmanager
def open_runner(
    scheduler: Scheduler, source: Source | None, n_jobs: int | None
) -> Iterator[Runner]:
    """Yield the runner for a scheduler. With none, a Dask source uses the current client if any."""
    with ExitStack() as stack:
        if scheduler is None and source is not None and source.on_dask:
            scheduler = _current_client()
        if scheduler is None:
            yield Runner(stack.enter_context(Workers(n_jobs, max_threads=_LOCAL_JOBS)))
        elif hasattr(scheduler, "submit"):  # a client
            yield Cluster(scheduler)
        else:
            yield Cluster(stack.enter_context(_connect(scheduler)))


@contextmanager
def _connect(address: Scheduler) -> Iterator["Client"]:
    """Yield a client of the scheduler at an address or of a cluster, and close it afterwards."""
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'a cluster needs Dask; run pip install "dask[distributed]"'
        ) from error
    try:
        client = Client(address, timeout=_WAIT_SECONDS / 2, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address} ({error})") from error

    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            logging.getLogger("pauca").warning(f"Waiting for a worker to join {address}.")
        yield client


def _current_client() -> "Client | None":
    """Return Dask's default client, or None if there is none."""
    try:
        from distributed import default_client

        return default_client()
    except (ModuleNotFoundError, ValueError):
        return None


def _read(part: Part, block_rows: int) -> Iterator[_LocatedBlock]:
    """Yield each block of a part, with where it lies."""
    row_in_source = part.start
    row_in_shard = int(part.shard.runs[0, 0])
    for rows in part.shard.blocks(block_rows):
        offset = f", counting from its row {row_in_shard:,}" if row_in_shard else ""
        yield rows, row_in_source, part.shard.name + offset
        row_in_source += rows.shape[0]
        row_in_shard += rows.shape[0]


def _on_block(step: BlockStep[Result], block: _LocatedBlock) -> Result:
    """Return the step's result for a block, whose location any error names."""
    rows, start, location = block
    with naming(location):
        return step(rows, start)


def _on_part(step: BlockStep[Result], block_rows: int, part: Part) -> list[Result]:
    """Read a part, and return the step's result for each of its blocks."""
    return [_on_block(step, block) for block in _read(part, block_rows)]


def _on_worker(task: Callable[[Job], Result], job: Job, n_threads: int) -> Result:
    """Return `task(job)`, as run on a Dask worker with a share of its threads."""
    with threads_limited(n_threads), _keeping_freed_memory():
        return task(job)


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """Let glibc reuse freed arrays for the length of a `with` block.

    Dask has it hand every one back to the system, which doubles NumPy's time.
    """
    dask_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not dask_threshold.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return

    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)
    mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
    try:
        yield
    finally:
        mallopt(_M_TRIM_THRESHOLD, int(dask_threshold))
