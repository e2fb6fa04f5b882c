"""Rotate, scale and shift factors while their weights make up for it (Luttinen and Ilin, 2010).

This is parameter expansion. The likelihood does not change if the factors s become R (s - shift)
and the weights undo that, so R and the shift can be chosen to minimise the priors' cost alone.
"""

from collections.abc import Sequence

import numpy as np

from pauca.blocks.fitting import MeanTransform
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.graph import Graph
from pauca.blocks.matrices import Values, diagonal, matvec
from pauca.blocks.term import Variable

_MIN_ROW_WEIGHT = 1e-12  # keeps the scatter matrix of an empty cluster invertible
_MIN_EIGENVALUE = 1e-300  # keeps the scale of a factor with no weights above zero


class Rotation:
    """A move that leaves every output as it was, and finds the lowest cost in the priors.

    Ordinary updates make this change very slowly when the noise is low. Pass it to `Model` among
    the `moves`.

    Parameters
    ----------
    factors : Gaussian of shape (rows, k)
        With a joint posterior, and the prior N(0, 1).
    weights : sequence of Gaussian, each of shape (outputs, k + 1 or more)
        Every matrix that the factors feed. Each has a joint or point posterior and a prior of
        mean zero that is alike for all outputs, and its last columns multiply `Stack(factors, 1)`.

    References
    ----------
    Luttinen and Ilin (2010), "Transformations in variational Bayesian factor analysis to speed up
    learning".
    """

    def __init__(self, factors: Gaussian, weights: Sequence[Gaussian]) -> None:
        self._factors = factors
        self._weights = list(weights)
        self.variables: Sequence[Variable] = [factors, *weights]

    def second_moment_sums(self, model: Graph) -> np.ndarray:
        """Return the second moments of (factors, 1) summed over rows, as (..., k + 1, k + 1)."""
        *leading, k = self._factors.shape
        posterior = self._factors.posterior
        weights = model.weights_of(self._factors)
        row_weights = np.ones(leading) * (1.0 if weights is None else weights) + _MIN_ROW_WEIGHT

        mean = np.concatenate([posterior.mean, np.ones((*leading, 1))], axis=-1)
        sums = (mean * row_weights[..., None]).mT @ mean

        covs = posterior.variance.reshape(*posterior.variance.shape[:-2], -1)
        if covs.shape[-2] == 1:  # the rows share one covariance
            row_weights = row_weights.sum(-1, keepdims=True)
        sums[..., :k, :k] += (row_weights[..., None, :] @ covs).reshape(*sums.shape[:-2], k, k)
        return sums

    def apply(self, model: Graph, other_sums: Values = 0.0) -> dict[Variable, MeanTransform]:
        """Make the best change, and return what it did to each variable's mean.

        `other_sums` is what rows that are not in the model add to `second_moment_sums`.
        """
        k = self._factors.shape[-1]
        factor_columns = slice(-k - 1, -1)
        factor_sums = self.second_moment_sums(model) + other_sums
        n_rows = factor_sums[..., k, k]

        # These are the weights' second moments for (factors, 1), summed over the outputs.
        moments = (model.moments(each).second[..., -k - 1 :, -k - 1 :] for each in self._weights)
        weight_sums = np.asarray(sum(each.sum(-3) for each in moments))
        n_outputs = sum(each.shape[-2] for each in self._weights if each.kind != "point")
        first = self._weights[0]
        prior_precisions = (model.moments(first.parents[1]).exp * np.ones(first.shape))[..., 0, :]

        shift = _best_shift(factor_sums, weight_sums, bias_precision=prior_precisions[..., -1:])
        identity = np.eye(k) * np.ones_like(shift[..., None])
        centring = np.concatenate([identity, -shift[..., None]], -1)
        rotation = _best_rotation(
            scatter=centring @ factor_sums @ centring.mT,
            weight_sums=weight_sums[..., :k, :k],
            prior_precisions=prior_precisions[..., factor_columns],
            excess_rows=n_rows - n_outputs,
            has_prior=n_outputs > 0,
        )

        transforms: dict[Variable, MeanTransform] = {}
        transforms[self._factors] = _transform(model, self._factors, rotation, shift)
        inverse = np.linalg.inv(rotation).mT
        for weights in self._weights:
            compensation = np.eye(weights.shape[-1]) * np.ones((*weights.shape[:-2], 1, 1))
            compensation[..., factor_columns, factor_columns] = inverse
            compensation[..., -1, factor_columns] = shift
            transforms[weights] = _transform(model, weights, compensation, np.zeros(1))
        return transforms


