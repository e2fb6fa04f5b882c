"""First guesses at each row's factors."""

import numpy as np
import scipy.linalg
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

_NEIGHBOURS = 12  # enough to connect a sheet, and too few to reach across its folds
_EXACT_SIZE = 500  # columns; beyond this, a full decomposition would take longer than the fit
_NEGLIGIBLE = 1e-10  # of the largest variance; an axis with less is rounding
_RIDGE = 1e-3  # on the correlations, so that dependent columns can be inverted


def principal_scores(
    values: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (rows, count) scores of variance 1 on the leading principal axes, and their sizes.

    Scores beyond the rank of the values are zero.
    """
    shares = weights / weights.sum()
    centred = values - shares @ values
    scaled = centred * np.sqrt(shares)[:, None]
    if values.shape[1] <= _EXACT_SIZE:
        variances, axes = np.linalg.eigh(scaled.T @ scaled)
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    else:
        _, sds, axes = randomized_svd(scaled, min(count, *scaled.shape), random_state=0)
        variances, axes = sds**2, axes.T
    kept = variances > _NEGLIGIBLE * variances[0]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])
    scores = np.zeros((len(values), count))
    scores[:, : kept.sum()] = centred @ axes[:, kept] / np.sqrt(variances[kept])
    return scores, variances


def in_units_of_noise(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide standardised columns by the part that the others cannot predict (Joreskog's start).

    Otherwise a column of mostly noise passes for a factor, and the fit is slow to let it go.
    """
    if values.shape[1] > min(_EXACT_SIZE, weights.sum() / 3):
        return values
    correlations = values.T @ (values * (weights / weights.sum())[:, None])
    return values * np.sqrt(
        np.linalg.inv(correlations + _RIDGE * np.eye(len(correlations))).diagonal()
    )


def isomap_scores(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return scores that keep distances along the data, so that a curled sheet lies flat.

    This is Isomap (Tenenbaum, de Silva and Langford, 2000). Paths go by mutual neighbours and a
    spanning tree. One-sided neighbours would let a lonely row link two turns of a spiral.
    """
    distances = cdist(values, values) + 1e-7
    nearest = min(_NEIGHBOURS, len(values) - 1)
    near = distances <= np.partition(distances, nearest, axis=1)[:, [nearest]]
    tree = csgraph.minimum_spanning_tree(distances).toarray() > 0
    squares = csgraph.dijkstra(np.where(near & near.T | tree, distances, 0), directed=False) ** 2
    products = squares.mean(0) + squares.mean(1)[:, None] - squares - squares.mean()
    wanted = [max(0, len(values) - count), len(values) - 1]
    sizes, axes = scipy.linalg.eigh(products, subset_by_index=wanted)
    return principal_scores(axes * np.sqrt(sizes.clip(0)), weights, count)[0]
