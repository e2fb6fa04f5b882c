"""The linear map, with uncertain inputs and uncertain weights.

For independent x and w, the output w'x has the mean E[w]'E[x] and the second moment
tr(E[w w'] E[x x']). The trace is a dot product of pairs, so all rows and outputs take one product
of matrices.
"""

import numpy as np

from pauca.blocks.block import (
    BlockLike,
    Function,
    ParentSlopes,
    WiringError,
    as_block,
    common_shape,
)
from pauca.blocks.matrices import broadcast_to, diagonal, plus_diagonal
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.pairs import double_off_diagonal, packed, weighted_sums


class Linear(Function):
    """The linear map `inputs @ weights.T`, of shape (rows, outputs).

    Parameters
    ----------
    inputs : block or array of shape (rows, k)
    weights : block or array of shape (outputs, k)
        All rows share them. Either parent may have clusters, as a further first axis.
    joint : bool
        The outputs are correlated through their inputs. This keeps that covariance, which a
        `Softmax` or a further `Linear` needs; it takes outputs^2 numbers a row.

    See Also
    --------
    Regression : A faster form of a `Linear` that feeds a `Normal`.
    """

    def __init__(self, inputs: BlockLike, weights: BlockLike, *, joint: bool = False) -> None:
        x, w = map(as_block, (inputs, weights))
        if min(len(x.shape), len(w.shape)) < 2 or x.shape[-1] != w.shape[-1] or w.per_row:
            raise WiringError(
                f"Linear needs inputs of shape (rows, k) and shared weights of shape "
                f"(outputs, k); got {x} and {w}"
            )
        self._joint = joint
        self.exact = not joint
        clusters = common_shape(self, x.shape[:-2], w.shape[:-2])
        super().__init__(x, w, shape=(*clusters, x.shape[-2], w.shape[-2]))

    @property
    def joint(self) -> bool:
        return self._joint

    @property
    def correlated(self) -> bool:
        return not self._joint and self.shape[-1] > 1 and bool(self.parents[0].random_inputs)

    def check(self) -> None:
        super().check()
        for parent in self.parents:
            self.require_uncorrelated(parent)
        if self._joint and any(
            getattr(variable, "shape", ())[-2:-1] != self.shape[-1:]
            for variable in self.parents[1].random_inputs
        ):
            raise WiringError(f"The outputs of {self} share weights; give each output its own")

    def forward(self, *parents: Moments) -> Moments:
        x, w = parents
        mean = x.mean @ w.mean.mT

        def var() -> np.ndarray:
            result = x.pairs @ double_off_diagonal(w.pairs).mT
            result -= mean * mean
            return np.maximum(result, 0, out=result)

        def cov() -> np.ndarray:
            matrix = w.mean[..., None, :, :]
            from_inputs = matrix @ x.cov @ matrix.mT
            from_weights = x.pairs @ double_off_diagonal(packed(w.cov)).mT
            return plus_diagonal(from_inputs, from_weights)

        return Moments(mean, var, cov if self._joint else None)

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        x, w = parents
        n_rows, n_outputs = self.shape[-2:]
        by_mean = broadcast_to(slopes.mean, self.shape)
        by_var = np.atleast_2d(0.0 if slopes.var is None else slopes.var)
        by_cross_cov = None  # by the covariances between different outputs
        if slopes.cov is not None:
            by_var = by_var + diagonal(slopes.cov)
            if self._joint:
                by_cross_cov = slopes.cov * (1 - np.eye(n_outputs))
        by_var = np.ascontiguousarray(broadcast_to(by_var, (*by_var.shape[:-1], n_outputs)))

        def by_first_moment() -> np.ndarray:
            """Return the slope by the mean when the second moment is held, not the variance."""
            result = x.mean @ (-2 * w.mean.mT)
            result *= by_var
            result += by_mean
            return result

        def for_inputs() -> Slopes:
            matrix = w.mean[..., None, :, :]
            own = Slopes(
                mean=by_first_moment() @ w.mean,
                cov=None if by_cross_cov is None else matrix.mT @ by_cross_cov @ matrix,
                pairs=weighted_sums(by_var, double_off_diagonal(w.pairs)),
            )
            return own.summed_to((*self.shape[:-1], x.mean.shape[-1]), x.mean.shape)

        def for_weights() -> Slopes:
            rows_share_slopes = by_var.shape[-2] < n_rows
            input_pairs = x.pairs.sum(-2, keepdims=True) if rows_share_slopes else x.pairs
            by_pairs = double_off_diagonal(weighted_sums(by_var.mT, input_pairs))

            gradient = by_first_moment().mT @ x.mean
            if by_cross_cov is not None:
                cov_with_inputs = w.mean[..., None, :, :] @ x.cov
                row_gradients = by_cross_cov @ cov_with_inputs * np.ones((n_rows, 1, 1))
                gradient += 2 * row_gradients.sum(-3)

            own = Slopes(gradient, pairs=by_pairs)
            return own.summed_to((*self.shape[:-2], *w.mean.shape[-2:]), w.mean.shape)

        return for_inputs, for_weights
