"""Check a user's code, and turn it into binary words."""

import math
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite, require_number

Code: TypeAlias = Any
"""An array-like, a SciPy sparse matrix or a frame, of shape (items, units)."""

# Words are held as a dense boolean array, which takes 1 GB at this size.
_MAX_CELLS = 2**30


def binarise(code: Code, threshold: float = 0.0) -> np.ndarray:
    """Return whether each unit is active for each item.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        Finite values. A code of only -1 and 1 is refused, as all its units would be active.
    threshold : float, default=0.0
        A unit is active where its magnitude is above this.

    Returns
    -------
    words : ndarray of bool, of shape (items, units)
        A dense array, even for a sparse code.

    Examples
    --------
    >>> from pauca import codes
    >>> codes.binarise([[0.0, -2.0, 0.1]], threshold=0.5)
    array([[False,  True, False]])
    """
    if scipy.sparse.issparse(code):
        require_sizes(items=code.shape[0], units=code.shape[1])
        require_finite(code.tocoo().data, "the code's stored values")
        return (abs(code) > threshold).toarray()

    cells = as_matrix(code, "code")
    require_sizes(items=cells.shape[0], units=cells.shape[1])
    require_finite(cells, "code")
    if cells.dtype.kind in "if" and cells.min() == -1 and (abs(cells) == 1).all():
        raise ValueError("The code is all -1 and 1, so every unit would be active; pass code > 0")
    return cells if cells.dtype == bool else (cells > threshold) | (cells < -threshold)


def word_ids(words: np.ndarray) -> np.ndarray:
    """Return integers from 0, with shape (items,), that are equal where the words are."""
    _, ids = np.unique(np.packbits(words, axis=1), axis=0, return_inverse=True)
    return ids.ravel()


def item_probabilities(probabilities: ArrayLike | None, n_items: int) -> np.ndarray:
    """Return the probabilities scaled to sum to 1, or equal ones, with shape (items,)."""
    given = np.ones(n_items) if probabilities is None else np.asarray(probabilities, float)
    if given.shape != (n_items,) or not (given.min(initial=0) >= 0 and 0 < given.sum() < np.inf):
        raise ValueError(f"probabilities must be {n_items} finite numbers, none of them negative")
    return given / given.sum()


def require_sizes(**sizes: int) -> None:
    """Raise an error unless the sizes are positive integers whose product fits in memory."""
    for name, size in sizes.items():
        require_number(size, name, 1, kind=Integral)
    if math.prod(sizes.values()) > _MAX_CELLS:
        raise ValueError(
            f"A code may have {_MAX_CELLS:,} cells, but {sizes} needs more; take a sample"
        )
