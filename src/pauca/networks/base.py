"""What the networks share: they learn from one pattern after another."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from pauca._core.checks import require_number
from pauca._core.workers import Workers
from pauca.transformer import Transformer

_BLOCK_ROWS = 256


class Network(Transformer):
    """A subclass gives `_start`, `_learn` and `_respond`."""

    n_components: int
    n_patterns: int
    random_state: Any

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Start afresh, and go through the rows in random order until `n_patterns` have been seen.

        Every row is seen at least once.
        """
        require_number(self.n_patterns, "n_patterns", 1, kind=Integral)
        rows, random = self._started(X)
        passes = (random.permutation(len(rows)) for _ in range(-(-self.n_patterns // len(rows))))
        return self._taught(rows, np.concatenate(list(passes))[: max(self.n_patterns, len(rows))])

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from each of these rows once, in order."""
        rows = self._rows(X) if hasattr(self, "components_") else self._started(X)[0]
        return self._taught(rows, np.arange(len(rows)))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The units' settled responses."""
        rows = self._rows(X)
        with Workers() as workers:
            return np.concatenate(
                list(workers.map(lambda part: self._respond(rows[part]), len(rows), _BLOCK_ROWS))
            )

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _start(self, rows: np.ndarray, random: np.random.RandomState) -> None:
        raise NotImplementedError

    def _learn(self, rows: np.ndarray) -> None:
        raise NotImplementedError

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _started(self, X: ArrayLike) -> tuple[np.ndarray, np.random.RandomState]:
        require_number(self.n_components, "n_components", 1, 8192, Integral)
        self._check_parameters()
        rows = self._rows_to_fit(X)
        validate_data(self, X, skip_check_array=True)
        random, self.n_seen_ = check_random_state(self.random_state), 0
        self._start(rows, random)
        return rows, random

    def _rows(self, X: ArrayLike) -> np.ndarray:
        rows = self._new_rows(X).astype(np.float64, copy=False)
        self._check_parameters()
        return rows

    def _taught(self, rows: np.ndarray, order: np.ndarray) -> Self:
        with Workers(1):
            for block in np.split(order, range(_BLOCK_ROWS, len(order), _BLOCK_ROWS)):
                self._learn(rows[block])
                self.n_seen_ += len(block)
        return self

    def _check_loaded(self) -> None:
        self._check_parameters()
        if self.components_.shape[1:] != (self.n_features_in_,):
            raise ValueError(f"components_ has the wrong shape, {self.components_.shape}")
