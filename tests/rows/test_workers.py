import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pauca.rows.workers import Workers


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


def test_blas_gets_its_threads_back_when_overlapping_callers_are_done():
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = Workers().__enter__(), Workers().__enter__()
        first.__exit__()
        assert blas_threads() <= {1}
        second.__exit__()
        assert blas_threads() == before
