"""Condition a mixture on each row's observed cells, with a different cluster in each lane.

With precision P and residuals r, the sweep operator on [[P_mm, P_mo r], [., r' P_oo r]] gives the
gaps' mean and covariance and the observed cells' density. So a row costs
(coordinates^2 + gaps^3) / 2.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.dense import aligned_zeros, padded
from pauca._kernels.elementary import exp_neg, logarithm
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import load, reduce_max, reduce_sum, store, zeros
from pauca._kernels.sweep import SWEEP_LANES, sweep
from pauca.imputation.coordinates import ColumnLayout, Coordinates

_NEGLIGIBLE = 3e-3  # a cluster's responsibility; the likeliest of 256 is above it
_GAUSS_HERMITE = ((-(3**0.5), 1 / 6), (0.0, 2 / 3), (3**0.5, 1 / 6))  # nodes and weights

_ClusterPrior = tuple[np.ndarray, np.ndarray]
"""A cluster's variance in each coordinate, and its log-probability of each level."""


class MixtureLanes(NamedTuple):
    """Student-t clusters, in bundles as wide as a vector."""

    means: np.ndarray
    """Of shape (bundles, coordinates, lanes)."""
    precisions: np.ndarray
    """Of shape (bundles, coordinates, coordinates, lanes)."""
    variances: np.ndarray
    """Of shape (clusters, coordinates)."""
    log_normalisers: np.ndarray
    """Each cluster's log size less half its log-determinant, or -inf for a lane not in use."""
    level_log_probabilities: np.ndarray
    """Of shape (levels, clusters)."""
    degrees_of_freedom: float


class Workspace(NamedTuple):
    """Room to work on one row. The last four arrays hold one cluster at a time."""

    observed: np.ndarray
    gaps: np.ndarray
    residuals: np.ndarray
    spare: np.ndarray
    swept: np.ndarray
    responsibilities: np.ndarray
    centre: np.ndarray
    mean: np.ndarray
    var: np.ndarray
    levels: np.ndarray


def workspace(rows: Coordinates, n_bundles: int, n_levels: int) -> Workspace:
    """Return room enough for any of the rows."""
    size = rows.values.shape[1]
    most_swept = 1 + (np.isnan(rows.values).sum(axis=1).max(initial=0) if n_bundles else 0)
    parts = [
        *np.empty((2, size), int),
        *aligned_zeros((2, size + 1, SWEEP_LANES)),
        aligned_zeros((n_bundles, most_swept, most_swept, SWEEP_LANES)),
        np.empty(n_bundles * SWEEP_LANES),
        *aligned_zeros((3, padded(size + 1, SWEEP_LANES))),
        np.empty(n_levels),
    ]
    return Workspace(*parts)


