"""The hidden layer of HNFA (Valpola, Ostman and Karhunen, 2003), with a structured posterior.

For h = B (s, 1) + noise, the posterior is q(s) q(h | s), with h = mean(B) (s, 1) + offset. The
pair (s, h) is then jointly Gaussian, so the moments of (exp(-h^2), s, 1) have closed forms. The
offset is an ordinary Gaussian, whose prior mean (B - mean(B)) (s, 1) charges for the uncertainty
in B.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pauca._kernels.dense import aligned_zeros, as_kernel_array, padded
from pauca._kernels.lanes import ROWS_PER_VECTOR, scratch_vectors
from pauca.blocks.block import BlockLike, Function, ParentSlopes, WiringError
from pauca.blocks.estimate import START_VARIANCE
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.hidden_layer_kernel import InputMoments, UnitMoments, layer_pairs, layer_slopes
from pauca.blocks.linear import Linear
from pauca.blocks.matrices import Values, broadcast_to
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.pairs import unpacked
from pauca.blocks.stack import Stack


class HiddenLayer(Function):
    """The features (exp(-h^2), inputs, 1), for h ~ N(weights @ (inputs, 1), exp(-log_precision)).

    It does the job of `Stack(Bump(Gaussian(...)), inputs, 1)` with a tighter bound, because that
    posterior takes h as independent of the inputs. The output has the shape (rows, units + k + 1).

    Parameters
    ----------
    inputs : Gaussian of shape (rows, k)
        It needs a joint posterior, and no clusters.
    weights : Gaussian of shape (units, k + 1)
        The last column is the bias.
    log_precision : block, number or array of shape (units,)
        The log-precision of the noise in h.
    start, start_spread : numbers or arrays of shape (rows, units)
        The first posterior means and variances of `offset`.

    Attributes
    ----------
    offset : Gaussian of shape (rows, units)
        The part of h that the inputs do not explain.
    """

    takes_pairs = True

    def __init__(
        self,
        inputs: Gaussian,
        weights: Gaussian,
        log_precision: BlockLike,
        *,
        start: Values = 0.0,
        start_spread: ArrayLike = START_VARIANCE,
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
        n_rows, k = inputs.shape
        n_units = weights.shape[0]

        self._inputs_and_one = Stack(inputs, 1)
        prior_mean = Linear(self._inputs_and_one, _Deviation(weights))
        self.offset = Gaussian(
            n_units, prior_mean, log_precision, rows=n_rows, start=start, start_spread=start_spread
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
        n_rows, size = self.shape
        rows, weights = _kernel_arguments(*parents)
        out = aligned_zeros((size * (size + 1) // 2, padded(n_rows, ROWS_PER_VECTOR)), clear=False)
        layer_pairs(rows, weights, *_scratch_for(rows), out)
        pairs = out[:, :n_rows].T
        mean = np.ascontiguousarray(pairs[:, -size:])  # the pairs with the last feature, which is 1

        def cov() -> np.ndarray:
            return unpacked(pairs) - mean[:, :, None] * mean[:, None, :]

        return Moments(mean, cov=cov, pairs=pairs)

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        n_rows, size = self.shape
        rows, weights = _kernel_arguments(*parents)
        n_units, n_columns = weights.shape
        by_means = as_kernel_array(broadcast_to(slopes.mean, self.shape))
        by_pairs = as_kernel_array(np.atleast_2d(slopes.pairs).T)

        @cache  # the inputs and the offset get their slopes from one call
        def run_kernel(for_weights: bool) -> tuple[InputMoments, np.ndarray, np.ndarray]:
            by_rows = InputMoments(*(np.empty(each.shape) for each in rows))
            n_curvatures = n_units * (n_units + 1) // 2 if for_weights else 0
            curvatures = np.empty((n_curvatures, padded(n_rows, ROWS_PER_VECTOR)))
            x, units = _scratch_for(rows)
            by_x, _ = _scratch_for(rows)
            *scratch, by_weights = scratch_vectors(
                len(by_pairs), size, n_units**2, n_columns, weights.size
            )
            given = rows, weights, by_means, by_pairs
            layer_slopes(*given, x, units, by_x, tuple(scratch), by_rows, by_weights, curvatures)
            return by_rows, by_weights.sum(axis=1).reshape(weights.shape), curvatures[:, :n_rows]

        def for_inputs() -> Slopes:
            by_rows, _, _ = run_kernel(for_weights=False)
            return Slopes(by_rows.mean, cov=by_rows.cov.reshape(n_rows, n_columns - 1, -1))

        def for_weights() -> Slopes:
            _, gradient, curvatures = run_kernel(for_weights=True)
            inputs = self._inputs_and_one.forward(parents[0], Moments(np.ones(())))
            return Slopes(gradient, curvature=_gauss_newton_matrix(curvatures, inputs, n_units))

        def for_offset() -> Slopes:
            by_rows, _, _ = run_kernel(for_weights=False)
            return Slopes(by_rows.offset, by_rows.offset_var)

        return for_inputs, for_weights, for_offset

    def sample(self, random: np.random.RandomState, *parents: np.ndarray) -> np.ndarray:
        """Return the features for known inputs, without the second moments of `forward`."""
        inputs, weights, offset = parents
        inputs_and_one = self._inputs_and_one.sample(random, inputs, np.ones(()))
        hidden = inputs_and_one @ weights.T + offset
        return np.hstack([np.exp(-(hidden**2)), inputs_and_one])


class _Deviation(Function):
    """This is a variable less its posterior mean."""

    exact = True

    @property
    def joint(self) -> bool:
        return self.parents[0].joint

    def forward(self, *parents: Moments) -> Moments:
        (x,) = parents
        return Moments(np.zeros(self.shape), x.var, x.cov if self.joint else None)

    def backward(self, slopes: Slopes, *parents: Moments) -> ParentSlopes:
        return [slopes._replace(mean=None)]


def _kernel_arguments(
    inputs: Moments, weights: Moments, offset: Moments
) -> tuple[InputMoments, np.ndarray]:
    """Return each row's moments and the mean weights, in the form that the kernels take."""
    n_rows, k = inputs.mean.shape
    cov = broadcast_to(inputs.cov, (n_rows, k, k)).reshape(n_rows, -1)
    fields = inputs.mean, cov, offset.mean, broadcast_to(offset.var, offset.mean.shape)
    return InputMoments(*map(as_kernel_array, fields)), as_kernel_array(weights.mean)


def _scratch_for(rows: InputMoments) -> tuple[InputMoments, UnitMoments]:
    """Return scratch vectors for a kernel to work on these rows."""
    k = rows.mean.shape[1]
    n_units = rows.offset.shape[1]
    input_sizes = (k, k * k, n_units, n_units)
    unit_sizes = (n_units, n_units, n_units, n_units, n_units * k)
    vectors = scratch_vectors(*input_sizes, *unit_sizes)
    return InputMoments(*vectors[: len(input_sizes)]), UnitMoments(*vectors[len(input_sizes) :])


def _gauss_newton_matrix(curvatures: np.ndarray, inputs: Moments, n_units: int) -> np.ndarray:
    """Return the curvature for the flattened weights, from that in h of shape (pairs, rows).

    It is the sum over the rows of the curvature's Kronecker product with the second moments of
    `inputs`, which include the 1.
    """
    n_columns = inputs.mean.shape[-1]
    unit_pairs = unpacked(curvatures @ inputs.pairs).reshape(len(curvatures), -1).T
    products = unpacked(unit_pairs).reshape(n_columns, n_columns, n_units, n_units)
    return products.transpose(2, 0, 3, 1).reshape(n_units * n_columns, -1)
