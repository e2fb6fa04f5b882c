"""What a given code costs in spikes and bits, and how finely it resolves positions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from pauca.codes.words import Code, binarise, item_probabilities, word_ids


def density(code: Code, probabilities: ArrayLike | None = None) -> float:
    """Return the expected fraction of active units.

    Above a half, the complementary code is sparser and as good.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    probabilities : array-like of shape (items,), optional
        How often each item occurs, on any scale. By default, all are equally likely.

    Returns
    -------
    density : float

    Examples
    --------
    >>> from pauca import codes
    >>> codes.density(codes.local(4))
    0.25
    """
    return energy(code, probabilities) / np.shape(code)[1]


def energy(code: Code, probabilities: ArrayLike | None = None) -> float:
    """Return the expected number of active units.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    probabilities : array-like of shape (items,), optional
        How often each item occurs, on any scale. By default, all are equally likely.

    Returns
    -------
    energy : float

    Examples
    --------
    >>> from pauca import codes
    >>> codes.energy([[1, 0], [1, 1]], probabilities=[0.75, 0.25])
    1.25
    """
    words = binarise(code)
    return float(item_probabilities(probabilities, len(words)) @ words.sum(axis=1))


def description_length(
    code: Code, probabilities: ArrayLike | None = None, as_set: bool = False
) -> float:
    """Return the expected bits to store a word as a count and the indices of its active units.

    With k of N units active, that is `log2(N + 1) + k log2(N)`.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    probabilities : array-like of shape (items,), optional
        How often each item occurs, on any scale. By default, all are equally likely.
    as_set : bool, default=False
        Whether to store the active units as an unordered set, in `log2(C(N, k))` bits.

    Returns
    -------
    bits : float

    Examples
    --------
    >>> from pauca import codes
    >>> round(codes.description_length(codes.local(4)), 2)
    4.32
    """
    words = binarise(code)
    n_units = words.shape[1]
    n_active = words.sum(axis=1)
    if as_set:
        log_n_sets = gammaln(n_units + 1) - gammaln(n_active + 1) - gammaln(n_units - n_active + 1)
        index_bits = log_n_sets / np.log(2)
    else:
        index_bits = n_active * np.log2(n_units)
    count_bits = np.log2(n_units + 1)
    return float(count_bits + item_probabilities(probabilities, len(words)) @ index_bits)


def redundancy(code: Code) -> float:
    """Return the number of units, less the bits that it takes to tell the distinct words apart.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.

    Returns
    -------
    bits : float

    Examples
    --------
    >>> from pauca import codes
    >>> codes.redundancy(codes.local(8))
    5.0
    """
    words = binarise(code)
    n_distinct = 1 + word_ids(words).max()
    return float(words.shape[1] - np.log2(n_distinct))


def resolution(code: Code, positions: ArrayLike, period: float | None = None) -> float:
    """Return the RMS error in decoding each item's position as the mean of all with its word.

    Parameters
    ----------
    code : array-like, sparse matrix or frame of shape (items, units)
        A unit is active where it is not zero.
    positions : array-like of shape (items,) or (items, dimensions)
        Where each item lies.
    period : float, optional
        The length of a circle or the side of a torus, if the positions wrap around.

    Returns
    -------
    error : float
        In the units of `positions`.

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import codes
    >>> positions = (np.arange(2000) + 0.5) / 2000
    >>> narrow, broad = (codes.coarse(positions, 20, width) for width in (0.05, 0.225))
    >>> [round(codes.resolution(code, positions, period=1), 3) for code in (narrow, broad)]
    [0.014, 0.007]
    """
    ids = word_ids(binarise(code))
    points = np.asarray(positions, float)
    if len(points) != len(ids):
        raise ValueError(f"There are {len(points)} positions, but the code has {len(ids)} items")
    points = points.reshape(len(ids), -1)

    # Offsets from the first item with the same word can be averaged even where positions wrap.
    _, first_items = np.unique(ids, return_index=True)
    offsets = points - points[first_items][ids]
    if period is not None:
        offsets = (offsets + period / 2) % period - period / 2

    means = np.transpose([np.bincount(ids, column) / np.bincount(ids) for column in offsets.T])
    return float(np.sqrt(((offsets - means[ids]) ** 2).sum(axis=1).mean()))
