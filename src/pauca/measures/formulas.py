"""The measures of sparseness that have a formula.

Willmore and Tolhurst (2001) compare most of them as measures of neural codes, and Hurley and
Rickard (2009) by their axioms.
"""

from collections.abc import Callable

import numpy as np

from pauca._core.checks import require_number
from pauca.measures.moments import VectorMoments, moments_of
from pauca.measures.vectors import Negative, PerVector, Responses, Vectors
from pauca.penalties import L1, Penalty

# Rounding of the mean alone can give a constant vector this relative variance, so it counts as 0.
_ROUNDING_VARIANCE = 1e-26

FROM_TREVES_ROLLS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "coefficient_of_variation": lambda ratio, n: np.sqrt(1 / ratio - 1),
    "treves_rolls": lambda ratio, n: ratio,
    "vinje_gallant": lambda ratio, n: (1 - ratio) / (1 - 1 / _nan_below_two(n)),
    "hoyer": lambda ratio, n: (1 - np.sqrt(ratio)) / (1 - 1 / np.sqrt(_nan_below_two(n))),
}
"""For rates, these four measures are functions of the Treves-Rolls ratio and the length n."""

CLOSED_FORMS = ("activity_ratio", "kurtosis", *FROM_TREVES_ROLLS)
"""The measures that follow from a vector's moments."""


def activity_ratio(
    x: Responses, axis: int = -1, *, threshold: float = 0.0, negative: Negative = "keep"
) -> PerVector:
    """Return the fraction of cells whose magnitude is above `threshold`.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    threshold : float, default=0.0
        A cell is active if its magnitude is above this.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.

    Returns
    -------
    ratio : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    Examples
    --------
    >>> from pauca import measures
    >>> measures.activity_ratio([0, 0, 1, 3])
    0.5
    """
    require_number(threshold, "threshold", 0)
    vectors = Vectors(x, axis, negative)
    return vectors.as_result(closed_form("activity_ratio", moments_of(vectors, threshold)))


def kurtosis(x: Responses, axis: int = -1, *, negative: Negative = "keep") -> PerVector:
    """Return the excess kurtosis, `mean((x - mean)^4) / variance^2 - 3`.

    It is 0 for a Gaussian, 3 for a Laplace distribution, and NaN for a constant. It cannot tell a
    density of p from one of 1 - p, so keep it for signed responses.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.

    Returns
    -------
    kurtosis : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.kurtosis([-1, 0, 0, 0, 0, 0, 0, 0, 0, 1]), 3)
    2.0
    """
    return _measure("kurtosis", x, axis, negative)


def coefficient_of_variation(
    x: Responses, axis: int = -1, *, negative: Negative = "keep"
) -> PerVector:
    """Return the standard deviation of rates, with `ddof=0`, over their mean.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero. With "keep", any such value is an error.

    Returns
    -------
    coefficient : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.coefficient_of_variation([0, 0, 1, 3]), 3)
    1.225
    """
    return _measure("coefficient_of_variation", x, axis, negative)


def treves_rolls(x: Responses, axis: int = -1, *, negative: Negative = "keep") -> PerVector:
    """Return the Treves-Rolls ratio of rates, `mean(x)^2 / mean(x^2)`.

    Unlike most measures, it is 1 when flat and falls with sparseness, to 1/n.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero. With "keep", any such value is an error.

    Returns
    -------
    ratio : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    References
    ----------
    Treves and Rolls (1991), "What determines the capacity of autoassociative memories in the
    brain?"

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.treves_rolls([0, 0, 1, 3]), 3)
    0.4
    """
    return _measure("treves_rolls", x, axis, negative)


def vinje_gallant(x: Responses, axis: int = -1, *, negative: Negative = "keep") -> PerVector:
    """Return Vinje and Gallant's sparseness of n rates, `(1 - treves_rolls) / (1 - 1/n)`.

    It is 0 when flat, and 1 with a single active cell.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero. With "keep", any such value is an error.

    Returns
    -------
    sparseness : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    References
    ----------
    Vinje and Gallant (2000), "Sparse coding and decorrelation in primary visual cortex during
    natural vision".

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.vinje_gallant([0, 0, 1, 3]), 3)
    0.8
    """
    return _measure("vinje_gallant", x, axis, negative)


def hoyer(x: Responses, axis: int = -1, *, negative: Negative = "keep") -> PerVector:
    """Return Hoyer's sparseness of n values, `(sqrt(n) - L1 / L2) / (sqrt(n) - 1)`.

    It is 0 when flat, and 1 with a single active cell.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.

    Returns
    -------
    sparseness : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    References
    ----------
    Hoyer (2004), "Non-negative matrix factorization with sparseness constraints".

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.hoyer([0, 0, 1, 3]), 3)
    0.735
    """
    return _measure("hoyer", x, axis, negative)


def gini(x: Responses, axis: int = -1, *, negative: Negative = "keep") -> PerVector:
    """Return the Gini index of n magnitudes: 0 when flat, and 1 - 1/n with a single active cell.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.

    Returns
    -------
    index : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    References
    ----------
    Hurley and Rickard (2009), "Comparing measures of sparsity".

    Examples
    --------
    >>> from pauca import measures
    >>> round(measures.gini([0, 0, 1, 3]), 3)
    0.625
    """
    vectors = Vectors(x, axis, negative)
    return vectors.as_result(gini_of(vectors))


