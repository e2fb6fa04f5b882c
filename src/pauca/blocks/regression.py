"""Gaussian data behind a linear map, worked on sums instead of cell by cell."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pauca.blocks.block import Reply, WiringError
from pauca.blocks.gaussian import draw_normal, require_exp
from pauca.blocks.linear import Linear
from pauca.blocks.matrices import diagonal, filled_out, joint_shape, plus_diagonal, row_dots, times
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.observations import Observation
from pauca.blocks.pairs import both_ways, combined, packed, unpacked


class _Quadratic(NamedTuple):
    """Each row's cost, as a function of its inputs, less a constant."""

    square: np.ndarray  # for each pair
    linear: np.ndarray


class _Sums(NamedTuple):
    """For each column, over its observed cells."""

    cells: np.ndarray
    data_data: np.ndarray
    data_input: np.ndarray
    input_input: np.ndarray  # for each pair, both ways


class Regression(Observation):
    """`Normal(data, Linear(inputs, weights), log_precision)`, but faster.

    The log-precision may differ between columns and clusters, but not between rows.
    """

    exact = True

    def __init__(
        self, data: ArrayLike, inputs: Any, weights: Any, log_precision: Any, *, weight: Any = 1.0
    ) -> None:
        self.prediction = Linear(inputs, weights)
        super().__init__(data, weight, self.prediction, log_precision)
        self.parents[:1] = self.prediction.parents
        if self.parents[2].shape[-2:-1] not in ((), (1,)):
            raise WiringError(f"The log-precision of {self} differs between rows; use Normal")
        self._seen = np.ascontiguousarray(
            filled_out(self.weight, joint_shape(self.weight.shape, (1, self.shape[-1])))
        )
        self._weighted_data = self._seen * self.data
        self._squares = self._weighted_data * self.data

    def check(self) -> None:
        if self.parents[0] is self.prediction:  # it is unpacked only once it has passed
            super().check()
        self.prediction.check()
        require_exp(self, self.parents[-1])

    def cost(self, *parents: Moments) -> np.ndarray:
        x, w, log_precision = parents
        square, linear = self.recall(self._quadratic, w, log_precision)
        normaliser = self._by_column(log_precision.mean - np.log(2 * np.pi))
        constant = self._squares @ self._by_column(log_precision.exp) - self._seen @ normaliser
        if self._needs_pairs(x):
            curved = row_dots(square, x.pairs)
        else:
            matrix = unpacked(square, off_diagonal=0.5)
            spread = (
                row_dots(diagonal(matrix), filled_out(x.var, x.mean.shape))
                if x.uncorrelated
                else row_dots(square, packed(x.cov))
            )
            curved = row_dots(times(matrix, x.mean), x.mean) + spread
        return curved - row_dots(linear, x.mean) + constant[..., 0] / 2

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        x, w, log_precision = parents
        sums = self.recall(self._sums, x, weights)
        misfit = log_precision.exp * _squared_errors(sums, w)
        return 0.5 * (misfit - sums.cells * (log_precision.mean - np.log(2 * np.pi))).sum()

    def gathered_slopes(self, weights: np.ndarray | None, *parents: Moments) -> Reply:
        x, w, log_precision = parents
        clusters, (n_rows, n_columns), k = self.shape[:-2], self.shape[-2:], x.mean.shape[-1]

        def for_inputs() -> Slopes:
            square, linear = self.recall(self._quadratic, w, log_precision)
            slopes = Slopes(-linear, pairs=square)
            slopes = slopes if weights is None else slopes.weighted(weights)
            return slopes.gathered((*clusters, n_rows, k), x.mean.shape)

        def for_weights() -> Slopes:
            sums = self.recall(self._sums, x, weights)
            slopes = Slopes(-sums.data_input, pairs=sums.input_input / 2)
            precision = self._by_column(log_precision.exp)[..., 0]
            return slopes.weighted(precision).gathered((*clusters, n_columns, k), w.mean.shape)

        def for_log_precision() -> Slopes:
            sums = self.recall(self._sums, x, weights)
            slopes = Slopes(mean=-sums.cells / 2, exp=_squared_errors(sums, w) / 2)
            return slopes.gathered((*clusters, 1, n_columns), self.parents[2].shape)

        return for_inputs, for_weights, for_log_precision

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return one new value for each cell, whatever its weight."""
        inputs, weights, log_precision = parents
        return draw_normal(random, self.shape, inputs @ weights.mT, log_precision)

    def _quadratic(self, w: Moments, log_precision: Moments) -> _Quadratic:
        precision = self._by_column(log_precision.exp)
        return _Quadratic(
            combined(self._seen, both_ways(w.pairs) * (precision / 2)),
            self._weighted_data @ (precision * w.mean),
        )

    def _sums(self, x: Moments, weights: np.ndarray | None) -> _Sums:
        each = np.ones((1, self.shape[-2])) if weights is None else weights[..., None, :]
        if len(self._seen) > 1:
            input_input = combined(
                self._seen.T if weights is None else each * self._seen.T, x.pairs
            )
        elif self._needs_pairs(x):
            input_input = each @ x.pairs * self._seen.T
        else:
            products = (x.mean.mT @ (each.mT * x.mean))[..., None, :, :]
            if x.uncorrelated:
                products = plus_diagonal(products, each @ filled_out(x.var, x.mean.shape))
            else:
                products = products + each.sum(-1)[..., None, None] * x.cov
            input_input = packed(products) * self._seen.T
        data_input = self._weighted_data.T @ (each.mT * x.mean)
        cells, data_data = self.recall(self._data_sums, each)
        return _Sums(cells, data_data, data_input, both_ways(input_input))

    def _needs_pairs(self, x: Moments) -> bool:
        """They are the largest arrays, and rows with no gaps mostly do without."""
        return len(self._seen) > 1 or not (x.uncorrelated or x.has_one_cov)

    def _data_sums(self, each: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        alike = len(self._seen) == 1
        return (each.sum(-1, keepdims=True) if alike else each) @ self._seen, each @ self._squares

    def _by_column(self, values: np.ndarray) -> np.ndarray:
        return (values * np.ones((1, self.shape[-1]))).mT


def _squared_errors(sums: _Sums, w: Moments) -> np.ndarray:
    fitted = np.vecdot(sums.input_input, w.pairs) - 2 * np.vecdot(sums.data_input, w.mean)
    return np.maximum(sums.data_data + fitted[..., None, :], 0)
