"""A table as a factor model fits it: standardised numbers, shares of ones, and one-hot levels."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from pauca._core.summaries import has_gaps, mean_and_sd, standardised
from pauca.tables.merging import merge_equal_rows
from pauca.tables.types import Likelihood

_RIDGE = 1e-14  # above rounding, for dependent columns, and far below any noise level
_ROWS_AN_OUTPUT = 4  # fewer complete rows than this are hardly more than would stand for them
_FEW_GAPS = 0.05  # the share of rows that may have gaps, if a summary is to stay short


class OutputGroup(NamedTuple):
    """Outputs that share a likelihood: all that have it, or one categorical column's levels."""

    likelihood: Likelihood
    outputs: list[int] | slice
    size: int


class EncodedTable(NamedTuple):
    """There is one output for each column, or for each level of a categorical one."""

    groups: list[OutputGroup]
    values: np.ndarray
    """Of shape (rows, outputs), with NaN for gaps."""
    trials: np.ndarray
    """Of shape (rows, binomial outputs)."""
    weights: np.ndarray
    """How many times each row counts."""
    noise_floors: np.ndarray
    """The least noise variance of each output."""
    intervals: np.ndarray | None = None
    """Of shape (rows, censored outputs, 2)."""

    @classmethod
    def gaussian(
        cls, values: np.ndarray, weights: np.ndarray, noise_floors: np.ndarray
    ) -> "EncodedTable":
        """Return a table whose outputs are all Gaussian."""
        group = OutputGroup(Likelihood.GAUSSIAN, slice(None), values.shape[1])
        return cls([group], values, values[:, :0], weights, noise_floors)

    @property
    def is_gaussian(self) -> bool:
        return [group.likelihood for group in self.groups] == [Likelihood.GAUSSIAN]

    def is_nearly_complete(self) -> bool:
        """Return whether the table is Gaussian, and nearly all its rows are complete."""
        return self.is_gaussian and has_gaps(self.values).mean() < _FEW_GAPS

    def rows(self, chosen: np.ndarray | slice) -> "EncodedTable":
        """Return some of the rows."""
        return self._replace(
            values=self.values[chosen],
            trials=self.trials[chosen],
            weights=self.weights[chosen],
            intervals=None if self.intervals is None else self.intervals[chosen],
        )

    def above(self, other: "EncodedTable") -> "EncodedTable":
        """Return these rows, followed by the other table's."""
        intervals = [each for each in (self.intervals, other.intervals) if each is not None]
        return self._replace(
            values=np.concatenate([self.values, other.values]),
            trials=np.concatenate([self.trials, other.trials]),
            weights=np.concatenate([self.weights, other.weights]),
            intervals=np.concatenate(intervals) if intervals else None,
        )

    def z_scores(self) -> np.ndarray:
        """Return each modelled output at mean 0 and variance 1, with zeros where it is missing."""
        values = np.hstack([self.values[:, group.outputs] for group in self.groups])
        means, sds = mean_and_sd(values, self.weights)
        return np.nan_to_num(standardised(values, means, np.where(sds > 0, sds, 1)), copy=False)

    def merged(self) -> "EncodedTable":
        """Return the table with equal rows as one, and without the rows that have no weight."""
        table = self if self.weights.all() else self.rows(self.weights > 0)
        distinct, weights = merge_equal_rows(np.hstack([table.values, table.trials]), table.weights)
        return table.rows(distinct)._replace(weights=weights)

    def for_linear_model(self) -> "EncodedTable":
        """Return as few rows as give a linear model the same posterior.

        The number, mean and covariance of complete Gaussian rows are sufficient statistics. So the
        corners of a simplex that has the same three can stand for them all.
        """
        n_outputs = self.values.shape[1]
        if not self.is_gaussian:
            return self.merged()
        (group,) = self.groups
        is_complete = ~has_gaps(self.values[:, group.outputs]) & (self.weights > 0)
        if is_complete.sum() <= _ROWS_AN_OUTPUT * n_outputs:
            return self.merged()

        complete = self if is_complete.all() else self.rows(is_complete)
        corners = np.zeros((group.size + 1, n_outputs))
        corners[:, group.outputs] = _simplex(complete.values[:, group.outputs], complete.weights)
        corner_weights = np.full(len(corners), complete.weights.sum() / len(corners))

        rest = self.rows(~is_complete & (self.weights > 0))
        values = np.vstack([corners, rest.values])
        weights = np.append(corner_weights, rest.weights)
        return self._replace(values=values, trials=values[:, :0], weights=weights)


def _simplex(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (columns + 1) points with the weighted mean and covariance of the rows."""
    size, total = values.shape[1], weights.sum()
    mean = weights @ values / total
    scaled = values if (weights == 1).all() else values * np.sqrt(weights)[:, None]
    covariance = scaled.T @ scaled / total - np.outer(mean, mean)
    ridge = _RIDGE * np.trace(covariance + mean**2 + 1)
    root = np.linalg.cholesky(covariance + ridge * np.eye(size))
    corners = scipy.linalg.helmert(size + 1).T * np.sqrt(size + 1)
    return mean + corners @ root.T
