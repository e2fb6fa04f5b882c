"""Fit the linear model, and let the cost choose its number of factors."""

import numpy as np

from pauca.factors.network import Network, shared_part
from pauca.factors.search.growth import (
    factor_strengths,
    from_scores,
    keeping_factors,
    settled,
    with_factors,
)
from pauca.factors.search.sizes import with_fewest_factors
from pauca.factors.search.starts import in_units_of_noise, principal_scores
from pauca.factors.table import Table

MOST_FACTORS = 100
_ROUGH_TOL, _ROUGH_SWEEPS = 1e-4, 200
_SAMPLE_ROWS = 1500
_DEAD = 1e-3


def most_factors(table: Table) -> int:
    """Fewer than the table has free outputs, or rows."""
    n_outputs = sum(group.size - (group.kind == "categorical") for group in table.groups)
    return max(1, min(n_outputs - 1, len(table.values) - 1, MOST_FACTORS))


def fit_linear(table: Table, n_factors: int | None, posterior: str = "structured") -> Network:
    """A network near its optimum if the size was searched for, and otherwise only started."""
    best = _from_a_sample(table, n_factors, posterior) or from_axes(table, n_factors, posterior)
    if n_factors:
        return best
    best, most = _without_dead(roughly_fitted(best)), most_factors(table)
    count = 1
    while count and best.n_factors < most:
        trial = settled(table, with_factors(best, min(count, most - best.n_factors)), posterior)
        trial = _without_dead(roughly_fitted(trial))
        if trial.n_factors > best.n_factors and trial.model.cost() < best.model.cost():
            best, count = trial, 2 * count
        else:
            count //= 4
    return with_fewest_factors(best, lambda smaller, _: roughly_fitted(smaller))


def from_axes(table: Table, n_factors: int | None, posterior: str) -> Network:
    """A start, by default with a factor for each principal axis that stands out from noise."""
    values = in_units_of_noise(table.centred(), table.weights)
    scores, variances = principal_scores(values, table.weights, n_factors or most_factors(table))
    noise_edge = (1 + np.sqrt(values.shape[1] / table.weights.sum())) ** 2  # Marchenko and Pastur
    size = n_factors or 1 + np.count_nonzero(variances > noise_edge)
    return settled(table, from_scores(scores[:, :size]), posterior)


def _from_a_sample(table: Table, n_factors: int | None, posterior: str) -> Network | None:
    """For a long table, if a sample of it leaves no doubt about any factor or noise level."""
    every = len(table.values) // _SAMPLE_ROWS
    if every < 4 or posterior != "structured":
        return None
    sample = fit_linear(table.rows(slice(None, None, every)), n_factors)
    sample.model.fit(_ROUGH_SWEEPS, 10 * _ROUGH_TOL)
    noise = sample.noise()
    if factor_strengths(sample).min() < 0.5 or noise[noise > 0].min() < 1e-3:
        return None
    network = Network(
        table, shared_part(sample.state()) | from_scores(np.zeros(sample.n_factors)), posterior
    )
    network.model.sweep()
    return network


def roughly_fitted(network: Network) -> Network:
    """To well within the few nats on which a choice of size can turn."""
    network.model.fit(_ROUGH_SWEEPS, min(_ROUGH_TOL, 0.03 / network.table.weights.sum()))
    return network


def _without_dead(network: Network) -> Network:
    strengths = factor_strengths(network)
    alive = np.flatnonzero((strengths > _DEAD) | (strengths == strengths.max()))
    if len(alive) == network.n_factors:
        return network
    return roughly_fitted(
        settled(network.table, keeping_factors(network, alive), network.posterior)
    )
