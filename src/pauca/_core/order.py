"""A shuffled order of rows that takes no memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Picker = Callable[[slice], np.ndarray]
"""Gives the row numbers for a stretch of a sequence of rows."""


def random_from(random_state: Any) -> np.random.RandomState:
    """For modules that would otherwise load without scikit-learn, which takes a second."""
    from sklearn.utils import check_random_state

    return check_random_state(random_state)


class Shuffled:
    """An endless cycle through `n_rows` rows, from a random start.

    It strides by the golden section, so any stretch of it is spread evenly over sorted data.
    """

    def __init__(self, n_rows: int, random: np.random.RandomState) -> None:
        self._n_rows, self._random = n_rows, random
        self._start = int(random.randint(n_rows, dtype=np.int64))
        self._stride = round(n_rows * (math.sqrt(5) - 1) / 2)
        while math.gcd(self._stride, n_rows) != 1:
            self._stride += 1

    def following(self, place: int) -> Picker:
        """The rows from `place` on."""
        return lambda part: self._rows(place + part.start, np.arange(part.stop - part.start))

    def spread(self, count: int) -> Picker:
        """`count` rows, one drawn from each of as many equal stretches of the cycle."""
        edges = np.arange(count + 1) * self._n_rows // count
        rows = self._rows(0, self._random.randint(edges[:-1], edges[1:], dtype=np.int64))
        return lambda part: rows[part]

    def _rows(self, place: int, offsets: np.ndarray) -> np.ndarray:
        first = (self._start + place * self._stride) % self._n_rows
        return (first + self._stride * offsets) % self._n_rows