def _best_shift(
    factor_sums: np.ndarray, weight_sums: np.ndarray, bias_precision: np.ndarray
) -> np.ndarray:
    """Return the shift, of shape (..., k), that best trades the factors' prior against the bias's.

    With a flat prior on the bias, it is the factors' mean.
    """
    k = factor_sums.shape[-1] - 1
    n_rows = factor_sums[..., k, k]
    hessian = n_rows[..., None, None] * np.eye(k)
    hessian = hessian + bias_precision[..., None] * weight_sums[..., :k, :k]
    descent = factor_sums[..., k, :k] - bias_precision * weight_sums[..., :k, k]
    return matvec(np.linalg.inv(hessian), descent)


def _best_rotation(
    scatter: np.ndarray,
    weight_sums: np.ndarray,
    prior_precisions: np.ndarray,
    excess_rows: np.ndarray,
    has_prior: bool,
) -> np.ndarray:
    """Return the (..., k, k) map that makes the factors uncorrelated and the weights orthogonal.

    The largest weights go under the weakest prior. `excess_rows`, the rows less the outputs,
    multiplies the log-determinant that the map adds to the posterior's entropy.
    """
    variances, axes = np.linalg.eigh(scatter)
    square_root = (axes * variances[..., None, :] ** 0.5) @ axes.mT
    whitening = (axes * variances[..., None, :] ** -0.5) @ axes.mT
    excess_rows = excess_rows[..., None]
    if not has_prior:
        return np.sqrt(excess_rows)[..., None] * whitening

    eigenvalues, axes = np.linalg.eigh(square_root @ weight_sums @ square_root)
    ranks = np.argsort(np.argsort(-prior_precisions, -1), -1)
    eigenvalues = np.take_along_axis(eigenvalues, ranks, -1)
    axes = np.take_along_axis(axes, ranks[..., None, :], -1)

    # Each squared scale c solves c^2 - excess_rows c = precision eigenvalue. Of the two forms of
    # that root, the one is taken in which nothing cancels.
    product = 4 * prior_precisions * np.maximum(eigenvalues, _MIN_EIGENVALUE)
    larger = np.abs(excess_rows) + np.sqrt(excess_rows**2 + product)
    scales = np.sqrt(np.where(excess_rows > 0, larger, product / larger) / 2)

    rotation = scales[..., None] * axes.mT @ whitening
    return rotation * np.where(diagonal(rotation) < 0, -1, 1)[..., None]  # factors keep their signs


def _transform(
    model: Graph, variable: Gaussian, matrix: np.ndarray, shift: np.ndarray
) -> MeanTransform:
    """Replace a variable by `matrix @ (variable - shift)`, and return that map for its mean."""

    def transform(mean: np.ndarray) -> np.ndarray:
        return (mean - shift[..., None, :]) @ matrix.mT

    old = variable.posterior
    if variable.joint:
        new = variable.posterior_from(transform(old.mean), _sandwich(matrix, old.variance))
    else:
        new = old._replace(mean=transform(old.mean))
    model.assign(variable, new)
    return transform


def _sandwich(matrix: np.ndarray, symmetric: np.ndarray) -> np.ndarray:
    """Return `matrix @ each @ matrix.T`, by two large products instead of many small ones."""
    for _ in range(2):
        product = symmetric.reshape(*symmetric.shape[:-3], -1, symmetric.shape[-1]) @ matrix.mT
        symmetric = product.reshape(*product.shape[:-2], *symmetric.shape[-3:]).mT
    return symmetric
