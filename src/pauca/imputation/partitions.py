"""Random partitions of the rows, from which mixtures start."""

import numpy as np

from pauca._kernels.jit import kernel
from pauca.imputation.coordinates import ColumnLayout, Coordinates

# The shape of the gamma distribution of the columns' scales; less makes members differ more.
_SCALE_SHAPE = 1.2
# The chance that one nominal column leads, so that some members regress within its levels.
_LEADING_CHANCE = 0.5
_LEADING_DISTANCE = 3  # times the sum of squared scales, which exceeds most distances between rows


def random_partition(
    filled: np.ndarray,
    rows: Coordinates,
    layout: ColumnLayout,
    n_clusters: int,
    random: np.random.RandomState,
) -> np.ndarray:
    """Return each row's nearest seed, with the columns scaled at random.

    The seeds are rows, chosen as in k-means++ (Arthur and Vassilvitskii, 2007).
    """
    is_nominal, n_levels = layout.is_nominal, np.diff(layout.first_level)
    scales = random.gamma(_SCALE_SHAPE, 1 / _SCALE_SHAPE, len(is_nominal))
    numbers = filled[:, layout.first_coordinate[:-1][~is_nominal]] * scales[~is_nominal]
    labels = rows.levels[:, is_nominal[n_levels > 0]]

    # Two labels that differ are as far apart as two standardised numbers are on average.
    mismatch_distances = 2 * scales[is_nominal] ** 2
    if len(mismatch_distances) and random.random() < _LEADING_CHANCE:
        sizes = np.minimum(n_levels[is_nominal], n_clusters)
        leader = random.choice(len(sizes), p=sizes / sizes.sum())
        mismatch_distances[leader] = _LEADING_DISTANCE * (scales**2).sum()
    return _nearest_seeds(
        numbers.T.copy(), labels.T.copy(), mismatch_distances, random.random(n_clusters)
    )


@kernel
def _nearest_seeds(
    numbers: np.ndarray, labels: np.ndarray, mismatch_distances: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Both arrays have columns first. There is a uniform number for each seed."""
    n_rows = numbers.shape[1]
    clusters = np.zeros(n_rows, np.int64)
    nearest = np.full(n_rows, 1e30)
    distances = np.empty(n_rows)
    for cluster in range(len(uniforms)):
        cumulative = np.cumsum(nearest)
        seed = min(np.searchsorted(cumulative, uniforms[cluster] * cumulative[-1]), n_rows - 1)

        distances[:] = 0.0
        for column in numbers:
            centre = column[seed]
            for n in range(n_rows):
                distances[n] += (column[n] - centre) ** 2
        for index, column in enumerate(labels):
            label = column[seed]
            for n in range(n_rows):  # a gap is equally near to every label
                distances[n] += mismatch_distances[index] * (column[n] >= 0 and column[n] != label)

        for n in range(n_rows):
            if distances[n] < nearest[n]:
                clusters[n] = cluster
                nearest[n] = distances[n]
    return clusters


@kernel
def partition_sums(
    filled: np.ndarray,
    rows: Coordinates,
    weights: np.ndarray,
    clusters: np.ndarray,
    gap_variances: np.ndarray,
    n_levels: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return what `StudentMixture.e_step` would, for rows that each belong to one cluster."""
    size = filled.shape[1]
    n_clusters = clusters.max() + 1
    sums = np.zeros((n_clusters, size + 1, size + 1))
    counts = np.zeros((n_clusters, n_levels))
    row = np.ones(size + 1)
    for n, cluster in enumerate(clusters):
        row[:size] = filled[n]
        own = sums[cluster]
        for i in range(size + 1):
            scaled = weights[n] * row[i]
            for j in range(size + 1):
                own[i, j] += scaled * row[j]
            if i < size and np.isnan(rows.values[n, i]):
                own[i, i] += weights[n] * gap_variances[i]
        for level in rows.levels[n]:
            if level >= 0:
                counts[cluster, level] += weights[n]
    return sums, counts
