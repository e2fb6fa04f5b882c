"""Condition a mixture on each row's observed cells, with a different cluster in each lane.

With precision P and residuals r, one sweep of [[P_mm, P_mo r], [., r' P_oo r]] gives the gaps'
mean and covariance and the observed cells' density. So a row costs (coordinates^2 + gaps^3) / 2.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.dense import aligned_zeros, padded
from pauca._kernels.elementary import exp_neg, logarithm
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import largest, load, store, total, zeros
from pauca._kernels.sweep import WIDTH, sweep
from pauca.imputation.coding import Coded, Plan

_NEGLIGIBLE = 3e-3  # a cluster's probability; the likeliest of 256 is above it
_GAUSS_HERMITE = ((-(3**0.5), 1 / 6), (0.0, 2 / 3), (3**0.5, 1 / 6))


class Lanes(NamedTuple):
    """Student-t clusters. The first two arrays have bundles of clusters first, and lanes last."""

    means: np.ndarray
    precisions: np.ndarray
    variances: np.ndarray  # (clusters, coordinates)
    log_priors: np.ndarray  # with the normalisers; -inf for a lane that is not in use
    log_levels: np.ndarray  # (levels, clusters)
    freedom: float


class Row(NamedTuple):
    """Room to work on one row."""

    seen: np.ndarray
    gaps: np.ndarray
    residuals: np.ndarray
    spare: np.ndarray
    swept: np.ndarray
    chances: np.ndarray
    centre: np.ndarray  # this and the rest are for one cluster
    mean: np.ndarray
    var: np.ndarray
    levels: np.ndarray


def workspace(coded: Coded, n_bundles: int, n_levels: int) -> Row:
    size = coded.values.shape[1]
    most = 1 + (np.isnan(coded.values).sum(axis=1).max(initial=0) if n_bundles else 0)
    parts = [
        *np.empty((2, size), int),
        *aligned_zeros((2, size + 1, WIDTH)),
        aligned_zeros((n_bundles, most, most, WIDTH)),
        np.empty(n_bundles * WIDTH),
        *aligned_zeros((3, padded(size + 1, WIDTH))),
        np.empty(n_levels),
    ]
    return Row(*parts)


@kernel
def add_up(
    coded: Coded, weights: np.ndarray, model: Lanes, row: Row, sums: np.ndarray, counts: np.ndarray
) -> None:
    """Each cluster's count of each level, and its expected sum of (x, 1)(x, 1)' (lower half)."""
    size = coded.values.shape[1]
    for n in range(len(weights)):
        n_gaps = _condition(coded, n, model, row)
        for i in range(size):
            row.mean[i] = coded.values[n, i]
        row.mean[size] = 1.0
        for cluster in range(len(row.chances)):
            if row.chances[cluster] < _NEGLIGIBLE:
                continue
            _select(model, cluster, size - n_gaps, n_gaps, row)
            share, own = weights[n] * row.chances[cluster], sums[cluster]
            for i in range(size + 1):
                scaled = share * row.mean[i]
                for j in range(0, i + 1, WIDTH):
                    store(own, (i, j), load(own, (i, j), WIDTH) + scaled * load(row.mean, j, WIDTH))
            bundle, lane = divmod(cluster, WIDTH)
            for a in range(n_gaps):
                for b in range(a + 1):
                    own[row.gaps[a], row.gaps[b]] -= share * row.swept[bundle, a, b, lane]
            for level in coded.levels[n]:
                if level >= 0:
                    counts[cluster, level] += share


@kernel
def fill(coded: Coded, model: Lanes, row: Row, out: np.ndarray) -> None:
    """With the first cluster's means in the gaps."""
    size = coded.values.shape[1]
    for n in range(len(out)):
        n_gaps = _condition(coded, n, model, row)
        row.mean[:size] = coded.values[n]
        _select(model, 0, size - n_gaps, n_gaps, row)
        out[n] = row.mean[:size]


@kernel
def predict(coded: Coded, model: Lanes, plan: Plan, row: Row, out: np.ndarray) -> None:
    size = coded.values.shape[1]
    for n in range(len(out)):
        n_gaps = _condition(coded, n, model, row)
        kept = 0.0
        for chance in row.chances:
            kept += chance * (chance > _NEGLIGIBLE)
        for cluster in range(len(row.chances)):
            if row.chances[cluster] > _NEGLIGIBLE:
                _select(model, cluster, size - n_gaps, n_gaps, row)
                prior = model.variances[cluster], model.log_levels[:, cluster]
                share = row.chances[cluster] / kept
                _record(coded.values[n], plan, row, prior, share, out[n])


