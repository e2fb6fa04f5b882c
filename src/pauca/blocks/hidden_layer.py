"""A layer of exp(-h^2) units whose posterior follows its inputs.

For h = B (s, 1) + noise, the posterior is q(s) q(h | s), with h = mean(B) (s, 1) + offset. The
pair (s, h) is then jointly Gaussian, so the moments of (exp(-h^2), s, 1) have closed forms. The
offset is an ordinary Gaussian, whose prior mean (B - mean(B)) (s, 1) charges for doubt about B.
"""

from functools import cache
from typing import Any

import numpy as np

from pauca.blocks.block import Function, Reply, WiringError
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.hidden_layer_kernel import WIDTH, Inputs, layer_moments, layer_slopes
from pauca.blocks.linear import Linear
from pauca.blocks.matrices import flat, plus_outer
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.stack import Stack
from pauca.kernels.dense import padded, readable


class HiddenLayer(Function):
    """The features (exp(-h^2), inputs, 1), for h ~ N(weights @ (inputs, 1), exp(-log_precision)).

    It does the job of `Stack(Bump(Gaussian(...)), inputs, 1)` at a lower cost, because that
    posterior takes h as independent of the inputs. `inputs` needs a joint posterior. `start` and
    `start_spread` are for `offset`, the part of h that the inputs do not explain.
    """

    def __init__(
        self,
        inputs: Gaussian,
        weights: Gaussian,
        log_precision: Any,
        *,
        start: Any = 0.0,
        start_spread: Any = 1e-3,
    ) -> None:
        both_gaussian = isinstance(inputs, Gaussian) and isinstance(weights, Gaussian)
        if not (
            both_gaussian
            and inputs.joint
            and inputs.per_row
            and len(inputs.shape) == len(weights.shape) == 2
        ):
            raise WiringError(
                'HiddenLayer needs inputs = Gaussian(k, rows=n, posterior="joint") and weights = '
                "Gaussian((units, k + 1)), without clusters"
            )
        (n_rows, k), n_units = inputs.shape, weights.shape[0]
        doubt = Linear(Stack(inputs, 1), _Deviation(weights))
        self.offset = Gaussian(
            n_units, doubt, log_precision, rows=n_rows, start=start, start_spread=start_spread
        )
        self.offset.partner = inputs
        super().__init__(inputs, weights, self.offset, shape=(n_rows, n_units + k + 1))

    @property
    def joint(self) -> bool:
        return True

    @property
    def correlated(self) -> bool:
        return False

    def forward(self, *parents: Moments) -> Moments:
        mean, cov = np.empty(self.shape), np.empty(self.shape + self.shape[-1:])
        layer_moments(_inputs(*parents), mean, cov)
        return Moments(mean, cov=cov)

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        (n_rows, k), n_units, size = parents[0].mean.shape, self.offset.shape[1], self.shape[1]
        by_cov = (
            np.zeros((1, size, size)) if slopes.cov is None else slopes.cov.reshape(-1, size, size)
        )
        by_cov = (
            by_cov
            if slopes.var is None
            else by_cov + np.eye(size) * np.asarray(slopes.var)[..., None]
        )
        inputs, by_mean = _inputs(*parents), readable(np.broadcast_to(slopes.mean, self.shape))

        @cache
        def run(for_weights: bool) -> list[np.ndarray]:
            out = [np.empty(shape) for shape in ((n_rows, k), (n_rows, k, k), (2, n_rows, n_units))]
            out.append(np.zeros(inputs.weights.shape if for_weights else (0, 0)))
            out.append(np.empty((n_rows * for_weights, n_units, n_units)))
            layer_slopes(inputs, by_mean, readable(by_cov), *out)
            return out

        def for_weights() -> Slopes:
            *_, gradient, bend = run(True)
            cov = np.pad(parents[0].cov, [(0, 0), (0, 1), (0, 1)])
            second = plus_outer(cov, np.c_[parents[0].mean, np.ones(n_rows)])
            curvature = (flat(second).T @ flat(bend)).reshape(k + 1, k + 1, n_units, n_units)
            curvature = curvature.transpose(2, 0, 3, 1).reshape(n_units * (k + 1), -1)
            return Slopes(gradient[:, :n_units].T, curvature=curvature)

        return (
            lambda: Slopes(run(False)[0], cov=run(False)[1]),
            for_weights,
            lambda: Slopes(*run(False)[2]),
        )


def _inputs(s: Moments, weights: Moments, offset: Moments) -> Inputs:
    cov = np.broadcast_to(s.cov, s.mean.shape + s.mean.shape[-1:])
    var = np.broadcast_to(offset.var, offset.mean.shape)
    columns = np.zeros((weights.mean.shape[1], padded(len(weights.mean), WIDTH)))
    columns[:, : len(weights.mean)] = weights.mean.T
    return Inputs(*map(readable, (s.mean, cov, offset.mean, var, columns)))


class _Deviation(Function):
    """A variable less its posterior mean."""

    exact = True

    @property
    def joint(self) -> bool:
        return self.parents[0].joint

    def forward(self, *parents: Moments) -> Moments:
        (x,) = parents
        return Moments(np.zeros(self.shape), x.var, x.cov if self.joint else None)

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        return [slopes._replace(mean=None)]
