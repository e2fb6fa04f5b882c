"""Generate local, sparse, dense, coarse and ranked codes, as boolean arrays."""

import math
from collections.abc import Callable
from itertools import chain, combinations, islice
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import require_finite, require_number
from pauca._core.order import as_random_state
from pauca.codes.words import item_probabilities, require_sizes


def local(n_items: int, units_each: int = 1) -> np.ndarray:
    """Return a local, or one-hot, code: each item has units of its own.

    Parameters
    ----------
    n_items : int
        The number of items.
    units_each : int, default=1
        The number of units that each item has.

    Returns
    -------
    code : ndarray of bool, of shape (n_items, n_items * units_each)

    Examples
    --------
    >>> from pauca import codes
    >>> codes.local(2, units_each=2).astype(int)
    array([[1, 1, 0, 0],
           [0, 0, 1, 1]])
    """
    require_sizes(n_items=n_items, n_units=n_items * units_each)
    return np.eye(n_items, dtype=bool).repeat(units_each, axis=1)


def sparse(
    n_items: int,
    n_units: int,
    n_active: int,
    random_state: int | np.random.RandomState | None = None,
) -> np.ndarray:
    """Return a code of distinct random words, each with exactly `n_active` ones.

    Parameters
    ----------
    n_items : int
        The number of words.
    n_units : int
        The length of a word.
    n_active : int
        The number of ones in a word.
    random_state : int, RandomState or None, default=None
        The seed of the random draws.

    Returns
    -------
    code : ndarray of bool, of shape (n_items, n_units)

    Examples
    --------
    >>> from pauca import codes
    >>> codes.sparse(3, n_units=20, n_active=2, random_state=0).sum(axis=1)
    array([2, 2, 2])
    """
    require_sizes(n_items=n_items, n_units=n_units)
    require_number(n_active, "n_active", 0, n_units, Integral)
    random = as_random_state(random_state)
    n_possible = math.comb(n_units, n_active)
    return _distinct_words(
        n_items, n_possible, lambda count: random_words(count, n_units, n_active, random)
    )


def dense(
    n_items: int, n_units: int, random_state: int | np.random.RandomState | None = None
) -> np.ndarray:
    """Return a code of distinct random words, in which each unit is as likely on as off.

    Parameters
    ----------
    n_items : int
        The number of words.
    n_units : int
        The length of a word.
    random_state : int, RandomState or None, default=None
        The seed of the random draws.

    Returns
    -------
    code : ndarray of bool, of shape (n_items, n_units)

    Examples
    --------
    >>> from pauca import codes
    >>> codes.density(codes.dense(8, n_units=3, random_state=0))
    0.5
    """
    require_sizes(n_items=n_items, n_units=n_units)
    random = as_random_state(random_state)
    return _distinct_words(n_items, 2**n_units, lambda count: random.random((count, n_units)) < 0.5)


def coarse(
    positions: ArrayLike,
    n_units: int,
    width: float,
    random_state: int | np.random.RandomState | None = None,
) -> np.ndarray:
    """Return a coarse code: overlapping receptive fields on a circle or torus whose side is 1.

    Parameters
    ----------
    positions : array-like of shape (items,) or (items, dimensions)
        On a circle, unit i fires from `i / n_units` for the length `width`. On a torus, the fields
        are balls of diameter `width` with random centres.
    n_units : int
        The number of receptive fields.
    width : float
        The size of a field, from 0 to 1.
    random_state : int, RandomState or None, default=None
        The seed of the centres on a torus.

    Returns
    -------
    code : ndarray of bool, of shape (items, n_units)

    References
    ----------
    Hinton, McClelland and Rumelhart (1986), "Distributed representations".

    Examples
    --------
    >>> from pauca import codes
    >>> codes.coarse([0.3, 0.6], n_units=4, width=0.5).astype(int)
    array([[1, 1, 0, 0],
           [0, 1, 1, 0]])
    """
    points = np.asarray(positions, float)
    require_sizes(items=len(points), n_units=n_units)
    require_number(width, "width", 0, 1)
    require_finite(points, "positions")
    if points.ndim == 1:
        return (points[:, None] - np.arange(n_units) / n_units) % 1 < width

    centres = as_random_state(random_state).random((n_units, points.shape[1]))
    offsets = (points[:, None] - centres + 0.5) % 1 - 0.5  # the shorter way round the torus
    return np.linalg.norm(offsets, axis=-1) < width / 2


def ranked(probabilities: ArrayLike, n_units: int, allow_silence: bool = True) -> np.ndarray:
    """Return the code of least `energy`: the likelier an item, the fewer ones in its word.

    Parameters
    ----------
    probabilities : array-like of shape (items,)
        How often each item occurs, on any scale.
    n_units : int
        The length of a word.
    allow_silence : bool, default=True
        Whether the likeliest item gets the word with no active unit.

    Returns
    -------
    code : ndarray of bool, of shape (items, n_units)

    Examples
    --------
    >>> from pauca import codes
    >>> codes.ranked([0.1, 0.6, 0.3], n_units=2).astype(int)
    array([[0, 1],
           [0, 0],
           [1, 0]])
    """
    probabilities = item_probabilities(probabilities, np.size(probabilities))
    n_items = len(probabilities)
    require_sizes(items=n_items, n_units=n_units)

    sizes = range(0 if allow_silence else 1, n_units + 1)
    smallest_first = chain.from_iterable(combinations(range(n_units), size) for size in sizes)
    active_sets = list(islice(smallest_first, n_items))
    if len(active_sets) < n_items:
        raise ValueError(f"{n_units} units have only {len(active_sets)} words, for {n_items} items")

    code = np.zeros((n_items, n_units), bool)
    likeliest_first = np.argsort(-probabilities, kind="stable")
    for item, units in zip(likeliest_first, active_sets, strict=True):
        code[item, units] = True
    return code


def random_words(
    count: int, n_units: int, n_active: int, random: np.random.RandomState
) -> np.ndarray:
    """Return (count, n_units) independent words of `n_active` ones, of which two may be equal."""
    return random.random((count, n_units)).argsort(axis=1) < n_active


def _distinct_words(n_items: int, n_possible: int, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    """Return the first `n_items` distinct words that `draw` gives, of `n_possible` in all."""
    if n_items > n_possible:
        raise ValueError(f"There are only {n_possible:,} such words, for {n_items:,} items")
    words = draw(0)
    while len(words) < n_items:
        words = np.vstack([words, draw(n_items)])
        _, first_occurrences = np.unique(np.packbits(words, axis=1), axis=0, return_index=True)
        words = words[np.sort(first_occurrences)]
    return words[:n_items]
