"""Checks that keep bad arrays away from the kernels, without copying good ones."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pauca._core.devices import Device, on_host

RandomStateLike = int | np.random.RandomState | None
"""What scikit-learn's `random_state` may be."""


def as_matrix(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as a 2-D array of real numbers, in the dtype and layout that it came in."""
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


def is_plain(X: Any) -> bool:
    """Whether it is a matrix of real numbers already, which needs none of the slower checks."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def unmasked(values: Any) -> Any:
    """Turn a masked array's hidden cells into NaN; `np.asarray` would reveal them."""
    return np.where(values.mask, np.nan, values.data) if np.ma.is_masked(values) else values


def require_finite(
    block: np.ndarray, name: str, first_row: int = 0, allow_nan: bool = False
) -> None:
    """Name the first bad cell in a block that starts at `first_row`."""
    if device := Device.of(block):
        if not device.xp.any(device.xp.isinf(block) if allow_nan else ~device.xp.isfinite(block)):
            return
        block = on_host(block)
    finite = np.isfinite(block)
    if finite.all() or (allow_nan and (finite := ~np.isinf(block)).all()):
        return
    row, *rest = np.unravel_index(np.argmin(finite), block.shape)
    cell = f"{name}[{', '.join(str(i) for i in (first_row + row, *rest))}]"
    if np.isnan(block[row, *rest]):
        raise ValueError(f"{cell} is NaN; fill in missing values first, or drop their rows")
    raise ValueError(f"{cell} is infinite")


def require_number(
    value: Any, name: str, least: float, most: float = np.inf, kind: Any = Real
) -> None:
    if isinstance(value, kind) and least <= value <= most and value != np.inf:
        return
    noun = "a whole number" if kind is Integral else "a finite number"
    bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
    raise ValueError(f"{name} must be {noun} {bounds}; got {value!r}")


def require_choice(value: Any, name: str, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def result_dtype(X: np.ndarray) -> np.dtype:
    """float32 stays float32, and everything else gives float64."""
    return np.dtype(np.float32 if X.dtype.type is np.float32 else np.float64)
