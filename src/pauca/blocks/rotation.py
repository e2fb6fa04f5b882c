"""Turn, scale and shift factors while their weights make up for it (Luttinen and Ilin, 2010)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pauca.blocks.block import Variable
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.matrices import diagonal, times
from pauca.blocks.model import Model

Change = Callable[[np.ndarray], np.ndarray]


class Rotation:
    """A move that leaves every output as it was, and finds the lowest cost in the priors.

    Ordinary updates make this change very slowly when the noise is low.

    Parameters
    ----------
    factors : Gaussian
        With a joint posterior, and the prior N(0, 1).
    weights : sequence of Gaussian
        Every matrix that the factors feed. Each has a joint or point posterior and a prior of
        mean zero that is alike for all outputs, and its last columns multiply `Stack(factors, 1)`.
    """

    def __init__(self, factors: Gaussian, weights: Sequence[Gaussian]) -> None:
        self._factors, self._weights = factors, list(weights)
        self.variables: Sequence[Variable] = [factors, *weights]

    def sums(self, model: Model) -> np.ndarray:
        """The second moments of (factors, 1), added over the rows."""
        factors, k = self._factors, self._factors.shape[-1]
        own = model.weights_of(factors)
        counts = np.ones(factors.shape[:-1]) * (1.0 if own is None else own) + 1e-12
        mean = np.concatenate([factors.posterior.mean, np.ones((*counts.shape, 1))], axis=-1)
        sums = (mean * counts[..., None]).mT @ mean
        covs = factors.posterior.spread.reshape(*factors.posterior.spread.shape[:-2], -1)
        counts = counts if covs.shape[-2] > 1 else counts.sum(-1, keepdims=True)
        sums[..., :k, :k] += (counts[..., None, :] @ covs).reshape(*sums.shape[:-2], k, k)
        return sums

    def apply(self, model: Model, beyond: Any = 0.0) -> dict[Variable, Change]:
        """`beyond` is what rows that are not in the model add to `sums`."""
        factors, k, sums = self._factors, self._factors.shape[-1], self.sums(model) + beyond
        n_rows, total = sums[..., k, k], sums[..., k, :k]

        # The weights' second moments for (factors, 1), summed over outputs, and their prior.
        n_outputs = sum(each.shape[-2] for each in self._weights if each.kind != "point")
        second = sum(
            model.moments(each).second[..., -k - 1 :, -k - 1 :].sum(-3) for each in self._weights
        )
        prior = model.moments(self._weights[0].parents[1]).exp * np.ones(self._weights[0].shape)
        second, prior, bias_prior = (
            np.asarray(second),
            prior[..., 0, -k - 1 : -1],
            prior[..., 0, -1:],
        )

        stiffness = (
            n_rows[..., None, None] * np.eye(k) + bias_prior[..., None] * second[..., :k, :k]
        )
        shift = times(np.linalg.inv(stiffness), total - bias_prior * second[..., :k, k])
        centring = np.concatenate(
            [np.eye(k) * np.ones_like(shift[..., None]), -shift[..., None]], -1
        )
        scatter = centring @ sums @ centring.mT
        turn = _best_turn(scatter, second[..., :k, :k], prior, n_rows - n_outputs, n_outputs > 0)

        changes: dict[Variable, Change] = {factors: _transform(model, factors, turn, shift)}
        back = np.linalg.inv(turn).mT
        for weights in self._weights:
            undo = np.eye(weights.shape[-1]) * np.ones((*weights.shape[:-2], 1, 1))
            undo[..., -k - 1 : -1, -k - 1 : -1] = back
            undo[..., -1, -k - 1 : -1] = shift
            changes[weights] = _transform(model, weights, undo, np.zeros(1))
        return changes


def _best_turn(
    scatter: np.ndarray, second: np.ndarray, prior: np.ndarray, surplus: np.ndarray, has_prior: bool
) -> np.ndarray:
    """Whiten the factors and make the weights orthogonal, the largest under the weakest prior."""
    spreads, axes = np.linalg.eigh(scatter)
    root, whitening = ((axes * spreads[..., None, :] ** power) @ axes.mT for power in (0.5, -0.5))
    surplus = surplus[..., None]
    if not has_prior:
        return np.sqrt(surplus)[..., None] * whitening
    sizes, axes = np.linalg.eigh(root @ second @ root)
    place = np.argsort(np.argsort(-prior, -1), -1)
    sizes, axes = (
        np.take_along_axis(sizes, place, -1),
        np.take_along_axis(axes, place[..., None, :], -1),
    )
    product = 4 * prior * np.maximum(sizes, 1e-300)
    larger = np.abs(surplus) + np.sqrt(surplus**2 + product)
    scales = np.sqrt(np.where(surplus > 0, larger, product / larger) / 2)
    turn = scales[..., None] * axes.mT @ whitening
    return turn * np.where(diagonal(turn) < 0, -1, 1)[..., None]


def _transform(model: Model, variable: Gaussian, matrix: np.ndarray, shift: np.ndarray) -> Change:
    """Replace a variable by `matrix @ (variable - shift)`."""

    def change(mean: np.ndarray) -> np.ndarray:
        return (mean - shift[..., None, :]) @ matrix.mT

    old = variable.posterior
    if variable.joint:
        model.assign(variable, variable.belief(change(old.mean), _sandwich(matrix, old.spread)))
    else:
        model.assign(variable, old._replace(mean=change(old.mean)))
    return change


def _sandwich(matrix: np.ndarray, symmetric: np.ndarray) -> np.ndarray:
    """`matrix @ each @ matrix.T`, as two large products instead of many small ones."""
    for _ in range(2):
        product = symmetric.reshape(*symmetric.shape[:-3], -1, symmetric.shape[-1]) @ matrix.mT
        symmetric = product.reshape(*product.shape[:-2], *symmetric.shape[-3:]).mT
    return symmetric
