"""What the networks share: they learn online, from one pattern after another."""

import math
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from pauca._core.checks import require_number
from pauca._core.workers import Workers
from pauca.transformer import Transformer

# Patterns are presented this many at a time, so that a kernel soon returns and Ctrl-C is heard.
BLOCK_ROWS = 256
# The lateral weights of this many units take 512 MB.
_MAX_COMPONENTS = 8192


class OnlineNetwork(Transformer):
    """The estimator's side of a network that learns by local rules.

    A subclass gives `_check_parameters`, `_initialise_weights`, `_learn` and `_respond`.
    """

    n_components: int
    n_patterns: int
    random_state: int | np.random.RandomState | None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Start afresh, and go through the rows in random order until `n_patterns` have been seen.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The patterns. Every one is seen at least once.
        y : object
            Ignored.

        Returns
        -------
        self : object
            The fitted network.
        """
        require_number(self.n_patterns, "n_patterns", 1, kind=Integral)
        rows, random = self._initialise(X)
        n_epochs = math.ceil(self.n_patterns / len(rows))
        order = np.concatenate([random.permutation(len(rows)) for _ in range(n_epochs)])
        return self._train(rows, order[: max(self.n_patterns, len(rows))])

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from each of these rows once, in order.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The patterns.
        y : object
            Ignored.

        Returns
        -------
        self : object
            The updated network.
        """
        if hasattr(self, "components_"):
            rows = self._checked_rows(X)
        else:
            rows, _ = self._initialise(X)
        return self._train(rows, np.arange(len(rows)))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the units' responses at the end of the network's dynamics, without learning.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The patterns.

        Returns
        -------
        responses : ndarray of shape (n_samples, n_components)
        """
        rows = self._checked_rows(X)
        with Workers() as workers:
            responses = workers.map(lambda block: self._respond(rows[block]), len(rows), BLOCK_ROWS)
            return np.concatenate(list(responses))

    def _check_parameters(self) -> None:
        """Raise an error if one of the subclass's parameters is invalid."""
        raise NotImplementedError

    def _initialise_weights(self, n_features: int, random: np.random.RandomState) -> None:
        """Set `components_`, and the other learned attributes, to their starting values."""
        raise NotImplementedError

    def _learn(self, rows: np.ndarray) -> None:
        """Update the weights from (patterns, features) rows, in order."""
        raise NotImplementedError

    def _respond(self, rows: np.ndarray) -> np.ndarray:
        """Return the (patterns, units) responses to (patterns, features) rows."""
        raise NotImplementedError

    def _initialise(self, X: ArrayLike) -> tuple[np.ndarray, np.random.RandomState]:
        """Reset the network for data like `X`. Return its rows, and the random generator."""
        require_number(self.n_components, "n_components", 1, _MAX_COMPONENTS, Integral)
        self._check_parameters()
        rows = self._rows_to_fit(X)
        validate_data(self, X, skip_check_array=True)

        random = check_random_state(self.random_state)
        self.n_seen_ = 0
        self._initialise_weights(rows.shape[1], random)
        return rows, random

    def _checked_rows(self, X: ArrayLike) -> np.ndarray:
        """Return new rows in float64, after checking them and any parameters set since the fit."""
        rows = self._new_rows(X).astype(np.float64, copy=False)
        self._check_parameters()
        return rows

    def _train(self, rows: np.ndarray, order: np.ndarray) -> Self:
        """Learn from the rows whose indices `order` lists."""
        with Workers(1):  # this keeps BLAS to one thread
            for block in np.split(order, range(BLOCK_ROWS, len(order), BLOCK_ROWS)):
                self._learn(rows[block])
                self.n_seen_ += len(block)
        return self

    def _check_loaded(self) -> None:
        self._check_parameters()
        if self.components_.shape[1:] != (self.n_features_in_,):
            raise ValueError(f"components_ has the wrong shape, {self.components_.shape}")
