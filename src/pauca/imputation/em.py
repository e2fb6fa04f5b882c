"""Fit one Gaussian, or a quick mixture, to rows with gaps by expectation-maximisation.

A mixture gets a few steps from a random partition. It is not meant to converge: the average of many
such fits predicts far better than any one does. The priors were chosen on the benchmark's tables.
"""

from collections.abc import Callable

import numpy as np

from pauca.blocks.matrices import diagonal, plus_diagonal
from pauca.imputation.coordinates import CoordinateMap, Coordinates
from pauca.imputation.mixtures import StudentMixture
from pauca.imputation.partitions import partition_sums, random_partition
from pauca.tables.types import Measurement

_MIXTURE_STEPS = 6  # more would make the members alike, and their average worse
_DEGREES_OF_FREEDOM = 15.0  # tails that keep a remote row from choosing its cluster too surely
_GAUSSIAN_DEGREES_OF_FREEDOM = 1e6  # so that the same kernel serves for a Gaussian
_LEAST_CLUSTER_ROWS = 0.1  # a cluster with less weight is dropped

_MOST_EXTRAPOLATIONS = 12  # each takes three steps of EM
_LONGEST_EXTRAPOLATION = 100  # steps; longer ones mostly overshoot
_START_VARIANCE = 1.05  # a little over 1 keeps the first covariance positive definite
_SETTLED = 0.2  # standard errors that an extrapolation may still move any moment
_LOG_VARIANCE_SLACK = 8  # a conditional variance may move so many times as far, in its logarithm

# What the priors are worth, in rows.
_GAUSSIAN_PRIOR = 2.0
_VARIANCE_PRIOR = 0.5
_LEVEL_PRIOR = 0.3
_CORRELATION_PRIOR = 0.4  # for each coordinate

# Shares of a coordinate's conditional variance that are added to the clusters' pooled variance.
_VARIANCE_FLOOR = 1e-3  # of that under the one Gaussian
_POOLED_RIDGE = 0.03  # of that under the pool itself

# A cluster with one level would have an endless density there. So such coordinates are blurred by
# these variances, and serve as regressors, while the levels' shares tell the clusters apart.
_BLUR = {Measurement.NOMINAL: 0.25, Measurement.BINARY: 0.1, Measurement.ORDINAL: 0.03}


def fit_gaussian(
    rows: Coordinates,
    coordinate_map: CoordinateMap,
    weights: np.ndarray,
    start: StudentMixture | None = None,
) -> StudentMixture:
    """Return one Gaussian, with a little extra noise in each coordinate against overfitting.

    EM crawls where a column is mostly gaps, so every two steps are extrapolated (SQUAREM; Varadhan
    and Roland, 2008). Moments are kept as one matrix: the mean, above the covariance.
    """

    def gaussian(moments: np.ndarray) -> StudentMixture:
        mean, covariance, shares = (
            moments[None, 0],
            moments[None, 1:],
            coordinate_map.level_shares[None],
        )
        return StudentMixture.from_moments(
            np.ones(1), mean, covariance, shares, _GAUSSIAN_DEGREES_OF_FREEDOM
        )

    def em_step(model: StudentMixture) -> np.ndarray:
        (size,), means, (scatter,) = _centred(model.e_step(rows, weights)[0])
        conditional = model.conditional_variances()
        noise = (conditional + np.sqrt(conditional * diagonal(scatter) / size)) / 2
        with_prior = plus_diagonal(scatter, _GAUSSIAN_PRIOR * noise + 1e-8 * size)
        return np.vstack([means, with_prior / (size + _GAUSSIAN_PRIOR)])

    model = start or gaussian(_zero_filled_moments(rows.values))
    first = em_step(model)
    for _ in range(_MOST_EXTRAPOLATIONS):
        second = em_step(gaussian(first))
        third = em_step(gaussian(second))
        extrapolated, distance = _extrapolated(first, second, third, gaussian)
        first = em_step(extrapolated)

        before = model.conditional_variances()
        model = gaussian(first)
        log_change = abs(np.log(model.conditional_variances() / before)).max()
        if max(distance, log_change / _LOG_VARIANCE_SLACK) < _SETTLED / np.sqrt(weights.sum()):
            break
    return model


