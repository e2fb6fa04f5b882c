"""Where dictionary learning starts: the data's scale, a penalty to suit it, and first atoms.

Throughout, `X` is (rows, features), and NaN in it is missing.
"""

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import as_matrix, require_finite
from pauca._core.devices import Device, on_host, take_rows
from pauca._core.order import ShuffledOrder
from pauca._core.workers import Workers
from pauca.penalties import Penalty, Power
from pauca.sparse.arrays import Array
from pauca.sparse.solvers.goal import Goal

_SAMPLE_CELLS = 2**18  # enough for a steady scale, and quick however large the data is
_MIN_SAMPLE_ROWS = 1024  # so that about ten lie beyond the quantile below
_USUAL_QUANTILE = 0.99  # rows beyond it may be outliers, so they set no scale
_LEAST_DEVIATION = 1e-6  # of the rows' magnitudes; columns that vary by less count as constant
_OUTLIER_FACTOR = 10  # a row this many times as long as the usual ones is an outlier
_MAX_ROW_NORM = 1e18  # float32 can still hold its square
_WIDEST_RANGE = 1e15  # beyond this many times the scale, a value's square overflows the sums

_HOST_BLOCK_CELLS = 2**18  # stays in the cache while its largest and smallest are found
_DEVICE_BLOCK_CELLS = 2**26  # more, as a GPU needs much work for each call

_ROW_NORM_PER_ALPHA = 8  # at least, or short rows would get no code
_FLAT_ELASTICITY = 0.2  # x S'(x) / S(x) is 1 for the lasso; below this, a penalty is nearly flat
_QUADRATIC_ELASTICITY = 1.5  # and above this, nearly quadratic


def robust_scale(X: Array) -> float:
    """Return the data's scale: a robust standard deviation of the cells about their columns' means.

    If the columns are constant, it is taken about zero, so the result is 0 only if all of `X` is.
    The largest hundredth of the rows are winsorised, so that a few outliers cannot set the scale.
    """
    sample = _sample(X)
    observed = ~np.isnan(sample)
    sample[~observed] = 0
    peaks = np.maximum(sample.max(axis=1), -sample.min(axis=1))
    if not peaks.any():
        return largest_magnitude(X)

    cap = np.quantile(peaks[peaks > 0], _USUAL_QUANTILE, method="lower")
    sample /= np.maximum(peaks, cap)[:, None]
    means = sample.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
    deviation = np.sqrt(np.mean((sample - means) ** 2, where=observed))
    if deviation > _LEAST_DEVIATION:
        return float(cap * deviation)
    return float(cap * np.sqrt(np.mean(sample**2, where=observed)))


def largest_magnitude(X: Array) -> float:
    """Return the largest magnitude among the observed cells, or 0 if there are none."""
    if device := Device.of(X):
        xp = device.xp
        return float(xp.max(xp.where(xp.isnan(X), 0, xp.abs(X))))
    return float(np.fmax.reduce([np.fmax.reduce(X, None), -float(np.fmin.reduce(X, None)), 0.0]))


