"""A shuffled order of rows that takes no memory."""

import math
from collections.abc import Callable

import numpy as np

Picker = Callable[[slice], np.ndarray]
"""A function from a slice of a sequence of rows to those rows' indices in the data."""

# Multiples of the golden section cover an interval evenly at every length (Knuth's Fibonacci
# hashing rests on the same fact).
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


def as_random_state(random_state: int | np.random.RandomState | None) -> np.random.RandomState:
    """Return scikit-learn's `check_random_state`, putting off its slow import until now."""
    from sklearn.utils import check_random_state

    return check_random_state(random_state)


class ShuffledOrder:
    """An endless cycle through `n_rows` rows, from a random start.

    Position i holds row `(start + i * stride) % n_rows`. The stride is near the golden section of
    `n_rows`, so any stretch of the cycle covers sorted data evenly. It shares no factor with
    `n_rows`, so each pass visits every row once.
    """

    def __init__(self, n_rows: int, random: np.random.RandomState) -> None:
        self._n_rows = n_rows
        self._random = random
        self._start = int(random.randint(n_rows, dtype=np.int64))
        self._stride = round(n_rows * _GOLDEN_SECTION)
        while math.gcd(self._stride, n_rows) != 1:
            self._stride += 1

    def starting_at(self, position: int) -> Picker:
        """Return a picker of the rows from this position of the cycle on."""
        return lambda part: self._indices(position + part.start, np.arange(part.stop - part.start))

    def stratified(self, count: int) -> Picker:
        """Return a picker of a stratified sample: a row from each of `count` equal stretches."""
        edges = np.arange(count + 1) * self._n_rows // count
        positions = self._random.randint(edges[:-1], edges[1:], dtype=np.int64)
        indices = self._indices(0, positions)
        return lambda part: indices[part]

    def _indices(self, position: int, offsets: np.ndarray) -> np.ndarray:
        """Return the indices of the rows at these offsets from a position of the cycle."""
        first = (self._start + position * self._stride) % self._n_rows
        return (first + self._stride * offsets) % self._n_rows