@kernel
def draw(
    coded: Coded, model: Lanes, plan: Plan, row: Row, luck: np.ndarray, out: np.ndarray
) -> None:
    """Choose a cluster, and then draw each column given those before it.

    `luck` holds a uniform and a normal number for each column, and for the cluster.
    """
    size = coded.values.shape[1]
    cov, drawn = np.empty((size, size)), np.empty(size)
    for n in range(len(out)):
        n_gaps = _condition(coded, n, model, row)
        cluster = _chosen(row.chances, len(row.chances), luck[n, -1, 0])
        scale = _select(model, cluster, size - n_gaps, n_gaps, row)
        bundle, lane = divmod(cluster, WIDTH)
        for a in range(n_gaps):
            for b in range(a + 1):
                cov[a, b] = -scale * row.swept[bundle, a, b, lane]
        prior, done = (model.variances[cluster], model.log_levels[:, cluster]), 0
        for column in range(out.shape[1]):
            first, end = plan.first_coordinate[column], plan.first_coordinate[column + 1]
            if not np.isnan(coded.values[n, first]):
                continue
            out[n, column] = _draw_column(plan, column, row, prior, luck[n, column], drawn)
            for at in range(first, end):
                for a in range(done + 1, n_gaps):
                    slope = cov[a, done] / max(cov[done, done], 1e-9 * model.variances[cluster, at])
                    row.mean[row.gaps[a]] += slope * (drawn[at] - row.mean[at])
                    for b in range(done + 1, a + 1):
                        cov[a, b] -= slope * cov[b, done]
                    row.var[row.gaps[a]] = max(cov[a, a], 1e-12)
                done += 1


@kernel
def read_off(
    values: np.ndarray,
    moments: np.ndarray,
    log_levels: np.ndarray,
    plan: Plan,
    row: Row,
    luck: np.ndarray,
    out: np.ndarray,
) -> None:
    """Like `predict`, or given `luck` like `draw`, from independent means and variances."""
    size = values.shape[1]
    prior, drawn, row.centre[:] = (np.ones(size), log_levels), np.empty(size), 0.0
    for n in range(len(out)):
        row.mean[:size], row.var[:size] = moments[n, 0], moments[n, 1]
        if not len(luck):
            _record(values[n], plan, row, prior, 1.0, out[n])
        for column in range(out.shape[1] if len(luck) else 0):
            if np.isnan(values[n, plan.first_coordinate[column]]):
                out[n, column] = _draw_column(plan, column, row, prior, luck[n, column], drawn)


@routine
def _condition(coded: Coded, n: int, model: Lanes, row: Row) -> int:
    """Sweep every cluster, find their probabilities, and return the number of gaps."""
    x, seen, gaps, residuals, chances = (
        coded.values[n],
        row.seen,
        row.gaps,
        row.residuals,
        row.chances,
    )
    n_seen = n_gaps = 0
    for i in range(len(x)):
        seen[n_seen], gaps[n_gaps] = i, i
        n_seen += x[i] == x[i]
        n_gaps += x[i] != x[i]
    top = -np.inf
    for bundle in range(len(model.means)):
        precision, work = model.precisions[bundle], row.swept[bundle]
        distance = zeros(residuals, WIDTH)
        for a in range(n_seen):
            i = seen[a]
            residual = x[i] - load(model.means, (bundle, i, 0), WIDTH)
            store(residuals, (a, 0), residual)
            pull = 2.0 * _pull(precision, i, row, a) + load(precision, (i, i, 0), WIDTH) * residual
            distance += pull * residual
        store(work, (n_gaps, n_gaps, 0), distance)
        for a in range(n_gaps):
            store(work, (n_gaps, a, 0), _pull(precision, gaps[a], row, n_seen))
            for b in range(a + 1):
                store(work, (a, b, 0), load(precision, (gaps[a], gaps[b], 0), WIDTH))
        log_det, first = sweep(work, n_gaps + 1, n_gaps, row.spare), bundle * WIDTH
        distance = max(load(work, (n_gaps, n_gaps, 0), WIDTH), 0.0)
        remoteness = (model.freedom + n_seen) * logarithm(1 + distance / model.freedom)
        log_chances = load(model.log_priors, first, WIDTH) - 0.5 * (log_det + remoteness)
        for level in coded.levels[n]:
            if level >= 0:
                log_chances += load(model.log_levels, (level, first), WIDTH)
        store(chances, first, log_chances)
        top = max(top, largest(log_chances))
    sums = zeros(chances, WIDTH)
    for first in range(0, len(chances), WIDTH):
        store(chances, first, exp_neg(top - load(chances, first, WIDTH)))
        sums += load(chances, first, WIDTH)
    for first in range(0, len(chances), WIDTH):
        store(chances, first, load(chances, first, WIDTH) * (1 / total(sums)))
    return n_gaps


