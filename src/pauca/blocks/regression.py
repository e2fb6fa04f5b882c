"""Gaussian data behind a linear map, worked on sufficient statistics instead of cell by cell.

With inputs x, weights w and precision t, a cell y costs

    (E[t] (y^2 - 2 y E[w]'E[x] + tr(E[w w'] E[x x'])) - E[ln t] + ln(2 pi)) / 2.

Summed over a row this is quadratic in its inputs, and summed over a column in its weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pauca.blocks.block import BlockLike, ParentSlopes, WiringError
from pauca.blocks.linear import Linear
from pauca.blocks.matrices import (
    broadcast_shapes,
    broadcast_to,
    diagonal,
    matvec,
    plus_diagonal,
    row_dots,
)
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.normal_density import draw_normal, require_log_precision
from pauca.blocks.observations import Observation
from pauca.blocks.pairs import double_off_diagonal, packed, unpacked, weighted_sums


class _RowCoefficients(NamedTuple):
    """Each row costs `quadratic @ x.pairs - linear @ x.mean`, plus a constant."""

    quadratic: np.ndarray  # (rows or 1, pairs)
    linear: np.ndarray  # (rows, k)


class _SufficientStatistics(NamedTuple):
    """These are weighted sums for each column over its observed cells, for data y and inputs x."""

    counts: np.ndarray  # (1, columns)
    yy: np.ndarray  # (1, columns)
    yx: np.ndarray  # (columns, k)
    xx: np.ndarray  # (columns, pairs), with the pairs off the diagonal doubled


class Regression(Observation):
    """A faster form of `Normal(data, Linear(inputs, weights), log_precision)`.

    Parameters
    ----------
    data : array of shape (rows, columns)
        NaN is missing.
    inputs : block or array of shape (rows, k)
    weights : block or array of shape (columns, k)
    log_precision : block, number or array
        It may differ between columns and clusters, but not between rows.
    weight : number or array
        How many times each cell counts.

    Examples
    --------
    >>> from pauca.blocks import Gaussian, Model, Regression
    >>> inputs = [[0, 1], [1, 1], [2, 1], [3, 1]]
    >>> weights = Gaussian((1, 2), posterior="joint")
    >>> line = Regression([[1.0], [3.0], [5.0], [7.0]], inputs, weights, 10)
    >>> model = Model(line, random_state=0).fit()
    >>> weights.mean.round(2)
    array([[2., 1.]])
    """

    exact = True

    def __init__(
        self,
        data: ArrayLike,
        inputs: BlockLike,
        weights: BlockLike,
        log_precision: BlockLike,
        *,
        weight: ArrayLike = 1.0,
    ) -> None:
        # The wiring is checked as that of a `Normal`. Then the map's own parents take its place.
        self.prediction = Linear(inputs, weights)
        super().__init__(data, weight, self.prediction, log_precision)
        self.parents[:1] = self.prediction.parents
        if self.parents[2].shape[-2:-1] not in ((), (1,)):
            raise WiringError(f"The log-precision of {self} differs between rows; use Normal")

        # With no gaps, and weights that are alike in all rows, this has only one row.
        shape = broadcast_shapes(self.weight.shape, (1, self.shape[-1]))
        self._cell_weights = np.ascontiguousarray(broadcast_to(self.weight, shape))
        self._weighted_data = self._cell_weights * self.data
        self._weighted_squares = self._weighted_data * self.data

    def check(self) -> None:
        if self.parents[0] is self.prediction:
            super().check()
        self.prediction.check()
        require_log_precision(self, self.parents[-1])

    def cost(self, *parents: Moments) -> np.ndarray:
        x, w, log_precision = parents
        quadratic, linear = self.cached(self._row_coefficients, w, log_precision)
        precision = self._as_column(log_precision.exp)
        log_normaliser = self._as_column(log_precision.mean - np.log(2 * np.pi))
        constant = self._weighted_squares @ precision - self._cell_weights @ log_normaliser
        return self._quadratic_form(quadratic, x) - row_dots(linear, x.mean) + constant[..., 0] / 2

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        x, w, log_precision = parents
        statistics = self.cached(self._statistics, x, weights)
        scaled_errors = log_precision.exp * _squared_errors(statistics, w)
        log_normaliser = log_precision.mean - np.log(2 * np.pi)
        return 0.5 * (scaled_errors - statistics.counts * log_normaliser).sum()

    def total_slopes(self, weights: np.ndarray | None, *parents: Moments) -> ParentSlopes:
        x, w, log_precision = parents
        *clusters, n_rows, n_columns = self.shape
        k = x.mean.shape[-1]

        def for_inputs() -> Slopes:
            quadratic, linear = self.cached(self._row_coefficients, w, log_precision)
            slopes = Slopes(-linear, pairs=quadratic)
            if weights is not None:
                slopes = slopes.weighted(weights)
            return slopes.summed_to((*clusters, n_rows, k), x.mean.shape)

        def for_weights() -> Slopes:
            statistics = self.cached(self._statistics, x, weights)
            slopes = Slopes(-statistics.yx, pairs=statistics.xx / 2)
            precision = self._as_column(log_precision.exp)[..., 0]
            return slopes.weighted(precision).summed_to((*clusters, n_columns, k), w.mean.shape)

        def for_log_precision() -> Slopes:
            statistics = self.cached(self._statistics, x, weights)
            slopes = Slopes(mean=-statistics.counts / 2, exp=_squared_errors(statistics, w) / 2)
            return slopes.summed_to((*clusters, 1, n_columns), self.parents[2].shape)

        return for_inputs, for_weights, for_log_precision

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one new value for each cell, whatever its weight."""
        inputs, weights, log_precision = parents
        return draw_normal(random, self.shape, inputs @ weights.mT, log_precision)

    def _row_coefficients(self, w: Moments, log_precision: Moments) -> _RowCoefficients:
        """Return each row's cost as a function of its inputs' moments."""
        precision = self._as_column(log_precision.exp)
        column_quadratics = double_off_diagonal(w.pairs) * (precision / 2)
        return _RowCoefficients(
            quadratic=weighted_sums(self._cell_weights, column_quadratics),
            linear=self._weighted_data @ (precision * w.mean),
        )

    def _quadratic_form(self, quadratic: np.ndarray, x: Moments) -> np.ndarray:
        """Return `quadratic @ x.pairs` for each row, if possible without forming the pairs."""
        if self._needs_pairs(x):
            return row_dots(quadratic, x.pairs)
        matrix = unpacked(quadratic, off_diagonal=0.5)
        if x.uncorrelated:
            trace = row_dots(diagonal(matrix), broadcast_to(x.var, x.mean.shape))
        else:
            trace = row_dots(quadratic, packed(x.cov))
        return row_dots(matvec(matrix, x.mean), x.mean) + trace

    def _statistics(self, x: Moments, weights: np.ndarray | None) -> _SufficientStatistics:
        """Return the sums over the rows, for `weights` of shape (rows,) or (clusters, rows)."""
        row_weights = np.ones((1, self.shape[-2])) if weights is None else weights[..., None, :]
        cell_weights = self._cell_weights.T

        if len(self._cell_weights) > 1:
            if weights is not None:
                cell_weights = row_weights * cell_weights
            xx = weighted_sums(cell_weights, x.pairs)
        elif self._needs_pairs(x):
            xx = row_weights @ x.pairs * cell_weights
        else:
            scatter = (x.mean.mT @ (row_weights.mT * x.mean))[..., None, :, :]
            if x.uncorrelated:
                scatter = plus_diagonal(scatter, row_weights @ broadcast_to(x.var, x.mean.shape))
            else:
                scatter = scatter + row_weights.sum(-1)[..., None, None] * x.cov
            xx = packed(scatter) * cell_weights

        yx = self._weighted_data.T @ (row_weights.mT * x.mean)
        counts, yy = self.cached(self._data_statistics, row_weights)
        return _SufficientStatistics(counts, yy, yx, double_off_diagonal(xx))

    def _data_statistics(self, row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's count and sum of squares, which do not depend on the inputs."""
        if len(self._cell_weights) == 1:
            counts = row_weights.sum(-1, keepdims=True) @ self._cell_weights
        else:
            counts = row_weights @ self._cell_weights
        return counts, row_weights @ self._weighted_squares

    def _needs_pairs(self, x: Moments) -> bool:
        """Say whether the inputs' pairs are needed, which are the largest arrays of a fit.

        Rows with no gaps mostly do without.
        """
        return len(self._cell_weights) > 1 or not (x.uncorrelated or x.has_one_cov)

    def _as_column(self, values: np.ndarray) -> np.ndarray:
        """Return a value for each column of the data, in the shape (..., columns, 1)."""
        return (values * np.ones((1, self.shape[-1]))).mT


def _squared_errors(statistics: _SufficientStatistics, w: Moments) -> np.ndarray:
    """Return each column's expected residual sum of squares, of shape (..., 1, columns)."""
    from_weights = np.vecdot(statistics.xx, w.pairs) - 2 * np.vecdot(statistics.yx, w.mean)
    return np.maximum(statistics.yy + from_weights[..., None, :], 0)
