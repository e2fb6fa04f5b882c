"""The linear map."""

from typing import Any

import numpy as np

from pauca.blocks.block import Function, Reply, WiringError, as_block, broadcast
from pauca.blocks.matrices import diagonal, filled_out, plus_diagonal
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.pairs import both_ways, combined, packed


class Linear(Function):
    """`inputs @ weights.T`, for inputs of shape (rows, k) and weights of shape (outputs, k).

    The outputs are correlated through their inputs. `joint` keeps that covariance, which a
    `Softmax` or a further `Linear` needs; it takes outputs^2 numbers a row.
    """

    def __init__(self, inputs: Any, weights: Any, *, joint: bool = False) -> None:
        x, w = as_block(inputs), as_block(weights)
        if min(len(x.shape), len(w.shape)) < 2 or x.shape[-1] != w.shape[-1] or w.per_row:
            raise WiringError(
                f"Linear needs inputs of shape (rows, k) and shared weights of shape "
                f"(outputs, k); got {x} and {w}"
            )
        self._joint, self.exact = joint, not joint
        clusters = broadcast(self, x.shape[:-2], w.shape[:-2])
        super().__init__(x, w, shape=(*clusters, x.shape[-2], w.shape[-2]))

    @property
    def joint(self) -> bool:
        return self._joint

    @property
    def correlated(self) -> bool:
        return not self._joint and self.shape[-1] > 1 and bool(self.parents[0].sources)

    def check(self) -> None:
        super().check()
        for parent in self.parents:
            self.require_uncorrelated(parent)
        if self._joint and any(
            each.shape[-2:-1] != self.shape[-1:] for each in self.parents[1].sources
        ):
            raise WiringError(f"The outputs of {self} share weights; give each output its own")

    def forward(self, *parents: Moments) -> Moments:
        x, w = parents
        mean = x.mean @ w.mean.mT

        def var() -> np.ndarray:
            result = x.pairs @ both_ways(w.pairs).mT
            result -= mean * mean
            return np.maximum(result, 0, out=result)

        def cov() -> np.ndarray:
            rows = w.mean[..., None, :, :]
            return plus_diagonal(rows @ x.cov @ rows.mT, x.pairs @ both_ways(packed(w.cov)).mT)

        return Moments(mean, var, cov if self._joint else None)

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        x, w = parents
        n_rows, n_outputs = self.shape[-2:]
        by_mean = filled_out(slopes.mean, self.shape)
        by_var = np.atleast_2d(0.0 if slopes.var is None else slopes.var)
        between = None  # slopes by the covariances of different outputs
        if slopes.cov is not None:
            by_var = by_var + diagonal(slopes.cov)
            between = slopes.cov * (1 - np.eye(n_outputs)) if self._joint else None
        by_var = np.ascontiguousarray(filled_out(by_var, (*by_var.shape[:-1], n_outputs)))

        def by_mean_alone() -> np.ndarray:
            """The slope by the mean when the second moment is held, instead of the variance."""
            result = x.mean @ (-2 * w.mean.mT)
            result *= by_var
            result += by_mean
            return result

        def for_inputs() -> Slopes:
            rows = w.mean[..., None, :, :]
            return Slopes(
                by_mean_alone() @ w.mean,
                cov=None if between is None else rows.mT @ between @ rows,
                pairs=combined(by_var, both_ways(w.pairs)),
            ).gathered((*self.shape[:-1], x.mean.shape[-1]), x.mean.shape)

        def for_weights() -> Slopes:
            alike = by_var.shape[-2] < n_rows
            sums = combined(by_var.mT, x.pairs.sum(-2, keepdims=True) if alike else x.pairs)
            gradient = by_mean_alone().mT @ x.mean
            if between is not None:
                by_row = between @ (w.mean[..., None, :, :] @ x.cov) * np.ones((n_rows, 1, 1))
                gradient += 2 * by_row.sum(-3)
            return Slopes(gradient, pairs=both_ways(sums)).gathered(
                (*self.shape[:-2], *w.mean.shape[-2:]), w.mean.shape
            )

        return for_inputs, for_weights
