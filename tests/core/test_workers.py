import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from pauca._core.workers import Workers


@pytest.mark.parametrize("n_jobs", [1, 4, -1, -99])
def test_results_come_in_row_order(n_jobs):
    def step(rows):
        time.sleep(0.002 * (rows.start % 3))
        return list(range(rows.start, rows.stop))

    with Workers(n_jobs) as workers:
        assert workers.add(step, 103, 5) == list(range(103))
        assert [block[0] for block in workers.start(step, 12, 5)] == [0, 5, 10]


def test_blocks_really_run_at_once():
    meeting = threading.Barrier(2, timeout=30)
    with Workers(2) as workers:
        assert sorted(workers.map(lambda _: meeting.wait(), 2, 1)) == [0, 1]


def test_one_block_runs_on_the_calling_thread():
    with Workers(4) as workers:
        assert list(workers.map(lambda _: threading.get_ident(), 5, 5)) == [threading.get_ident()]


def test_an_error_stops_the_later_blocks():
    started = []

    def step(rows):
        started.append(rows.start)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), Workers(2) as workers:
        workers.run(step, 1000, 1)
    assert len(started) < 10
    assert workers.stopped


def blas_threads(_=None):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_any_thread_can_limit_blas_in_its_turn():
    def inside():
        with Workers(2) as workers:
            return blas_threads().union(*workers.map(blas_threads, 4, 1))

    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        assert inside() | other.submit(inside).result() | inside() <= {1}
    assert blas_threads() == before


def test_blas_gets_its_threads_back_when_overlapping_callers_are_done():
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        with Workers():
            second = other.submit(Workers().__enter__).result()
        other.submit(second.__exit__).result()
    assert blas_threads() == before