@routine
def _pull(precision: np.ndarray, i: int, row: Row, count: int) -> Any:
    """Row i of the precision times the first residuals, in two sums that overlap in time."""
    even = odd = zeros(precision, WIDTH)
    for a in range(1, count, 2):
        even += load(precision, (i, row.seen[a - 1], 0), WIDTH) * load(
            row.residuals, (a - 1, 0), WIDTH
        )
        odd += load(precision, (i, row.seen[a], 0), WIDTH) * load(row.residuals, (a, 0), WIDTH)
    if count % 2:
        last = count - 1
        even += load(precision, (i, row.seen[last], 0), WIDTH) * load(
            row.residuals, (last, 0), WIDTH
        )
    return even + odd


@routine
def _select(model: Lanes, cluster: int, n_seen: int, n_gaps: int, row: Row) -> float:
    """Take out one cluster's moments for the gaps. A remote row has wider ones, by the result."""
    bundle, lane = divmod(cluster, WIDTH)
    work = row.swept[bundle]
    scale = (model.freedom + max(work[n_gaps, n_gaps, lane], 0.0)) / (model.freedom + n_seen)
    for a in range(n_gaps):
        i = row.gaps[a]
        row.centre[i] = model.means[bundle, i, lane]
        row.mean[i], row.var[i] = row.centre[i] - work[n_gaps, a, lane], -scale * work[a, a, lane]
    return scale


@routine
def _record(
    x: np.ndarray, plan: Plan, row: Row, prior: tuple, share: float, out: np.ndarray
) -> None:
    for column in range(len(plan.nominal)):
        at, slot = plan.first_coordinate[column], plan.first_slot[column]
        if x[at] == x[at]:
            continue
        n_levels = _weigh_levels(plan, column, row, prior)
        for level in range(n_levels):
            out[slot + level] += share * row.levels[level]
        if not n_levels:
            for node, weight in _GAUSS_HERMITE:
                value = _value(plan, at, row.mean[at] + node * np.sqrt(row.var[at]))
                out[slot] += share * weight * value
                out[slot + 1] += share * weight * value * value


@routine
def _draw_column(
    plan: Plan, column: int, row: Row, prior: tuple, luck: np.ndarray, drawn: np.ndarray
) -> float:
    """A value or a level's number. Its coordinates go in `drawn`."""
    at, n_levels = plan.first_coordinate[column], _weigh_levels(plan, column, row, prior)
    if not n_levels:
        drawn[at] = row.mean[at] + luck[1] * np.sqrt(row.var[at])
        return _value(plan, at, drawn[at])
    first, code = plan.first_level[column], _chosen(row.levels, n_levels, luck[0])
    for level in range(first, first + n_levels):
        if plan.homes[level] >= 0 and (plan.nominal[column] or level == first + code):
            drawn[plan.homes[level]] = plan.points[level, 0 if level == first + code else 1]
    return code


@routine
def _weigh_levels(plan: Plan, column: int, row: Row, prior: tuple) -> int:
    """Each level's share in the cluster, times what the row's other cells say for it."""
    variances, log_shares = prior
    first, top = plan.first_level[column], -np.inf
    n_levels = plan.first_level[column + 1] - first
    for level in range(first, first + n_levels):
        weight, at = log_shares[level], plan.homes[level]
        if at >= 0:
            weight += _evidence(plan.points[level, 0], at, row, variances)
            if plan.nominal[column]:  # one level against the rest
                weight -= _evidence(plan.points[level, 1], at, row, variances)
                weight -= np.log1p(-np.exp(log_shares[level]))
                weight = min(weight, 0.0) - np.log1p(np.exp(-abs(weight)))
        row.levels[level - first], top = weight, max(top, weight)
    whole = 0.0
    for level in range(n_levels):
        row.levels[level] = exp_neg(top - row.levels[level])
        whole += row.levels[level]
    for level in range(n_levels):
        row.levels[level] /= whole
    return n_levels


@routine
def _evidence(point: float, at: int, row: Row, variances: np.ndarray) -> float:
    """Up to a constant, how much the observed cells raise the log-density of a point."""
    var = min(row.var[at], variances[at])
    return ((point - row.centre[at]) ** 2 / variances[at] - (point - row.mean[at]) ** 2 / var) / 2


@routine
def _value(plan: Plan, at: int, coordinate: float) -> float:
    place = (coordinate - plan.grids[at, 0]) / plan.grids[at, 1]
    piece = int(min(max(0.0, place), plan.knots.shape[1] - 2))
    return plan.knots[at, piece] + (place - piece) * (
        plan.knots[at, piece + 1] - plan.knots[at, piece]
    )


@routine
def _chosen(chances: np.ndarray, count: int, uniform: float) -> int:
    chosen = 0
    for i in range(count):
        if chances[i] > 0 and uniform >= 0:
            chosen = i
        uniform -= chances[i]
    return chosen
