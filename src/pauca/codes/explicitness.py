"""How factorial and how explicit a code is."""

import warnings
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr
from scipy.stats import spearmanr

from pauca._core.checks import require_number
from pauca.codes.making import binarise, shares
from pauca.codes.robustness import word_numbers

_MOST_SUBSETS, _MOST_ITEMS = 5000, 5000


def total_correlation(code: Any, probabilities: ArrayLike | None = None) -> float:
    """The units' entropies less that of the words, in bits: 0 exactly if the units are independent.

    With `probabilities`, the rows are all the words that occur. Otherwise they are a sample, and it
    warns if so many occur only once that the words' entropy is surely too low.
    """
    words = binarise(code)
    chances, numbers = shares(probabilities, len(words)), word_numbers(words)
    lonely = np.mean(np.bincount(numbers)[numbers] == 1)
    if probabilities is None and 0.05 < lonely:  # noqa: SIM300
        warnings.warn(
            f"{lonely:.0%} of the rows hold a word that occurs only once, so as a sample they "
            "overstate the total correlation. Use more rows or fewer units, or if these are all "
            "the words, give their probabilities.",
            stacklevel=2,
        )
    on = (chances @ words).clip(0, 1)
    return max(float((entr(on) + entr(1 - on)).sum() / np.log(2) - _entropy(numbers, chances)), 0.0)


def superposition_error(first: Any, second: Any, together: Any) -> float:
    """The mean number of units in which the code of two causes differs from their codes' union."""
    a, b, both = map(binarise, (first, second, together))
    if not a.shape == b.shape == both.shape:
        raise ValueError(
            f"The three codes must have one shape; got {a.shape}, {b.shape} and {both.shape}"
        )
    return float(((a | b) ^ both).sum(axis=1).mean())


def local_decodability(code: Any, aspect: ArrayLike, share: float = 0.95) -> float:
    """The fewest units that carry this share of the entropy of each item's `aspect`.

    It is infinite if all units together do not. Every subset is tried while there are at most
    5,000 of a size; after that the best one grows by a unit at a time, which gives an upper bound.
    """
    words, values = binarise(code), np.unique(aspect, return_inverse=True)[1]
    if np.shape(aspect) != (len(words),):
        raise ValueError(
            f"aspect has shape {np.shape(aspect)}, but the code has {len(words)} items"
        )
    require_number(share, "share", 0, 1)
    chances, n_units = shares(None, len(words)), words.shape[1]

    def left(units: Any) -> float:
        """The aspect's entropy, given these units."""
        few = len(units) < 16
        cells = (
            words[:, units] @ 2 ** np.arange(len(units)) if few else word_numbers(words[:, units])
        )
        return _entropy(cells * (values.max() + 1) + values, chances) - _entropy(cells, chances)

    enough, best = (1 - share) * left([]) + 1e-9, list[int]()
    if left(list(range(n_units))) > enough:
        return np.inf
    while left(best) > enough:
        if comb(n_units, len(best) + 1) <= _MOST_SUBSETS:
            best = min(map(list, combinations(range(n_units), len(best) + 1)), key=left)
        else:
            best = min(([*best, unit] for unit in range(n_units) if unit not in best), key=left)
    return len(best)


def similarity_preservation(code: Any, distances: ArrayLike) -> float:
    """The rank correlation between the items' distances, as a square matrix, and their words'.

    It is NaN if either are all equal, as a local code's are.
    """
    words, given = binarise(code), np.asarray(distances, float)
    if given.shape != (len(words),) * 2 or not 3 <= len(words) <= _MOST_ITEMS:
        raise ValueError(
            f"distances must be square, for the code's 3 to {_MOST_ITEMS:,} items; got "
            f"{given.shape} for {len(words):,}"
        )
    pairs = squareform(given, checks=False), pdist(words, "hamming")
    return float(spearmanr(*pairs).statistic) if all(map(np.ptp, pairs)) else np.nan


def _entropy(values: np.ndarray, chances: np.ndarray) -> float:
    return float(entr(np.bincount(values, chances)).sum() / np.log(2))