def penalty(
    x: Responses, axis: int = -1, *, penalty: Penalty | None = None, negative: Negative = "keep"
) -> PerVector:
    """Return the mean of a sparsity penalty. Unlike most measures, it depends on the scale of `x`.

    Parameters
    ----------
    x : array-like, sparse matrix or frame
        The responses, with NaN where one was not recorded.
    axis : int, default=-1
        The axis along which to measure.
    penalty : Penalty, optional
        One of `pauca.penalties`. By default, it is the absolute value.
    negative : {"keep", "clip", "absolute", "shift"}, default="keep"
        What to do with values below zero.

    Returns
    -------
    mean : float, ndarray or Series
        One value for each vector, in the shape of `x` without `axis`.

    Examples
    --------
    >>> from pauca import measures
    >>> measures.penalty([0, 0, -1, 3])
    1.0
    """
    vectors = Vectors(x, axis, negative)
    penalise = (penalty or L1()).value
    n_observed = moments_of(vectors).n_observed

    # A missing cell is taken as 0, whose penalty is 0.
    if vectors.sparse:
        penalties = penalise(np.nan_to_num(vectors.csr.data))
        totals = np.bincount(vectors.row_indices, penalties, len(n_observed))
    else:
        has_missing = n_observed.min() < vectors.matrix.shape[1]

        def row_totals(block: np.ndarray) -> np.ndarray:
            return penalise(np.nan_to_num(block) if has_missing else block).sum(axis=1)

        totals = np.concatenate(list(vectors.map_blocks(row_totals)))
    return vectors.as_result(totals / np.where(n_observed > 0, n_observed, np.nan))


@np.errstate(invalid="ignore", divide="ignore")
def closed_form(name: str, moments: VectorMoments) -> np.ndarray:
    """Return one of `CLOSED_FORMS`, with shape (vectors,).

    A measure of rates is NaN for a vector with a negative value.
    """
    if name == "activity_ratio":
        return moments.n_active / moments.n_observed

    variance = np.where(moments.variance <= _ROUNDING_VARIANCE, 0, moments.variance)
    if name == "kurtosis":
        return np.where(variance > 0, moments.fourth_central_moment / variance**2 - 3, np.nan)

    if name == "coefficient_of_variation":
        values = np.sqrt(variance)
    else:
        # The numerator is the squared mean absolute value, which is 1 in these units. Hoyer's
        # measure is defined by it, and for rates it equals the squared mean.
        ratio = np.minimum(1 / (moments.mean**2 + variance), 1)
        values = FROM_TREVES_ROLLS[name](ratio, moments.n_observed)
    return values if name == "hoyer" else np.where(moments.n_negative, np.nan, values)


def gini_of(vectors: Vectors) -> np.ndarray:
    """Return the Gini indices, with shape (vectors,).

    With n magnitudes m in falling order, and ranks from 0, the index is
    `1 - 2 sum((rank + 1/2) m) / (n sum(m))`.
    """
    midranks = np.arange(vectors.matrix.shape[1]) + 0.5
    rank_sums = _sparse_rank_sums if vectors.sparse else _dense_rank_sums
    rank_weighted, l1_norm, n_observed = rank_sums(vectors, midranks)
    if np.isinf(l1_norm).any():
        raise ValueError(f"Vector {np.isinf(l1_norm).argmax()} of x holds an infinite value")
    denominator = np.where(l1_norm > 0, l1_norm * n_observed, np.nan)
    return np.maximum(1 - 2 * rank_weighted / denominator, 0)


def require_rates(name: str, n_negative: float) -> None:
    """Raise an error if the measure of this name, which is for rates, met negative values."""
    if n_negative:
        raise ValueError(
            f"{name} is for rates, but x has {n_negative:,.0f} negative value(s). Add the baseline "
            "back, or choose a rule with negative='clip', 'absolute' or 'shift'."
        )


def _dense_rank_sums(vectors: Vectors, midranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each vector's rank-weighted sum of magnitudes, L1 norm and number observed."""
    # Magnitudes are negated so that they sort in falling order with NaN last. This undoes the sign.
    weights = -np.array([midranks, np.ones(len(midranks))]).T

    def block_sums(block: np.ndarray) -> np.ndarray:
        negated = np.abs(block, order="C")
        np.negative(negated, out=negated)
        negated.sort()

        n_observed = np.full(len(block), len(midranks))
        if np.isnan(negated[:, -1]).any():
            missing = np.isnan(negated)
            negated[missing] = 0
            n_observed -= missing.sum(axis=1)
        return np.column_stack([negated @ weights, n_observed])

    return tuple(np.concatenate(list(vectors.map_blocks(block_sums))).T)


def _sparse_rank_sums(vectors: Vectors, midranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return what `_dense_rank_sums` does. Implicit zeros rank last, and add nothing."""
    rows = vectors.row_indices
    magnitudes = abs(vectors.csr.data)
    magnitudes = magnitudes[np.lexsort((-magnitudes, rows))]
    cell_midranks = midranks[np.arange(len(magnitudes)) - vectors.csr.indptr[rows]]
    observed = np.nan_to_num(magnitudes, posinf=np.inf)

    n_vectors, length = vectors.csr.shape
    rank_weighted = np.bincount(rows, cell_midranks * observed, n_vectors)
    l1_norm = np.bincount(rows, observed, n_vectors)
    n_missing = np.bincount(rows, np.isnan(magnitudes), n_vectors)
    return rank_weighted, l1_norm, length - n_missing


def _nan_below_two(lengths: np.ndarray) -> np.ndarray:
    """Return the lengths with NaN for a single cell, which is as flat as it is sparse."""
    return np.where(lengths > 1, lengths, np.nan)


def _measure(name: str, x: Responses, axis: int, negative: Negative) -> PerVector:
    """Return one of `CLOSED_FORMS` for a user's input, refusing negative rates."""
    vectors = Vectors(x, axis, negative)
    moments = moments_of(vectors)
    if name not in ("kurtosis", "hoyer"):
        require_rates(name, moments.n_negative.sum())
    return vectors.as_result(closed_form(name, moments))
