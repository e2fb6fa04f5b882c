"""Which hidden units to add, and which to drop."""

from typing import cast

import numpy as np

from pauca.blocks import Gaussian
from pauca.blocks.matrices import diagonal
from pauca.factors.network import Network
from pauca.factors.search.growth import residuals

_CANDIDATES = 600  # random units; choosing among them costs the square of this
_LEAST_SHARPNESS = 0.3  # the length of a unit's weights; a broader bump is nearly a line
_MOST_SHARPNESS = 4.0  # for one factor; a narrower bump would cover too few rows
_SHARPNESS_DECAY = 0.75  # a power of the number of factors, as fine detail is dearer in many
_OFFSET_SD = 0.5  # of a bump's peak from the row that it is placed on
_RIDGE = 1e-3  # on features of size about 1; it passes over units that others already span


def promising_units(network: Network, count: int, random: np.random.RandomState) -> np.ndarray:
    """Return the incoming weights, (count, factors + 1), of the units to add.

    Of many random units, those are taken that in turn explain most of the residuals, as in
    orthogonal least squares (Chen, Cowan and Grant, 1991).
    """
    factors = network.variables["factors"].mean
    weights, biases = _random_units(factors, random)

    root_weights = np.sqrt(network.table.weights)[:, None]
    basis = np.linalg.qr(network.model.moments(network.features).mean * root_weights)[0]
    outputs = np.exp(-((factors @ weights.T + biases) ** 2)) * root_weights
    outputs -= basis @ (basis.T @ outputs)
    gram = outputs.T @ outputs
    correlations = outputs.T @ (residuals(network) * root_weights)

    ridge = _RIDGE * (root_weights**2).sum() / 10
    chosen: list[int] = []
    for _ in range(min(count, _CANDIDATES)):
        gains = (correlations**2).sum(axis=1) / (diagonal(gram) + ridge)
        gains[chosen] = -1
        best = int(gains.argmax())
        chosen.append(best)
        slopes = gram[best] / (gram[best, best] + _RIDGE * ridge)
        correlations -= np.outer(slopes, correlations[best])
        gram -= np.outer(slopes, gram[best])
    return np.column_stack([weights, biases])[chosen]


def worthwhile_units(network: Network) -> np.ndarray:
    """Return the numbers of the units to keep. One goes at a time, while that lowers the cost.

    The posterior over prior density of a unit's outgoing weights at zero is the ratio of the
    evidence without it and with it (the Savage-Dickey ratio), with the other weights refitted.
    """
    read_outs = network.read_outs
    means = np.concatenate([each.mean for each in read_outs])
    covariances = np.concatenate(
        [np.broadcast_to(each.moments().cov, each.shape + each.shape[-1:]) for each in read_outs]
    )
    relevance = network.variables["hidden relevance"].mean
    own_costs = _own_costs(network)

    kept = np.arange(network.n_hidden)
    for _ in range(1 + network.n_hidden // 2):  # the rest may gain worth when refitted
        variances = np.maximum(diagonal(covariances)[:, kept], 1e-300)
        log_ratios = means[:, kept] ** 2 / variances + np.log(variances) + relevance[kept]
        worth = log_ratios.sum(axis=0) / 2 - own_costs[kept]
        if worth.min() > 0:
            break
        unit = kept[worth.argmin()]
        kept = np.delete(kept, worth.argmin())

        # Condition the other outgoing weights on this unit's being zero.
        slopes = covariances[:, unit] / covariances[:, unit, [unit]]
        means = means - slopes * means[:, [unit]]
        covariances = covariances - slopes[:, :, None] * covariances[:, [unit]]
    return kept


def _random_units(
    factors: np.ndarray, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and biases of bumps in random directions, each near a random row."""
    n_rows, n_factors = factors.shape
    directions = random.standard_normal((_CANDIDATES, n_factors))
    sharpest = max(_MOST_SHARPNESS / n_factors**_SHARPNESS_DECAY, 1.0)
    lengths = np.exp(random.uniform(np.log(_LEAST_SHARPNESS), np.log(sharpest), (_CANDIDATES, 1)))
    weights = directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True)
    centres = factors[random.randint(n_rows, size=_CANDIDATES)]
    return weights, _OFFSET_SD * random.standard_normal(_CANDIDATES) - (weights * centres).sum(
        axis=1
    )


def _own_costs(network: Network) -> np.ndarray:
    """Return what each unit's own variables add to the cost."""
    costs = np.zeros(network.n_hidden)
    for variable in network.named("hidden", "hidden noise", "hidden relevance", "layer"):
        parents = map(network.model.moments, variable.parents)
        if variable is network.variables["layer"]:
            costs += variable.cost(*parents)
        else:
            each = cast(Gaussian, variable).unit_costs(*parents)
            costs += network.table.weights @ each if variable.per_row else each
    return costs
