"""Quick mixtures, in which each cluster has as many factors as there are coordinates.

A fit is a few steps of EM from a random partition. It is not meant to converge: the average of
many such fits predicts far better than any one does.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pauca._kernels.dense import aligned_zeros, padded
from pauca._kernels.sweep import WIDTH
from pauca.blocks.matrices import diagonal, invert, plus_diagonal
from pauca.imputation import kernel
from pauca.imputation.coding import Coded, Coding
from pauca.imputation.partitions import first_sums, partition

_STEPS, _MOST_LEAPS = 6, 12
_FREEDOM, _GAUSSIAN_FREEDOM = 15.0, 1e6

# What the priors are worth, in rows.
_SINGLE_PRIOR, _VARIANCE_PRIOR, _LEVEL_PRIOR = 2.0, 0.5, 0.3
_CORRELATION_PRIOR = 0.4  # for each coordinate

# A cluster with one level would have an endless density there. So such coordinates are blurred by
# these variances, and serve as regressors, while the levels' shares tell the clusters apart.
_BLUR = {"categorical": 0.25, "binary": 0.1, "ordinal": 0.03}


@dataclass
class Clusters:
    arrays: list[Any]

    @property
    def lanes(self) -> kernel.Lanes:
        return kernel.Lanes(*self.arrays)

    def predict(self, coded: Coded, coding: Coding) -> np.ndarray:
        out = np.zeros((len(coded.values), coding.plan.first_slot[-1]))
        kernel.predict(coded, self.lanes, coding.plan, self._workspace(coded), out)
        return out

    def draw(self, coded: Coded, coding: Coding, luck: np.ndarray, _: object) -> np.ndarray:
        out = np.zeros((len(luck), len(coding.columns)))
        kernel.draw(coded, self.lanes, coding.plan, self._workspace(coded), luck, out)
        return out

    def filled(self, coded: Coded) -> np.ndarray:
        """With the expected coordinates in the gaps, for a single cluster."""
        out = np.empty(coded.values.shape)
        kernel.fill(coded, self.lanes, self._workspace(coded), out)
        return out

    def add_up(self, coded: Coded, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size, counts = coded.values.shape[1] + 1, np.zeros(self.lanes.log_levels.T.shape)
        sums = aligned_zeros((len(counts), size, padded(size, WIDTH)))
        kernel.add_up(coded, weights, self.lanes, self._workspace(coded), sums, counts)
        used = self.lanes.log_priors > -np.inf
        sums = sums[used, :, :size]
        return np.where(np.tri(size, dtype=bool), sums, sums.mT), counts[used]

    def unexplained(self) -> np.ndarray:
        """Each coordinate's variance given all the others, for a single cluster."""
        return 1 / diagonal(self.lanes.precisions[0, :, :, 0])

    def check(self, coding: Coding) -> None:
        size, n_levels, bundles = (
            len(coding.plan.grids),
            len(coding.level_shares),
            len(self.lanes.means),
        )
        lanes = bundles * WIDTH
        shapes = (bundles, size, WIDTH), (bundles, size, size, WIDTH), (lanes, size), (lanes,)
        if tuple(map(np.shape, self.arrays)) != (*shapes, (n_levels, lanes), ()) or not bundles:
            raise ValueError("a mixture's arrays do not fit together")

    def _workspace(self, coded: Coded) -> kernel.Row:
        return kernel.workspace(coded, len(self.lanes.means), len(self.lanes.log_levels))


def fit_single(
    coded: Coded, coding: Coding, weights: np.ndarray, start: Clusters | None = None
) -> Clusters:
    """One Gaussian, with a little extra noise in each coordinate that keeps it from overfitting.

    EM crawls where a column is mostly gaps, so it leaps ahead after every two steps (SQUAREM).
    """
    shares = coding.level_shares[None]

    def packed(moments: np.ndarray) -> Clusters:
        return _packed(np.ones(1), moments[None, 0], moments[None, 1:], shares, _GAUSSIAN_FREEDOM)

    def step(model: Clusters) -> np.ndarray:
        """The mean, above the covariance."""
        (rows,), means, (scatter,) = _centred(model.add_up(coded, weights)[0])
        unexplained = model.unexplained()
        noise = (unexplained + np.sqrt(unexplained * diagonal(scatter) / rows)) / 2
        cov = plus_diagonal(scatter, _SINGLE_PRIOR * noise + 1e-8 * rows) / (rows + _SINGLE_PRIOR)
        return np.vstack([means, cov])

    if start is None:
        zeros = np.nan_to_num(coded.values)
        cov = zeros.T @ zeros / len(zeros)
        start = packed(np.vstack([0 * cov[0], plus_diagonal(cov, 1.05 - diagonal(cov).clip(0, 1))]))
    model, first = start, step(start)
    for _ in range(_MOST_LEAPS):
        second = step(packed(first))
        third = step(packed(second))
        move, bend = second - first, third - 2 * second + first
        length = np.clip(np.linalg.norm(move) / (np.linalg.norm(bend) + 1e-300), 1, 100)
        while (
            not np.isfinite(
                (leap := packed(first + 2 * length * move + length**2 * bend)).lanes.log_priors[0]
            )
            and length > 1
        ):
            length = max(1, length / 2)
        before, first = model, step(leap)
        model = packed(first)
        changes = (
            length * abs(move).max(),
            abs(np.log(model.unexplained() / before.unexplained())).max() / 8,
        )
        if max(changes) < 0.2 / np.sqrt(weights.sum()):  # well within the sampling error
            break
    return model


