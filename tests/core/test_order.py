import numpy as np
import pytest

from pauca._core.order import ShuffledOrder


@pytest.mark.parametrize("n_rows", [1, 2, 3, 10, 64, 210, 9973])
def test_every_pass_of_the_cycle_visits_each_row_once(n_rows):
    order = ShuffledOrder(n_rows, np.random.RandomState(0))
    for position in 0, 5, 10**15:
        assert sorted(order.starting_at(position)(slice(3, 3 + n_rows))) == list(range(n_rows))
    assert sorted(order.stratified(n_rows)(slice(0, n_rows))) == list(range(n_rows))


def test_a_short_stretch_covers_sorted_data_evenly():
    rows = ShuffledOrder(10**10, np.random.RandomState(0)).starting_at(7)(slice(0, 1000))
    assert np.ptp(np.bincount(rows // 10**9)) <= 4
