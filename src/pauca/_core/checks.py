"""Checks that keep bad arrays away from the kernels, without copying good ones."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pauca._core.aliases import AnyArray, RowBlock
from pauca._core.devices import Device, on_host

RandomStateLike = int | np.random.RandomState | None
"""A seed or a generator, as scikit-learn's `random_state` takes them."""


def as_matrix(values: ArrayLike, name: str) -> np.ndarray:
    """Return `values` as a 2-D array of real numbers, in the dtype and layout that it came in."""
    if scipy.sparse.issparse(values):
        raise TypeError(f"{name} is a sparse matrix; pass a dense one, such as {name}.toarray()")

    matrix = np.asarray(unmasked(values))
    if matrix.ndim != 2:
        remedy = f"; pass a single row as {name}[None]" if matrix.ndim == 1 else ""
        raise ValueError(f"{name} must have 2 dimensions, but has shape {matrix.shape}{remedy}")

    if matrix.dtype == object:
        from pandas import isna  # slow to import, and only a frame's own gaps need it

        try:
            return np.where(isna(matrix), np.nan, matrix).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold real numbers only: {error}") from error
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, but has dtype {matrix.dtype}")
    return matrix


def is_plain(X: object) -> bool:
    """Return whether `X` is a real NumPy matrix already, which needs none of the slower checks."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def unmasked(values: RowBlock) -> RowBlock:
    """Return a masked array with NaN in its hidden cells, which `np.asarray` would reveal."""
    return np.where(values.mask, np.nan, values.data) if np.ma.is_masked(values) else values


def require_finite(block: AnyArray, name: str, first_row: int = 0, allow_nan: bool = False) -> None:
    """Raise a ValueError that names the first cell to be infinite, or NaN unless that is allowed.

    The block holds the rows of the array called `name` from `first_row` on.
    """
    device = Device.of(block)
    if device is not None:
        xp = device.xp
        if not xp.any(xp.isinf(block) if allow_nan else ~xp.isfinite(block)):
            return
        block = on_host(block)

    is_valid = np.isfinite(block)
    if is_valid.all():
        return
    if allow_nan:
        is_valid = ~np.isinf(block)
        if is_valid.all():
            return

    row, *rest = np.unravel_index(np.argmin(is_valid), block.shape)
    cell = f"{name}[{', '.join(str(i) for i in (first_row + row, *rest))}]"
    if np.isnan(block[row, *rest]):
        raise ValueError(f"{cell} is NaN; fill in missing values first, or drop their rows")
    raise ValueError(f"{cell} is infinite")


def require_number(
    value: Any, name: str, least: float, most: float = np.inf, kind: type = Real
) -> None:
    """Raise a ValueError unless `value` is a finite `Real` or `Integral` within closed bounds."""
    is_of_kind = isinstance(value, kind)
    if is_of_kind and least <= value <= most and value != np.inf:
        return
    noun = "a whole number" if kind is Integral else "a finite number"
    bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
    raise ValueError(f"{name} must be {noun} {bounds}; got {value!r}")


def require_choice(value: object, name: str, choices: tuple[object, ...]) -> None:
    """Raise a ValueError unless `value` is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def result_dtype(X: np.ndarray) -> np.dtype:
    """Return the dtype of results for `X`: float32 for float32, and float64 for all else."""
    return np.dtype(np.float32 if X.dtype.type is np.float32 else np.float64)
