"""Choose known cells to hide from a model, so that it can be scored on them."""

import numpy as np


def held_out_folds(
    eligible: np.ndarray, n_cells: np.ndarray, n_folds: int, random: np.random.RandomState
) -> list[np.ndarray]:
    """Return disjoint masks, each of the shape (rows, columns) that `eligible` has.

    In each column, `n_cells` eligible cells, rounded up, are dealt out to the folds at random.
    """
    keys = np.where(eligible, random.random(eligible.shape), np.inf)
    ranks = keys.argsort(axis=0).argsort(axis=0)
    is_chosen = eligible & (ranks < n_cells)
    folds = (ranks + np.arange(eligible.shape[1])) % n_folds
    return [is_chosen & (folds == fold) for fold in range(n_folds)]
