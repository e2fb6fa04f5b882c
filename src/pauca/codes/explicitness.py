"""How factorial and how explicit a code is."""

import warnings
from collections.abc import Iterable
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr
from scipy.stats import spearmanr

from pauca._core.checks import require_number
from pauca.codes.words import Code, binarise, item_probabilities, word_ids

# The fraction of rows whose word occurs once estimates the probability of all unseen words (Good,
# 1953). Above this, the plug-in entropy misses enough to warn of.
_MAX_SINGLETON_FRACTION = 0.05
# Each subset costs a pass over the items, so beyond this many the search becomes greedy.
_MAX_SUBSETS = 5000
# All pairs of items are ranked, which is 12 million at this size.
_MAX_RANKED_ITEMS = 5000
# Words of fewer units than this are read as binary numbers, which is quicker than sorting them.
_FEW_UNITS = 16
# Entropies that differ by fewer bits than this differ by rounding.
_ENTROPY_TOLERANCE = 1e-9


def total_correlation(code: Code, probabilities: ArrayLike | None = None) -> float:
    """Return the sum of the units' entropies less the words' entropy, in bits.

    It is 0 exactly if the code is factorial, which is to say that its units are independent.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    probabilities : array-like of shape (items,), optional
        With these, the rows are all the words that occur. Otherwise they are a sample, and there is
        a warning if so many occur only once that the words' entropy is surely too low.

    Returns
    -------
    bits : float

    References
    ----------
    Watanabe (1960), "Information theoretical analysis of multivariate correlation".

    Examples
    --------
    >>> from pauca import codes
    >>> xor = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> round(codes.total_correlation(xor, probabilities=[0.25] * 4), 3)
    1.0
    """
    words = binarise(code)
    weights = item_probabilities(probabilities, len(words))
    ids = word_ids(words)

    singleton_fraction = np.mean(np.bincount(ids)[ids] == 1)
    if probabilities is None and singleton_fraction > _MAX_SINGLETON_FRACTION:
        warnings.warn(
            f"{singleton_fraction:.0%} of the rows hold a word that occurs only once, so as a "
            "sample they overstate the total correlation. Use more rows or fewer units, or if "
            "these are all the words, give their probabilities.",
            stacklevel=2,
        )

    marginals = (weights @ words).clip(0, 1)
    marginal_entropy = (entr(marginals) + entr(1 - marginals)).sum() / np.log(2)
    return max(float(marginal_entropy - _entropy(ids, weights)), 0.0)


def superposition_error(first: Code, second: Code, together: Code) -> float:
    """Return the mean Hamming distance between the code of two causes and their codes' union.

    Parameters
    ----------
    first, second : array-like, sparse matrix or frame of shape (items, units)
        The words for each of two causes alone.
    together : array-like, sparse matrix or frame of shape (items, units)
        The words for both at once.

    Returns
    -------
    error : float
        A number of units, which is 0 if the causes simply superpose.

    Examples
    --------
    >>> from pauca import codes
    >>> codes.superposition_error([[1, 0, 0]], [[0, 1, 0]], together=[[1, 1, 1]])
    1.0
    """
    a, b, both = map(binarise, (first, second, together))
    if not a.shape == b.shape == both.shape:
        raise ValueError(
            f"The three codes must have one shape; got {a.shape}, {b.shape} and {both.shape}"
        )
    return float(((a | b) ^ both).sum(axis=1).mean())


def local_decodability(code: Code, aspect: ArrayLike, share: float = 0.95) -> float:
    """Return the fewest units whose mutual information with `aspect` is `share` of its entropy.

    Every subset is tried while there are at most 5,000 of a size. After that, the best one grows by
    a unit at a time, which gives an upper bound.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    aspect : array-like of shape (items,)
        A discrete label for each item.
    share : float, default=0.95
        The fraction of the aspect's entropy that the units must carry.

    Returns
    -------
    n_units : int or float
        It is infinite if all the units together do not carry enough.

    Examples
    --------
    >>> from pauca import codes
    >>> code = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> codes.local_decodability(code, [0, 0, 1, 1]), codes.local_decodability(code, [0, 1, 1, 0])
    (1, 2)
    """
    words = binarise(code)
    n_items, n_units = words.shape
    _, aspect_ids = np.unique(aspect, return_inverse=True)
    if np.shape(aspect) != (n_items,):
        raise ValueError(f"aspect has shape {np.shape(aspect)}, but the code has {n_items} items")
    require_number(share, "share", 0, 1)
    weights = item_probabilities(None, n_items)

    def conditional_entropy(units: list[int]) -> float:
        """Return the aspect's entropy given these units, in bits."""
        if len(units) < _FEW_UNITS:
            ids = words[:, units] @ 2 ** np.arange(len(units))
        else:
            ids = word_ids(words[:, units])
        joint_ids = ids * (aspect_ids.max() + 1) + aspect_ids
        return _entropy(joint_ids, weights) - _entropy(ids, weights)

    target = (1 - share) * conditional_entropy([]) + _ENTROPY_TOLERANCE
    if conditional_entropy(list(range(n_units))) > target:
        return np.inf

    best: list[int] = []
    candidates: Iterable[list[int]]
    while conditional_entropy(best) > target:
        if comb(n_units, len(best) + 1) <= _MAX_SUBSETS:
            candidates = map(list, combinations(range(n_units), len(best) + 1))
        else:
            candidates = ([*best, unit] for unit in range(n_units) if unit not in best)
        best = min(candidates, key=conditional_entropy)
    return len(best)


def similarity_preservation(code: Code, distances: ArrayLike) -> float:
    """Return Spearman's correlation between the items' distances and their words' Hamming ones.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        It may have 3 to 5,000 items.
    distances : array-like of shape (items, items)
        The distances between the items themselves.

    Returns
    -------
    correlation : float
        It is NaN if either set of distances is constant, as a local code's is.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import codes
    >>> thermometer = np.tri(5)
    >>> distances = abs(np.arange(5)[:, None] - np.arange(5))
    >>> round(codes.similarity_preservation(thermometer, distances), 3)
    1.0
    """
    words = binarise(code)
    given = np.asarray(distances, float)
    if given.shape != (len(words),) * 2 or not 3 <= len(words) <= _MAX_RANKED_ITEMS:
        raise ValueError(
            f"distances must be square, for the code's 3 to {_MAX_RANKED_ITEMS:,} items; got "
            f"{given.shape} for {len(words):,}"
        )
    item_distances = squareform(given, checks=False)
    word_distances = pdist(words, "hamming")
    if np.ptp(item_distances) == 0 or np.ptp(word_distances) == 0:
        return np.nan
    return float(spearmanr(item_distances, word_distances).statistic)


def _entropy(ids: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the entropy, in bits, of the integer ids of items that have these probabilities."""
    return float(entr(np.bincount(ids, probabilities)).sum() / np.log(2))
