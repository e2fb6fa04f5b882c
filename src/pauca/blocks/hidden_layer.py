"""A layer of exp(-h^2) units whose posterior follows its inputs.

For h = B (s, 1) + noise, the posterior is q(s) q(h | s), with h = mean(B) (s, 1) + offset. The
pair (s, h) is then jointly Gaussian, so the moments of (exp(-h^2), s, 1) have closed forms. The
offset is an ordinary Gaussian, whose prior mean (B - mean(B)) (s, 1) charges for doubt about B.
"""

from functools import cache
from typing import Any

import numpy as np

from pauca._kernels.dense import aligned_zeros, as_kernel_array, padded
from pauca._kernels.lanes import WIDTH, lanes
from pauca.blocks.block import Function, Reply, WiringError
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.hidden_layer_kernel import Rows, Units, layer_pairs, layer_slopes
from pauca.blocks.linear import Linear
from pauca.blocks.matrices import filled_out
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.pairs import unpacked
from pauca.blocks.stack import Stack


class HiddenLayer(Function):
    """The features (exp(-h^2), inputs, 1), for h ~ N(weights @ (inputs, 1), exp(-log_precision)).

    It does the job of `Stack(Bump(Gaussian(...)), inputs, 1)` at a lower cost, because that
    posterior takes h as independent of the inputs. `inputs` needs a joint posterior. `start` and
    `start_spread` are for `offset`, the part of h that the inputs do not explain.
    """

    takes_pairs = True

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
        self._with_one = Stack(inputs, 1)
        doubt = Linear(self._with_one, _Deviation(weights))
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
        (n_rows, size), (rows, weights) = self.shape, _inputs(*parents)
        out = aligned_zeros((size * (size + 1) // 2, padded(n_rows, WIDTH)), clear=False)
        layer_pairs(rows, weights, *_room(rows), out)
        pairs = out[:, :n_rows].T
        mean = np.ascontiguousarray(pairs[:, -size:])

        def cov() -> np.ndarray:
            return unpacked(pairs) - mean[:, :, None] * mean[:, None, :]

        return Moments(mean, cov=cov, pairs=pairs)

    def backward(self, slopes: Slopes, *parents: Moments) -> Reply:
        (rows, weights), (n_rows, size) = _inputs(*parents), self.shape
        (n_units, width), by_pairs = weights.shape, as_kernel_array(np.atleast_2d(slopes.pairs).T)
        given = rows, weights, as_kernel_array(filled_out(slopes.mean, self.shape)), by_pairs

        @cache
        def run(for_weights: bool) -> tuple[Rows, np.ndarray, np.ndarray]:
            out, (x, units) = Rows(*(np.empty(each.shape) for each in rows)), _room(rows)
            *scratch, sums = lanes(len(by_pairs), size, n_units**2, width, weights.size)
            bends = np.empty((for_weights * n_units * (n_units + 1) // 2, padded(n_rows, WIDTH)))
            layer_slopes(*given, x, units, _room(rows)[0], tuple(scratch), out, sums, bends)
            return out, sums.sum(axis=1).reshape(weights.shape), bends[:, :n_rows]

        def for_inputs() -> Slopes:
            by = run(False)[0]
            return Slopes(by.s, cov=by.cov.reshape(n_rows, width - 1, -1))

        def for_weights() -> Slopes:
            _, gradient, bends = run(True)
            inputs = self._with_one.forward(parents[0], Moments(np.ones(())))
            by_units = unpacked(bends @ inputs.pairs).reshape(len(bends), -1).T
            by_inputs = unpacked(by_units).reshape(width, width, n_units, n_units)
            curvature = by_inputs.transpose(2, 0, 3, 1).reshape(weights.size, -1)
            return Slopes(gradient, curvature=curvature)

        return for_inputs, for_weights, lambda: Slopes(*run(False)[0][2:])

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return the features for known inputs, without the second moments of `forward`."""
        inputs, weights, offset = parents
        with_one = self._with_one.sample(random, inputs, np.ones(()))
        hidden = with_one @ weights.T + offset
        return np.hstack([np.exp(-(hidden**2)), with_one])


def _inputs(s: Moments, weights: Moments, offset: Moments) -> tuple[Rows, np.ndarray]:
    cov = filled_out(s.cov, s.mean.shape + s.mean.shape[-1:]).reshape(len(s.mean), -1)
    parts = s.mean, cov, offset.mean, filled_out(offset.var, offset.mean.shape)
    return Rows(*map(as_kernel_array, parts)), as_kernel_array(weights.mean)


def _room(rows: Rows) -> tuple[Rows, Units]:
    k, _, n_units, _ = sizes = [each.shape[1] for each in rows]
    room = lanes(*sizes, *[n_units] * 4, n_units * k)
    return Rows(*room[:4]), Units(*room[4:])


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