def checked_largest_magnitude(X: Array, workers: Workers) -> float:
    """Return the largest magnitude in `X`, or raise a ValueError that names an infinite cell."""

    def block_peak(rows: slice) -> float:
        peak = largest_magnitude(X[rows, :])
        if not np.isfinite(peak):
            require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        return peak

    block_cells = _DEVICE_BLOCK_CELLS if Device.of(X) else _HOST_BLOCK_CELLS
    return max(workers.map(block_peak, X.shape[0], max(1, block_cells // X.shape[1])))


def require_range(peak: float, scale: float) -> None:
    """Raise a ValueError if the largest magnitude is too far above the scale for float32."""
    if peak > _WIDEST_RANGE * scale:
        raise ValueError(
            f"X holds a value of size {peak:.3g}, but usual ones are near {scale:.3g}; "
            "remove such rows, as nothing can be learned beside them"
        )


def max_row_norm(X: Array, scale: float, goal: Goal) -> float:
    """Return the norm beyond which a row is an outlier. It and `goal` are in units of `scale`."""
    norms = np.linalg.norm(np.nan_to_num(_sample(X)) / scale, axis=1)
    if not norms.any():
        return _MAX_ROW_NORM
    usual_norm = float(np.quantile(norms[norms > 0], _USUAL_QUANTILE, method="lower"))
    uncoded_norm = goal.alpha or goal.max_error or 0  # a row about this short gets no code
    return min(_OUTLIER_FACTOR * max(usual_norm, uncoded_norm), _MAX_ROW_NORM)


def _sample(X: Array) -> np.ndarray:
    """Return a float64 copy of some rows, which are the same at every call."""
    count = max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // X.shape[1])
    rows = on_host(X) if count >= X.shape[0] else _draw_rows(X, count, np.random.RandomState(0))
    return rows.astype(np.float64, order="C")


def _draw_rows(X: Array, count: int, random: np.random.RandomState) -> np.ndarray:
    """Return `count` different rows from all over `X`."""
    pick = ShuffledOrder(X.shape[0], random).starting_at(0)
    return on_host(take_rows(X, pick(slice(0, count))))


def default_alpha(scale: float, n_features: int, penalty: Penalty | None = None) -> float:
    """Return an alpha for data of this scale.

    The lasso gets the scale itself, the usual choice for image patches, but at most an eighth of a
    row's length. Another penalty gets the alpha at which it costs as much for a code of twice that.
    """
    alpha = scale * min(1.0, n_features**0.5 / _ROW_NORM_PER_ALPHA)
    if penalty is None or not alpha:
        return alpha

    code = np.array([2 * alpha])
    cost = float(penalty.value(code)[0])
    rise = float((code * penalty.derivative(code))[0])
    is_like_lasso = _FLAT_ELASTICITY * cost < rise < _QUADRATIC_ELASTICITY * cost
    if not isinstance(penalty, Power) and not is_like_lasso:  # a power has no scale to get wrong
        raise ValueError(
            f"{penalty} is nearly {'quadratic' if rise > cost else 'flat'} for codes of about "
            f"{2 * alpha:.2g}, as X will have, so it sets no default alpha. Scale X, or give alpha."
        )
    return alpha * (2 * alpha / cost)


def sampled_atoms(
    X: Array, n_atoms: int, positive: bool, random: np.random.RandomState
) -> np.ndarray:
    """Return (atoms, features) unit atoms: rows of `X`, and random directions where those end."""
    atoms = np.zeros((n_atoms, X.shape[1]))
    atoms[: X.shape[0]] = _draw_rows(X, min(n_atoms, X.shape[0]), random)
    atoms = np.fmax(atoms, 0) if positive else np.nan_to_num(atoms)

    is_zero = ~atoms.any(axis=1)
    atoms[is_zero] = random.standard_normal((is_zero.sum(), X.shape[1]))
    return unit_rows(abs(atoms) if positive else atoms)


def given_atoms(
    dict_init: ArrayLike, n_atoms: int | None, n_features: int, positive: bool
) -> np.ndarray:
    """Check a user's first atoms, and return them as (atoms, features) of unit length."""
    atoms = as_matrix(on_host(dict_init), "dict_init")
    shape = (n_atoms or max(len(atoms), 1), n_features)
    if atoms.shape != shape:
        raise ValueError(f"dict_init has shape {atoms.shape}, but {shape} is needed")
    require_finite(atoms, "dict_init")
    if not atoms.any(axis=1).all():
        raise ValueError(f"dict_init[{np.argmin(atoms.any(axis=1))}] is all zeros")
    if positive and atoms.min() < 0:
        raise ValueError("dict_init has negative entries; drop it or positive_atoms")
    return unit_rows(atoms)


def unit_rows(atoms: np.ndarray) -> np.ndarray:
    """Return the rows at unit length in float64, whatever their units. No row may be zero."""
    scaled = atoms.astype(np.float64)
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)  # so that no square overflows
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
