"""Codes as boolean arrays of shape (items, units)."""

import math
from itertools import chain, combinations, islice
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite, require_number
from pauca._core.order import random_from

MOST_CELLS = 2**30


def binarise(code: Any, threshold: float = 0.0) -> np.ndarray:
    """Whether each cell's size is above `threshold`."""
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


def local(n_items: int, units_each: int = 1) -> np.ndarray:
    """Each item has units of its own."""
    require_sizes(n_items=n_items, n_units=n_items * units_each)
    return np.eye(n_items, dtype=bool).repeat(units_each, axis=1)


def sparse(n_items: int, n_units: int, n_active: int, random_state: Any = None) -> np.ndarray:
    """Different random words, each with exactly `n_active` ones."""
    require_sizes(n_items=n_items, n_units=n_units)
    require_number(n_active, "n_active", 0, n_units, Integral)
    random = random_from(random_state)
    return _distinct(
        n_items, math.comb(n_units, n_active), lambda n: random_words(n, n_units, n_active, random)
    )


def dense(n_items: int, n_units: int, random_state: Any = None) -> np.ndarray:
    """Different random words, in which each unit is as likely on as off."""
    require_sizes(n_items=n_items, n_units=n_units)
    random = random_from(random_state)
    return _distinct(n_items, 2**n_units, lambda n: random.random((n, n_units)) < 0.5)


def coarse(
    positions: ArrayLike, n_units: int, width: float, random_state: Any = None
) -> np.ndarray:
    """Overlapping receptive fields, on a circle or torus whose side is 1.

    For positions of shape (items,), unit i fires from i / n_units for the length `width`. For
    shape (items, dimensions), the fields are balls of diameter `width` at random places.
    """
    points = np.asarray(positions, float)
    require_sizes(items=len(points), n_units=n_units)
    require_number(width, "width", 0, 1)
    require_finite(points, "positions")
    if points.ndim == 1:
        return (points[:, None] - np.arange(n_units) / n_units) % 1 < width
    centres = random_from(random_state).random((n_units, points.shape[1]))
    offsets = (points[:, None] - centres + 0.5) % 1 - 0.5
    return np.linalg.norm(offsets, axis=-1) < width / 2


def ranked(probabilities: ArrayLike, n_units: int, allow_silence: bool = True) -> np.ndarray:
    """The code of least energy: the likelier an item, the fewer ones in its word."""
    chances = shares(probabilities, np.size(probabilities))
    require_sizes(items=len(chances), n_units=n_units)
    sizes = range(not allow_silence, n_units + 1)
    words = list(
        islice(chain.from_iterable(combinations(range(n_units), k) for k in sizes), len(chances))
    )
    if len(words) < len(chances):
        raise ValueError(f"{n_units} units have only {len(words)} words, for {len(chances)} items")
    code = np.zeros((len(chances), n_units), bool)
    for item, word in zip(np.argsort(-chances, kind="stable"), words, strict=True):
        code[item, word] = True
    return code


def random_words(
    count: int, n_units: int, n_active: int, random: np.random.RandomState
) -> np.ndarray:
    """Drawn independently, so that two may be equal."""
    return random.random((count, n_units)).argsort(axis=1) < n_active


def shares(probabilities: ArrayLike | None, n_items: int) -> np.ndarray:
    given = np.ones(n_items) if probabilities is None else np.asarray(probabilities, float)
    if given.shape != (n_items,) or not (given.min(initial=0) >= 0 and 0 < given.sum() < np.inf):
        raise ValueError(f"probabilities must be {n_items} finite numbers, none of them negative")
    return given / given.sum()


def require_sizes(**sizes: Any) -> None:
    for name, size in sizes.items():
        require_number(size, name, 1, kind=Integral)
    if math.prod(sizes.values()) > MOST_CELLS:
        raise ValueError(
            f"A code may have {MOST_CELLS:,} cells, but {sizes} needs more; take a sample"
        )


def _distinct(n_items: int, n_words: int, draw: Any) -> np.ndarray:
    if n_items > n_words:
        raise ValueError(f"There are only {n_words:,} such words, for {n_items:,} items")
    words = draw(0)
    while len(words) < n_items:
        words = np.vstack([words, draw(n_items)])
        words = words[np.sort(np.unique(np.packbits(words, axis=1), axis=0, return_index=True)[1])]
    return words[:n_items]
