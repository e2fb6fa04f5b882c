"""The measures that have a formula.

Each takes an array, a SciPy sparse matrix or a frame, and measures along `axis`. NaN marks a cell
that was not recorded. A vector for which a measure is undefined, such as a silent one, gets NaN.

`negative` says what to do with values below zero: "keep" them, which a measure of rates refuses;
"clip" them to zero; take "absolute" values; or "shift" all of `x` so that its least is zero.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pauca._core.checks import require_number
from pauca.measures.sums import Sums, sums_of
from pauca.measures.vectors import Negative, Vectors
from pauca.penalties import L1, Penalty

_CONSTANT = 1e-26  # a relative variance that rounding of the mean alone can give


FROM_TREVES_ROLLS: dict[str, Callable[[Any, Any], Any]] = {
    "coefficient_of_variation": lambda ratio, count: np.sqrt(1 / ratio - 1),
    "treves_rolls": lambda ratio, count: ratio,
    "vinje_gallant": lambda ratio, count: (1 - ratio) / (1 - 1 / _several(count)),
    "hoyer": lambda ratio, count: (1 - np.sqrt(ratio)) / (1 - 1 / np.sqrt(_several(count))),
}
"""For rates, these four are one quantity in different forms."""
CLOSED_FORMS = ("activity_ratio", "kurtosis", *FROM_TREVES_ROLLS)


@np.errstate(invalid="ignore", divide="ignore")
def closed_form(name: str, sums: Sums) -> np.ndarray:
    """A measure of rates is NaN for a vector with a negative value."""
    if name == "activity_ratio":
        return sums.active / sums.count
    variance = sums.variance * (sums.variance > _CONSTANT)
    if name == "kurtosis":
        return np.where(variance > 0, sums.fourth / variance**2 - 3, np.nan)
    if name == "coefficient_of_variation":
        values = np.sqrt(variance)
    else:  # Hoyer's measure takes the mean absolute value, which is 1 here, in place of the mean
        values = FROM_TREVES_ROLLS[name](np.minimum(1 / (sums.mean**2 + variance), 1), sums.count)
    return values if name == "hoyer" else np.where(sums.negative, np.nan, values)


def activity_ratio(
    x: Any, axis: int = -1, *, threshold: float = 0.0, negative: Negative = "keep"
) -> Any:
    """The share of cells whose size is above `threshold`."""
    require_number(threshold, "threshold", 0)
    vectors = Vectors(x, axis, negative)
    return vectors.shaped(closed_form("activity_ratio", sums_of(vectors, threshold)))


def kurtosis(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """mean((x - mean)^4) / variance^2 - 3: 0 for a Gaussian, and 3 for a Laplace distribution."""
    return _measured("kurtosis", x, axis, negative)


def coefficient_of_variation(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """The standard deviation, with ddof=0, over the mean."""
    return _measured("coefficient_of_variation", x, axis, negative)


def treves_rolls(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """mean(x)^2 / mean(x^2). Unlike most measures, it is 1 when flat and falls with sparseness."""
    return _measured("treves_rolls", x, axis, negative)


def vinje_gallant(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """(1 - treves_rolls) / (1 - 1/n): 0 when flat, and 1 with a single active cell.

    >>> round(vinje_gallant([0, 0, 1, 3]), 3)
    0.8
    """
    return _measured("vinje_gallant", x, axis, negative)


def hoyer(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """(sqrt(n) - L1 / L2) / (sqrt(n) - 1): 0 when flat, and 1 with a single active cell."""
    return _measured("hoyer", x, axis, negative)


def gini(x: Any, axis: int = -1, *, negative: Negative = "keep") -> Any:
    """The inequality of the cells' sizes: 0 when flat, and 1 - 1/n with a single active cell."""
    vectors = Vectors(x, axis, negative)
    return vectors.shaped(gini_of(vectors))


def penalty(
    x: Any, axis: int = -1, *, penalty: Penalty | None = None, negative: Negative = "keep"
) -> Any:
    """The mean of a penalty from `pauca.penalties`, by default of |x|. It depends on the units."""
    vectors, value = Vectors(x, axis, negative), (penalty or L1()).value
    count = sums_of(vectors).count
    if vectors.sparse:
        totals = np.bincount(vectors.owners, value(np.nan_to_num(vectors.matrix.data)), len(count))
    else:
        known = np.nan_to_num if count.min() < vectors.matrix.shape[1] else np.asarray
        totals = _joined(vectors, lambda block: value(known(block)).sum(axis=1))
    return vectors.shaped(totals / np.where(count > 0, count, np.nan))


def gini_of(vectors: Vectors) -> np.ndarray:
    """With sizes in falling order, it is 1 - 2 sum((rank + 1/2) size) / (n sum(size))."""
    ranks = np.arange(vectors.matrix.shape[1]) + 0.5
    by_rank = -np.array([ranks, np.ones(len(ranks))]).T

    def sums(block: np.ndarray) -> np.ndarray:
        sizes = np.abs(block, order="C")
        np.negative(sizes, out=sizes).sort()
        gaps = np.isnan(sizes) if np.isnan(sizes[:, -1]).any() else np.zeros((len(sizes), 0), bool)
        if gaps.size:
            sizes[gaps] = 0
        return np.column_stack([sizes @ by_rank, len(ranks) - gaps.sum(axis=1)])

    if vectors.sparse:
        owners, sizes = vectors.owners, abs(vectors.matrix.data)
        sizes = sizes[np.lexsort((-sizes, owners))]
        own_ranks, known = (
            ranks[np.arange(len(sizes)) - vectors.matrix.indptr[owners]],
            np.nan_to_num(sizes, posinf=np.inf),
        )
        parts = own_ranks * known, known, np.isnan(sizes)
        weighted, total, gaps = (
            np.bincount(owners, part, vectors.matrix.shape[0]) for part in parts
        )
        count = len(ranks) - gaps
    else:
        weighted, total, count = _joined(vectors, sums).T
    if np.isinf(total).any():
        raise ValueError(f"Vector {np.isinf(total).argmax()} of x holds an infinite value")
    return np.maximum(1 - 2 * weighted / np.where(total > 0, total * count, np.nan), 0)


def require_rates(name: str, n_negative: float) -> None:
    if n_negative:
        raise ValueError(
            f"{name} is for rates, but x has {n_negative:,.0f} negative value(s). Add the baseline "
            "back, or choose a rule with negative='clip', 'absolute' or 'shift'."
        )


def _several(count: Any) -> Any:
    return np.where(count > 1, count, np.nan)


def _joined(vectors: Vectors, step: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.concatenate(list(vectors.by_blocks(step)))


def _measured(name: str, x: Any, axis: int, negative: Negative) -> Any:
    vectors = Vectors(x, axis, negative)
    sums = sums_of(vectors)
    if name not in ("kurtosis", "hoyer"):
        require_rates(name, sums.negative.sum())
    return vectors.shaped(closed_form(name, sums))