@kernel
def e_step(
    rows: Coordinates,
    weights: np.ndarray,
    model: MixtureLanes,
    work: Workspace,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add up each cluster's count of each level, and the lower half of its (x, 1)(x, 1)'."""
    size = rows.values.shape[1]
    for n in range(len(weights)):
        n_gaps = _condition(rows, n, model, work)
        for i in range(size):
            work.mean[i] = rows.values[n, i]
        work.mean[size] = 1.0
        for cluster in range(len(work.responsibilities)):
            if work.responsibilities[cluster] < _NEGLIGIBLE:
                continue
            _cluster_moments(model, cluster, size - n_gaps, n_gaps, work)
            share, own = weights[n] * work.responsibilities[cluster], sums[cluster]
            for i in range(size + 1):
                scaled = share * work.mean[i]
                for j in range(0, i + 1, SWEEP_LANES):
                    store(
                        own,
                        (i, j),
                        load(own, (i, j), SWEEP_LANES) + scaled * load(work.mean, j, SWEEP_LANES),
                    )
            bundle, lane = divmod(cluster, SWEEP_LANES)
            for a in range(n_gaps):
                for b in range(a + 1):
                    own[work.gaps[a], work.gaps[b]] -= share * work.swept[bundle, a, b, lane]
            for level in rows.levels[n]:
                if level >= 0:
                    counts[cluster, level] += share


@kernel
def fill(rows: Coordinates, model: MixtureLanes, work: Workspace, out: np.ndarray) -> None:
    """Write the rows to `out`, with the first cluster's conditional means in their gaps."""
    size = rows.values.shape[1]
    for n in range(len(out)):
        n_gaps = _condition(rows, n, model, work)
        work.mean[:size] = rows.values[n]
        _cluster_moments(model, 0, size - n_gaps, n_gaps, work)
        out[n] = work.mean[:size]


@kernel
def predict(
    rows: Coordinates, model: MixtureLanes, layout: ColumnLayout, work: Workspace, out: np.ndarray
) -> None:
    """Add each gap's moments or level probabilities, averaged over the clusters, to its slots."""
    size = rows.values.shape[1]
    for n in range(len(out)):
        n_gaps = _condition(rows, n, model, work)
        kept = 0.0
        for responsibility in work.responsibilities:
            kept += responsibility * (responsibility > _NEGLIGIBLE)
        for cluster in range(len(work.responsibilities)):
            if work.responsibilities[cluster] > _NEGLIGIBLE:
                _cluster_moments(model, cluster, size - n_gaps, n_gaps, work)
                prior = model.variances[cluster], model.level_log_probabilities[:, cluster]
                share = work.responsibilities[cluster] / kept
                _add_predictions(rows.values[n], layout, work, prior, share, out[n])


@kernel
def draw(
    rows: Coordinates,
    model: MixtureLanes,
    layout: ColumnLayout,
    work: Workspace,
    variates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Choose a cluster, and then draw each column given those before it.

    `variates` holds a uniform and a normal number for each column, and for the cluster.
    """
    size = rows.values.shape[1]
    cov = np.empty((size, size))
    drawn = np.empty(size)
    for n in range(len(out)):
        n_gaps = _condition(rows, n, model, work)
        cluster = _categorical(
            work.responsibilities, len(work.responsibilities), variates[n, -1, 0]
        )
        scale = _cluster_moments(model, cluster, size - n_gaps, n_gaps, work)
        bundle, lane = divmod(cluster, SWEEP_LANES)
        for a in range(n_gaps):
            for b in range(a + 1):
                cov[a, b] = -scale * work.swept[bundle, a, b, lane]

        prior = model.variances[cluster], model.level_log_probabilities[:, cluster]
        done = 0
        for column in range(out.shape[1]):
            first, end = layout.first_coordinate[column], layout.first_coordinate[column + 1]
            if not np.isnan(rows.values[n, first]):
                continue
            out[n, column] = _draw_column(layout, column, work, prior, variates[n, column], drawn)
            for coordinate in range(first, end):
                least_variance = 1e-9 * model.variances[cluster, coordinate]
                for a in range(done + 1, n_gaps):
                    slope = cov[a, done] / max(cov[done, done], least_variance)
                    work.mean[work.gaps[a]] += slope * (drawn[coordinate] - work.mean[coordinate])
                    for b in range(done + 1, a + 1):
                        cov[a, b] -= slope * cov[b, done]
                    work.var[work.gaps[a]] = max(cov[a, a], 1e-12)
                done += 1


@kernel
def read_off(
    values: np.ndarray,
    moments: np.ndarray,
    level_log_probabilities: np.ndarray,
    layout: ColumnLayout,
    work: Workspace,
    variates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Do as `predict`, or given `variates` as `draw`, from independent means and variances."""
    size = values.shape[1]
    prior = np.ones(size), level_log_probabilities
    drawn = np.empty(size)
    work.centre[:] = 0.0
    for n in range(len(out)):
        work.mean[:size], work.var[:size] = moments[n, 0], moments[n, 1]
        if not len(variates):
            _add_predictions(values[n], layout, work, prior, 1.0, out[n])
        for column in range(out.shape[1] if len(variates) else 0):
            if np.isnan(values[n, layout.first_coordinate[column]]):
                out[n, column] = _draw_column(
                    layout, column, work, prior, variates[n, column], drawn
                )


@routine
def _condition(rows: Coordinates, n: int, model: MixtureLanes, work: Workspace) -> int:
    """Sweep every cluster, find their probabilities, and return the number of gaps."""
    x = rows.values[n]
    observed, gaps = work.observed, work.gaps
    residuals = work.residuals
    responsibilities = work.responsibilities
    n_observed = n_gaps = 0
    for i in range(len(x)):
        observed[n_observed], gaps[n_gaps] = i, i
        n_observed += x[i] == x[i]
        n_gaps += x[i] != x[i]

    top = -np.inf
    for bundle in range(len(model.means)):
        precision = model.precisions[bundle]
        swept = work.swept[bundle]
        distance = zeros(residuals, SWEEP_LANES)
        for a in range(n_observed):
            i = observed[a]
            residual = x[i] - load(model.means, (bundle, i, 0), SWEEP_LANES)
            store(residuals, (a, 0), residual)
            product = (
                2.0 * _precision_product(precision, i, work, a)
                + load(precision, (i, i, 0), SWEEP_LANES) * residual
            )
            distance += product * residual
        store(swept, (n_gaps, n_gaps, 0), distance)
        for a in range(n_gaps):
            store(swept, (n_gaps, a, 0), _precision_product(precision, gaps[a], work, n_observed))
            for b in range(a + 1):
                store(swept, (a, b, 0), load(precision, (gaps[a], gaps[b], 0), SWEEP_LANES))
        log_det = sweep(swept, n_gaps + 1, n_gaps, work.spare)

        first = bundle * SWEEP_LANES
        freedom = model.degrees_of_freedom
        distance = max(load(swept, (n_gaps, n_gaps, 0), SWEEP_LANES), 0.0)
        log_tail = (freedom + n_observed) * logarithm(1 + distance / freedom)
        log_joint = load(model.log_normalisers, first, SWEEP_LANES) - 0.5 * (log_det + log_tail)
        for level in rows.levels[n]:
            if level >= 0:
                log_joint += load(model.level_log_probabilities, (level, first), SWEEP_LANES)
        store(responsibilities, first, log_joint)
        top = max(top, reduce_max(log_joint))

    sums = zeros(responsibilities, SWEEP_LANES)
    for first in range(0, len(responsibilities), SWEEP_LANES):
        store(responsibilities, first, exp_neg(top - load(responsibilities, first, SWEEP_LANES)))
        sums += load(responsibilities, first, SWEEP_LANES)
    for first in range(0, len(responsibilities), SWEEP_LANES):
        store(
            responsibilities,
            first,
            load(responsibilities, first, SWEEP_LANES) * (1 / reduce_sum(sums)),
        )
    return n_gaps


@routine
def _precision_product(precision: np.ndarray, i: int, work: Workspace, count: int) -> Any:
    """Return row i of the precision times the first residuals, in two sums that overlap in time."""
    even = odd = zeros(precision, SWEEP_LANES)
    for a in range(1, count, 2):
        even += load(precision, (i, work.observed[a - 1], 0), SWEEP_LANES) * load(
            work.residuals, (a - 1, 0), SWEEP_LANES
        )
        odd += load(precision, (i, work.observed[a], 0), SWEEP_LANES) * load(
            work.residuals, (a, 0), SWEEP_LANES
        )
    if count % 2:
        last = count - 1
        even += load(precision, (i, work.observed[last], 0), SWEEP_LANES) * load(
            work.residuals, (last, 0), SWEEP_LANES
        )
    return even + odd


@routine
def _cluster_moments(
    model: MixtureLanes, cluster: int, n_observed: int, n_gaps: int, work: Workspace
) -> float:
    """Put one cluster's moments for the gaps in `work`, and return how a remote row widens them."""
    bundle, lane = divmod(cluster, SWEEP_LANES)
    swept = work.swept[bundle]
    distance = max(swept[n_gaps, n_gaps, lane], 0.0)
    scale = (model.degrees_of_freedom + distance) / (model.degrees_of_freedom + n_observed)
    for a in range(n_gaps):
        i = work.gaps[a]
        work.centre[i] = model.means[bundle, i, lane]
        work.mean[i] = work.centre[i] - swept[n_gaps, a, lane]
        work.var[i] = -scale * swept[a, a, lane]
    return scale


@routine
def _add_predictions(
    x: np.ndarray,
    layout: ColumnLayout,
    work: Workspace,
    prior: _ClusterPrior,
    share: float,
    out: np.ndarray,
) -> None:
    """Add one cluster's share of the predictions for a row's gaps to their slots."""
    for column in range(len(layout.is_nominal)):
        coordinate = layout.first_coordinate[column]
        slot = layout.first_slot[column]
        if x[coordinate] == x[coordinate]:
            continue
        n_levels = _level_probabilities(layout, column, work, prior)
        for level in range(n_levels):
            out[slot + level] += share * work.levels[level]
        if not n_levels:
            for node, weight in _GAUSS_HERMITE:
                position = work.mean[coordinate] + node * np.sqrt(work.var[coordinate])
                value = _unwarped(layout, coordinate, position)
                out[slot] += share * weight * value
                out[slot + 1] += share * weight * value * value


@routine
def _draw_column(
    layout: ColumnLayout,
    column: int,
    work: Workspace,
    prior: _ClusterPrior,
    variates: np.ndarray,
    drawn: np.ndarray,
) -> float:
    """Return a drawn value or level's number, and put its coordinates in `drawn`."""
    coordinate = layout.first_coordinate[column]
    n_levels = _level_probabilities(layout, column, work, prior)
    if not n_levels:
        drawn[coordinate] = work.mean[coordinate] + variates[1] * np.sqrt(work.var[coordinate])
        return _unwarped(layout, coordinate, drawn[coordinate])

    first = layout.first_level[column]
    code = _categorical(work.levels, n_levels, variates[0])
    for level in range(first, first + n_levels):
        is_drawn = level == first + code
        own = layout.level_coordinates[level]
        if own >= 0 and (layout.is_nominal[column] or is_drawn):
            drawn[own] = layout.level_values[level, 0 if is_drawn else 1]
    return code


@routine
def _level_probabilities(
    layout: ColumnLayout, column: int, work: Workspace, prior: _ClusterPrior
) -> int:
    """Put a column's level probabilities in `work`, by Bayes' rule, and return their number."""
    variances, log_shares = prior
    first = layout.first_level[column]
    top = -np.inf
    n_levels = layout.first_level[column + 1] - first
    for level in range(first, first + n_levels):
        weight = log_shares[level]
        coordinate = layout.level_coordinates[level]
        if coordinate >= 0:
            weight += _log_likelihood_ratio(
                layout.level_values[level, 0], coordinate, work, variances
            )
            if layout.is_nominal[column]:  # one level against the rest
                weight -= _log_likelihood_ratio(
                    layout.level_values[level, 1], coordinate, work, variances
                )
                weight -= np.log1p(-np.exp(log_shares[level]))
                weight = min(weight, 0.0) - np.log1p(np.exp(-abs(weight)))
        work.levels[level - first] = weight
        top = max(top, weight)

    mass = 0.0
    for level in range(n_levels):
        work.levels[level] = exp_neg(top - work.levels[level])
        mass += work.levels[level]
    for level in range(n_levels):
        work.levels[level] /= mass
    return n_levels


@routine
def _log_likelihood_ratio(
    point: float, coordinate: int, work: Workspace, variances: np.ndarray
) -> float:
    """Return, up to a constant, how much the observed cells raise the log-density of a point."""
    var = min(work.var[coordinate], variances[coordinate])
    before = (point - work.centre[coordinate]) ** 2 / variances[coordinate]
    return (before - (point - work.mean[coordinate]) ** 2 / var) / 2


@routine
def _unwarped(layout: ColumnLayout, coordinate: int, position: float) -> float:
    """Return the standardised value at a position along a coordinate."""
    knot = (position - layout.grids[coordinate, 0]) / layout.grids[coordinate, 1]
    piece = int(min(max(0.0, knot), layout.knots.shape[1] - 2))
    return layout.knots[coordinate, piece] + (knot - piece) * (
        layout.knots[coordinate, piece + 1] - layout.knots[coordinate, piece]
    )


@routine
def _categorical(probabilities: np.ndarray, count: int, uniform: float) -> int:
    """Return the draw that a uniform number gives, which never has probability 0."""
    chosen = 0
    for i in range(count):
        if probabilities[i] > 0 and uniform >= 0:
            chosen = i
        uniform -= probabilities[i]
    return chosen
