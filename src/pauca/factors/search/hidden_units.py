"""Which hidden units to add, and which to drop."""

from typing import cast

import numpy as np

from pauca.blocks import Gaussian
from pauca.blocks.matrices import diagonal
from pauca.factors.network import Network
from pauca.factors.search.growth import residuals

_CANDIDATES = 600
_RIDGE = 1e-3  # on features of size about 1; it passes over units that others already span


def promising_units(network: Network, count: int, random: np.random.RandomState) -> np.ndarray:
    """Of many random units, those that in turn explain most of what is still unexplained."""
    factors, roots = network.variables["factors"].mean, np.sqrt(network.table.weights)[:, None]
    directions = random.standard_normal((_CANDIDATES, network.n_factors))
    widest = 4.0 / network.n_factors**0.75  # finer detail can be afforded in fewer dimensions
    lengths = np.exp(random.uniform(np.log(0.3), np.log(max(widest, 1.0)), (_CANDIDATES, 1)))
    weights = directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True)
    centres = factors[random.randint(len(factors), size=_CANDIDATES)]
    biases = 0.5 * random.standard_normal(_CANDIDATES) - (weights * centres).sum(axis=1)

    basis = np.linalg.qr(network.model.moments(network.features).mean * roots)[0]
    outputs = np.exp(-((factors @ weights.T + biases) ** 2)) * roots
    outputs -= basis @ (basis.T @ outputs)
    overlaps, fits = outputs.T @ outputs, outputs.T @ (residuals(network) * roots)
    ridge, chosen = _RIDGE * (roots**2).sum() / 10, list[int]()
    for _ in range(min(count, _CANDIDATES)):
        gains = (fits**2).sum(axis=1) / (diagonal(overlaps) + ridge)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        shares = overlaps[best] / (overlaps[best, best] + 1e-3 * ridge)
        fits -= np.outer(shares, fits[best])
        overlaps -= np.outer(shares, overlaps[best])
    return np.column_stack([weights, biases])[chosen]


def worthwhile_units(network: Network) -> np.ndarray:
    """The units to keep: one goes, at a time, while the cost would be lower without it.

    The posterior over prior density of a unit's outgoing weights at zero is the ratio of the
    evidence without it and with it, with the other outgoing weights refitted.
    """
    means = np.concatenate([each.mean for each in network.read_outs])
    covs = np.concatenate(
        [
            np.broadcast_to(each.moments().cov, each.shape + each.shape[-1:])
            for each in network.read_outs
        ]
    )
    relevance, own = network.variables["hidden relevance"].mean, _own_costs(network)
    kept = np.arange(network.n_hidden)
    for _ in range(1 + network.n_hidden // 2):  # the rest may gain worth when refitted
        variances = np.maximum(diagonal(covs)[:, kept], 1e-300)
        evidence = (means[:, kept] ** 2 / variances + np.log(variances) + relevance[kept]).sum(
            0
        ) / 2
        worth = evidence - own[kept]
        if worth.min() > 0:
            break
        unit, kept = kept[worth.argmin()], np.delete(kept, worth.argmin())
        shares = covs[:, unit] / covs[:, unit, [unit]]
        means = means - shares * means[:, [unit]]
        covs = covs - shares[:, :, None] * covs[:, [unit]]
    return kept


def _own_costs(network: Network) -> np.ndarray:
    """What each unit's own variables add to the cost."""
    costs = np.zeros(network.n_hidden)
    for variable in network.named("hidden", "hidden noise", "hidden relevance", "layer"):
        parents = map(network.model.moments, variable.parents)
        if variable is network.variables["layer"]:
            costs += variable.cost(*parents)
        else:
            each = cast(Gaussian, variable).unit_costs(*parents)
            costs += network.table.weights @ each if variable.per_row else each
    return costs
