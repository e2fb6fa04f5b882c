"""Fit the linear model, and let the cost choose its number of factors."""

import numpy as np

from pauca.factors.network import Approximation, Network, shared_part
from pauca.factors.search.growth import (
    factor_reliabilities,
    from_scores,
    keeping_factors,
    warm_start,
    with_factors,
)
from pauca.factors.search.sizes import with_fewest_factors
from pauca.factors.search.starts import in_units_of_noise, principal_scores
from pauca.tables.encoded import EncodedTable
from pauca.tables.types import Likelihood

MOST_FACTORS = 100  # each row's second moments grow with the square of this

# A rough fit comes to well within the few nats on which a choice of size can depend.
_ROUGH_SWEEPS = 200
_ROUGH_TOL = 1e-4  # nats a row, for a sweep
_ROUGH_NATS = 0.03  # the same for all rows, which is what counts in a long table
_SWITCHED_OFF = 1e-3  # the reliability below which ARD has removed a factor

_SAMPLE_ROWS = 1500  # of a long table, on which clear factors are found far sooner
_LEAST_SAMPLES = 4  # in a table shorter than so many samples, one would save little
_CLEAR_RELIABILITY = 0.5  # a weaker factor hints at others that only all the rows would show
_CLEAR_NOISE = 1e-3  # a noise variance so near 0 is reached better from the usual start


def most_factors(table: EncodedTable) -> int:
    """Return the most factors that a table allows: fewer than it has free outputs, or rows."""
    n_free = sum(group.size - (group.likelihood is Likelihood.SOFTMAX) for group in table.groups)
    return max(1, min(n_free - 1, len(table.values) - 1, MOST_FACTORS))


def fit_linear(
    table: EncodedTable, n_factors: int | None, approximation: Approximation = "structured"
) -> Network:
    """Return a network near its optimum if its size was searched for, and else only started."""
    best = _from_a_sample(table, n_factors, approximation)
    best = best or from_principal_axes(table, n_factors, approximation)
    if n_factors:
        return best

    best = _without_unused(roughly_fitted(best))
    most = most_factors(table)
    step = 1  # it doubles while factors pay, and is quartered when they do not
    while step and best.n_factors < most:
        larger = with_factors(best, min(step, most - best.n_factors))
        trial = _without_unused(roughly_fitted(warm_start(table, larger, approximation)))
        if trial.n_factors > best.n_factors and trial.model.cost() < best.model.cost():
            best = trial
            step *= 2
        else:
            step //= 4
    return with_fewest_factors(best, lambda smaller, _: roughly_fitted(smaller))


def from_principal_axes(
    table: EncodedTable, n_factors: int | None, approximation: Approximation
) -> Network:
    """Return a start, by default with a factor for each principal axis that stands out from noise.

    Noise alone gives eigenvalues up to the edge of the Marchenko-Pastur distribution.
    """
    values = in_units_of_noise(table.z_scores(), table.weights)
    scores, variances = principal_scores(values, table.weights, n_factors or most_factors(table))
    noise_edge = (1 + np.sqrt(values.shape[1] / table.weights.sum())) ** 2
    size = n_factors or 1 + np.count_nonzero(variances > noise_edge)
    return warm_start(table, from_scores(scores[:, :size]), approximation)


def roughly_fitted(network: Network) -> Network:
    """Fit the network well enough to compare its cost with another size's, and return it."""
    network.model.fit(_ROUGH_SWEEPS, min(_ROUGH_TOL, _ROUGH_NATS / network.table.weights.sum()))
    return network


def _from_a_sample(
    table: EncodedTable, n_factors: int | None, approximation: Approximation
) -> Network | None:
    """Return a start for a long table, if a sample leaves no doubt about factors or noise."""
    step = len(table.values) // _SAMPLE_ROWS
    if step < _LEAST_SAMPLES or approximation != "structured":
        return None
    sample = fit_linear(table.rows(slice(None, None, step)), n_factors)
    sample.model.fit(_ROUGH_SWEEPS, 10 * _ROUGH_TOL)
    noise = sample.noise_variances()
    if (
        factor_reliabilities(sample).min() < _CLEAR_RELIABILITY
        or noise[noise > 0].min() < _CLEAR_NOISE
    ):
        return None

    start = shared_part(sample.posteriors()) | from_scores(np.zeros(sample.n_factors))
    network = Network(table, start, approximation)
    network.model.sweep()
    return network


def _without_unused(network: Network) -> Network:
    reliabilities = factor_reliabilities(network)
    used = np.flatnonzero((reliabilities > _SWITCHED_OFF) | (reliabilities == reliabilities.max()))
    if len(used) == network.n_factors:
        return network
    start = keeping_factors(network, used)
    return roughly_fitted(warm_start(network.table, start, network.approximation))
