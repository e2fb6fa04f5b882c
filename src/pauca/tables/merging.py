"""Equal rows as one row with a weight."""

import numpy as np


def merge_equal_rows(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of one row of each kind, and the total weight of that kind.

    Their order follows from the rows' values alone. So repeating a row and giving it a weight lead
    to the same sums, to the last bit.
    """
    cells = np.where(np.isnan(values), np.pi, values)  # any number that data are unlikely to hold
    # Sorting by a projection in general position brings equal rows together.
    keys = np.einsum("ij,j->i", cells, np.cos(np.arange(1.0, 1 + cells.shape[1])))
    order = np.argsort(keys)

    is_first = np.append(True, np.diff(keys[order]) != 0)
    tied = np.flatnonzero(~is_first)
    is_first[tied] = (cells[order[tied]] != cells[order[tied - 1]]).any(axis=1)
    return order[is_first], np.add.reduceat(weights[order], np.flatnonzero(is_first))