def fit_clusters(
    coded: Coded,
    weights: np.ndarray,
    single: Clusters,
    filled: np.ndarray,
    coding: Coding,
    n_clusters: int,
    random: np.random.RandomState,
) -> Clusters:
    """`filled` has the gaps filled in by `single`."""
    unexplained, plan = single.unexplained(), coding.plan
    by_column = [_BLUR.get(column.kind, 0) for column in coding.columns.values()]
    blur = np.repeat(by_column, np.diff(plan.first_coordinate))

    def estimated(sums: np.ndarray, counts: np.ndarray) -> Clusters:
        alive = sums[:, -1, -1] > 0.1 * min(1, sums[:, -1, -1].max())
        rows, means, scatter = _centred(sums[alive])
        cov = plus_diagonal(_covariances(rows, scatter, unexplained), blur)
        return _packed(rows, means, cov, _level_shares(counts[alive], coding), _FREEDOM)

    owners = partition(filled, coded, plan, n_clusters, random)
    model = estimated(*first_sums(filled, coded, weights, owners, unexplained, len(plan.homes)))
    for _ in range(_STEPS):
        model = estimated(*model.add_up(coded, weights))
    return model


def _covariances(rows: np.ndarray, scatter: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
    """Clusters keep their own variances, but borrow correlations from the pool of them all."""
    size, floor = len(unexplained), 1e-3 * unexplained
    pool = scatter.sum(axis=0) / max(rows.sum() - len(rows), 1)
    ridged = plus_diagonal(pool, floor + diagonal(pool) * size / (10 * rows.sum()))
    pool = plus_diagonal(pool, floor + 0.03 / diagonal(np.linalg.inv(ridged)))
    ratios = (diagonal(scatter) / diagonal(pool) + _VARIANCE_PRIOR) / (rows + _VARIANCE_PRIOR)[
        :, None
    ]
    borrowed, ratios = _CORRELATION_PRIOR * size, np.sqrt(ratios)
    cov = scatter + borrowed * pool * ratios[:, :, None] * ratios[:, None, :]
    return cov / (rows + borrowed)[:, None, None]


def _centred(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, firsts = sums[:, -1, -1], sums[:, -1, :-1]
    means = firsts / rows[:, None]
    scatter = sums[:, :-1, :-1] - firsts[:, :, None] * means[:, None, :]
    diagonal(scatter)[:] += 1e-12 * diagonal(sums)[:, :-1]  # more than rounding can take away
    return rows, means, scatter


def _level_shares(counts: np.ndarray, coding: Coding) -> np.ndarray:
    firsts = np.unique(coding.plan.first_level)
    counts = counts + _LEVEL_PRIOR * coding.level_shares
    return counts / np.add.reduceat(counts, firsts[:-1], axis=1).repeat(np.diff(firsts), axis=1)


def _packed(
    rows: np.ndarray, means: np.ndarray, cov: np.ndarray, level_shares: np.ndarray, freedom: float
) -> Clusters:
    precisions, log_dets = invert(cov)
    lanes = np.minimum(np.arange(padded(len(rows), WIDTH)), len(rows) - 1)
    log_priors = (np.log(rows) - log_dets / 2)[lanes]
    log_priors[len(rows) :] = -np.inf
    bundled = [_bundled(each[lanes]) for each in (means, precisions)]
    log_levels = np.log(level_shares[lanes]).T.copy()
    return Clusters([*bundled, diagonal(cov)[lanes], log_priors, log_levels, freedom])


def _bundled(values: np.ndarray) -> np.ndarray:
    bundles = aligned_zeros((len(values) // WIDTH, *values.shape[1:], WIDTH))
    bundles[...] = np.moveaxis(values.reshape(-1, WIDTH, *values.shape[1:]), 1, -1)
    return bundles
