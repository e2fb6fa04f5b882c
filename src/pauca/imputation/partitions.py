"""Random partitions of the rows, from which mixtures start."""

import numpy as np

from pauca._kernels.jit import kernel
from pauca.imputation.coding import Coded, Plan

_EVENNESS = 1.2  # the shape of the gamma distribution of the columns' scales


def partition(
    filled: np.ndarray, coded: Coded, plan: Plan, n_clusters: int, random: np.random.RandomState
) -> np.ndarray:
    """Each row's nearest of some spread-out rows (k-means++), with the columns scaled at random."""
    scales, n_levels = (
        random.gamma(_EVENNESS, 1 / _EVENNESS, len(plan.nominal)),
        np.diff(plan.first_level),
    )
    numbers = filled[:, plan.first_coordinate[:-1][~plan.nominal]] * scales[~plan.nominal]
    penalties = 2 * scales[plan.nominal] ** 2
    if len(penalties) and random.random() < 0.5:  # let one column of labels lead
        sizes = np.minimum(n_levels[plan.nominal], n_clusters)
        penalties[random.choice(len(sizes), p=sizes / sizes.sum())] = 3 * (scales**2).sum()
    labels = coded.levels[:, plan.nominal[n_levels > 0]]
    return _nearest_seeds(numbers.T.copy(), labels.T.copy(), penalties, random.random(n_clusters))


@kernel
def _nearest_seeds(
    numbers: np.ndarray, labels: np.ndarray, penalties: np.ndarray, luck: np.ndarray
) -> np.ndarray:
    n_rows = numbers.shape[1]
    owners, nearest, distances = np.zeros(n_rows, np.int64), np.full(n_rows, 1e30), np.empty(n_rows)
    for cluster in range(len(luck)):
        reach = np.cumsum(nearest)
        seed, distances[:] = min(np.searchsorted(reach, luck[cluster] * reach[-1]), n_rows - 1), 0.0
        for column in numbers:
            centre = column[seed]
            for n in range(n_rows):
                distances[n] += (column[n] - centre) ** 2
        for at, column in enumerate(labels):
            label = column[seed]
            for n in range(n_rows):  # a gap is equally near to every label
                distances[n] += penalties[at] * (column[n] >= 0 and column[n] != label)
        for n in range(n_rows):
            if distances[n] < nearest[n]:
                owners[n], nearest[n] = cluster, distances[n]
    return owners


@kernel
def first_sums(
    filled: np.ndarray,
    coded: Coded,
    weights: np.ndarray,
    owners: np.ndarray,
    unexplained: np.ndarray,
    n_levels: int,
) -> tuple[np.ndarray, np.ndarray]:
    """As `kernel.add_up` gives them, with a filled gap taken to have the variance `unexplained`."""
    size, n_clusters = filled.shape[1], owners.max() + 1
    sums, counts = np.zeros((n_clusters, size + 1, size + 1)), np.zeros((n_clusters, n_levels))
    row = np.ones(size + 1)
    for n, cluster in enumerate(owners):
        row[:size], own = filled[n], sums[cluster]
        for i in range(size + 1):
            scaled = weights[n] * row[i]
            for j in range(size + 1):
                own[i, j] += scaled * row[j]
            if i < size and np.isnan(coded.values[n, i]):
                own[i, i] += weights[n] * unexplained[i]
        for level in coded.levels[n]:
            if level >= 0:
                counts[cluster, level] += weights[n]
    return sums, counts