def fit_mixture(
    rows: Coordinates,
    coordinate_map: CoordinateMap,
    weights: np.ndarray,
    gaussian: StudentMixture,
    filled: np.ndarray,
    n_clusters: int,
    random: np.random.RandomState,
) -> StudentMixture:
    """Return a mixture from a random partition of `filled`, whose gaps `gaussian` has filled in."""
    layout, conditional = coordinate_map.layout, gaussian.conditional_variances()
    by_column = [
        _BLUR.get(each.measurement or Measurement.INTERVAL, 0) for each in coordinate_map.columns
    ]
    blur = np.repeat(by_column, np.diff(layout.first_coordinate))

    def m_step(sums: np.ndarray, counts: np.ndarray) -> StudentMixture:
        is_kept = sums[:, -1, -1] > _LEAST_CLUSTER_ROWS * min(1, sums[:, -1, -1].max())
        sizes, means, scatter = _centred(sums[is_kept])
        covariances = plus_diagonal(_shrunk_covariances(sizes, scatter, conditional), blur)
        shares = _level_shares(counts[is_kept], coordinate_map)
        return StudentMixture.from_moments(sizes, means, covariances, shares, _DEGREES_OF_FREEDOM)

    labels = random_partition(filled, rows, layout, n_clusters, random)
    n_levels = len(coordinate_map.level_shares)
    model = m_step(*partition_sums(filled, rows, weights, labels, conditional, n_levels))
    for _ in range(_MIXTURE_STEPS):
        model = m_step(*model.e_step(rows, weights))
    return model


def _zero_filled_moments(values: np.ndarray) -> np.ndarray:
    """Return a start: the covariances with zeros in the gaps, and variances of about 1."""
    zero_filled = np.nan_to_num(values)
    covariance = zero_filled.T @ zero_filled / len(zero_filled)
    covariance = plus_diagonal(covariance, _START_VARIANCE - diagonal(covariance).clip(0, 1))
    return np.vstack([np.zeros(len(covariance)), covariance])


def _extrapolated(
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    gaussian: Callable[[np.ndarray], StudentMixture],
) -> tuple[StudentMixture, float]:
    """Return where three iterates lead, as far as that is a Gaussian, and about how far it is."""
    step = second - first
    curvature = third - 2 * second + first
    length = np.linalg.norm(step) / (np.linalg.norm(curvature) + 1e-300)
    length = np.clip(length, 1, _LONGEST_EXTRAPOLATION)
    while True:
        model = gaussian(first + 2 * length * step + length**2 * curvature)
        if np.isfinite(model.lanes.log_normalisers[0]) or not length > 1:
            return model, length * abs(step).max()
        length = max(1, length / 2)


def _shrunk_covariances(
    sizes: np.ndarray, scatter: np.ndarray, conditional: np.ndarray
) -> np.ndarray:
    """Clusters keep their own variances, but borrow correlations from the pool of them all."""
    n_coordinates = len(conditional)
    floor = _VARIANCE_FLOOR * conditional
    pooled = scatter.sum(axis=0) / max(sizes.sum() - len(sizes), 1)
    invertible = plus_diagonal(
        pooled, floor + diagonal(pooled) * n_coordinates / (10 * sizes.sum())
    )
    pooled = plus_diagonal(pooled, floor + _POOLED_RIDGE / diagonal(np.linalg.inv(invertible)))

    own_variances = diagonal(scatter) / diagonal(pooled) + _VARIANCE_PRIOR
    sd_ratios = np.sqrt(own_variances / (sizes + _VARIANCE_PRIOR)[:, None])
    prior_rows = _CORRELATION_PRIOR * n_coordinates
    with_prior = scatter + prior_rows * pooled * sd_ratios[:, :, None] * sd_ratios[:, None, :]
    return with_prior / (sizes + prior_rows)[:, None, None]


def _centred(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each cluster's size, mean and scatter matrix, from its sum of (x, 1)(x, 1)'."""
    sizes, totals = sums[:, -1, -1], sums[:, -1, :-1]
    means = totals / sizes[:, None]
    scatter = sums[:, :-1, :-1] - totals[:, :, None] * means[:, None, :]
    diagonal(scatter)[:] += 1e-12 * diagonal(sums)[:, :-1]  # more than rounding can take away
    return sizes, means, scatter


def _level_shares(counts: np.ndarray, coordinate_map: CoordinateMap) -> np.ndarray:
    """Return the share of each level within its column, in each cluster."""
    edges = np.unique(coordinate_map.layout.first_level)
    counts = counts + _LEVEL_PRIOR * coordinate_map.level_shares
    return counts / np.add.reduceat(counts, edges[:-1], axis=1).repeat(np.diff(edges), axis=1)
