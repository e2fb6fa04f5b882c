"""How well a given code survives faulty units, and the superposition of its words."""

from collections.abc import Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np

from pauca._core.checks import require_number
from pauca._core.order import as_random_state
from pauca._core.workers import blocks
from pauca.codes.generators import random_words
from pauca.codes.words import Code, binarise

# So many unions are compared with all the words at once: an efficient product, in little memory.
_UNIONS_PER_BLOCK = 64
# A block of this many Hamming distances takes 16 MB in float32.
_DISTANCES_PER_BLOCK = 2**22


class Interference(NamedTuple):
    """The result of `interference`."""

    density: float
    ghosts: float


def minimum_distance(code: Code) -> int:
    """Return the least Hamming distance between the words of two items.

    At a distance of d, the nearest word is right after any `(d - 1) // 2` flips, or `d - 1` known
    erasures.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.

    Returns
    -------
    distance : int

    Examples
    --------
    >>> from pauca import codes
    >>> codes.minimum_distance(codes.local(4, units_each=3))
    6
    """
    words = _two_or_more_words(code)
    # A word's least distance is the 0 to itself, so take the second least.
    block_minima = (
        np.partition(distances, 1, axis=1)[:, 1].min()
        for distances in _hamming_distances(words, words)
    )
    return int(min(block_minima))


def interference(
    code: Code,
    n_superposed: int,
    n_trials: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> Interference:
    """Superpose random items' words, and measure how many other words seem to be present.

    `ghost_probability` gives the theory for random words.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    n_superposed : int
        The number of items in each union.
    n_trials : int, default=1000
        The number of random unions.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    density : float
        The mean fraction of active units in a union.
    ghosts : float
        The mean fraction of the other words that lie wholly within a union.

    Examples
    --------
    >>> from pauca import codes
    >>> found = codes.interference(codes.sparse(2000, 100, 5, random_state=0), n_superposed=10)
    >>> round(found.density, 2), round(found.ghosts, 3)
    (0.4, 0.009)
    """
    words = _two_or_more_words(code)
    random = as_random_state(random_state)
    require_number(n_superposed, "n_superposed", 1, len(words) - 1, Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)

    draws = (random.choice(len(words), n_superposed, replace=False) for _ in range(n_trials))
    unions = np.array([words[items].any(axis=0) for items in draws])

    # A word lies within a union if none of its active units is outside it.
    word_columns = np.float32(words.T)
    n_within = sum(
        ((~unions[block]).astype(np.float32) @ word_columns == 0).sum()
        for block in blocks(n_trials, _UNIONS_PER_BLOCK)
    )
    ghosts = (n_within / n_trials - n_superposed) / (len(words) - n_superposed)
    return Interference(float(unions.mean()), float(ghosts))


def fault_tolerance(
    code: Code,
    flipped: int = 0,
    silenced: int = 0,
    n_trials: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> float:
    """Return the accuracy of nearest-word decoding, after random units flip or fall silent.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    flipped : int, default=0
        The number of random units that change state.
    silenced : int, default=0
        The number of random units that are then turned off.
    n_trials : int, default=1000
        The number of random items to corrupt and decode.
    random_state : int, RandomState or None, default=0
        The seed of the random draws.

    Returns
    -------
    accuracy : float
        A tie counts as a guess among the nearest words.

    Examples
    --------
    >>> from pauca import codes
    >>> codes.fault_tolerance(codes.local(4, units_each=3), flipped=2)
    1.0
    """
    words = _two_or_more_words(code)
    n_items, n_units = words.shape
    random = as_random_state(random_state)
    require_number(flipped, "flipped", 0, n_units, Integral)
    require_number(silenced, "silenced", 0, n_units, Integral)
    require_number(n_trials, "n_trials", 1, kind=Integral)

    items = random.randint(n_items, size=n_trials)
    is_flipped = random_words(n_trials, n_units, flipped, random)
    is_silenced = random_words(n_trials, n_units, silenced, random)
    corrupted = (words[items] ^ is_flipped) & ~is_silenced

    accuracies = []
    start = 0
    for distances in _hamming_distances(corrupted, words):
        is_nearest = distances == distances.min(axis=1, keepdims=True)
        true_items = items[start : start + len(distances)]
        accuracies.append(is_nearest[range(len(distances)), true_items] / is_nearest.sum(axis=1))
        start += len(distances)
    return float(np.concatenate(accuracies).mean())


def _two_or_more_words(code: Code) -> np.ndarray:
    """Return the binary words of a code, which must have at least two items."""
    words = binarise(code)
    if len(words) < 2:
        raise ValueError("The code needs at least two items")
    return words


def _hamming_distances(queries: np.ndarray, words: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the (queries, items) Hamming distances to every word, a block of queries at a time."""
    word_signs = np.float32(2 * words.T - 1)
    for block in blocks(len(queries), 1 + _DISTANCES_PER_BLOCK // len(words)):
        query_signs = (2 * queries[block] - 1).astype(np.float32)
        yield (words.shape[1] - query_signs @ word_signs) / 2
