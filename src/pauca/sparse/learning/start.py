"""Where dictionary learning starts: the data's scale, a penalty to suit it, and first atoms."""

from typing import Any

import numpy as np

from pauca._core.checks import as_matrix, require_finite
from pauca._core.devices import Device, on_host, rows_at
from pauca._core.order import Shuffled
from pauca._core.workers import Workers
from pauca.penalties import Penalty, Power

_SAMPLE_CELLS = 2**18
_LEAST_SAMPLE_ROWS = 1024
_WIDEST_RANGE = 1e15  # beyond this many spreads, a value's square overflows the sums


def spread_of(X: np.ndarray) -> float:
    """The usual distance of a cell from its column's mean, or from zero if columns are constant.

    The largest hundredth of the rows count as no larger than the rest, so that a few wild ones
    cannot set the scale. The result is 0 only if all of `X` is.
    """
    sample = _sample(X)
    gaps = np.isnan(sample)
    sample[gaps] = 0
    peaks = np.maximum(sample.max(axis=1), -sample.min(axis=1))
    if not peaks.any():
        return peak_of(X)
    cap = np.quantile(peaks[peaks > 0], 0.99, method="lower")
    sample /= np.maximum(peaks, cap)[:, None]
    means = sample.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    spread = np.sqrt(np.mean((sample - means) ** 2, where=~gaps))
    return float(cap * (spread if spread > 1e-6 else np.sqrt(np.mean(sample**2, where=~gaps))))


def peak_of(X: np.ndarray) -> float:
    """The largest magnitude among the known cells, or 0."""
    if device := Device.of(X):
        return float(device.xp.max(device.xp.where(device.xp.isnan(X), 0, device.xp.abs(X))))
    return float(np.fmax.reduce([np.fmax.reduce(X, None), -float(np.fmin.reduce(X, None)), 0.0]))


def checked_peak(X: Any, workers: Workers) -> float:
    """Likewise, and an error if that is infinite."""

    def step(rows: slice) -> float:
        if not np.isfinite(peak := peak_of(X[rows, :])):
            require_finite(X[rows, :], "X", rows.start, allow_nan=True)
        return peak

    return max(
        workers.map(step, X.shape[0], max(1, 2 ** (26 if Device.of(X) else 18) // X.shape[1]))
    )


def require_range(peak: float, scale: float) -> None:
    if peak > _WIDEST_RANGE * scale:
        raise ValueError(
            f"X holds a value of size {peak:.3g}, but usual ones are near {scale:.3g}; "
            "remove such rows, as nothing can be learned beside them"
        )


def wild_length(X: np.ndarray, scale: float) -> float:
    """Ten times the length that one row in a hundred exceeds, in units of `scale`."""
    lengths = np.linalg.norm(np.nan_to_num(_sample(X)) / scale, axis=1)
    return (
        10 * float(np.quantile(lengths[lengths > 0], 0.99, method="lower"))
        if lengths.any()
        else np.inf
    )


def _sample(X: np.ndarray) -> np.ndarray:
    count = max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // X.shape[1])
    rows = on_host(X) if count >= X.shape[0] else _some(X, count, np.random.RandomState(0))
    return rows.astype(np.float64, order="C")


def _some(X: Any, count: int, random: np.random.RandomState) -> np.ndarray:
    return on_host(rows_at(X, Shuffled(X.shape[0], random).following(0)(slice(0, count))))


def default_alpha(spread: float, n_features: int, penalty: Penalty | None = None) -> float:
    """One spread, the usual choice for image patches; but at most an eighth of a row's length.

    Another penalty gets the alpha at which it costs as much for a code of twice that size.
    """
    alpha = spread * min(1.0, n_features**0.5 / 8)
    if penalty is None or not alpha:
        return alpha
    code = np.array([2 * alpha])
    cost, rise = float(penalty.value(code)[0]), float((code * penalty.derivative(code))[0])
    if not isinstance(penalty, Power) and not 0.2 * cost < rise < 1.5 * cost:
        raise ValueError(
            f"{penalty} is nearly {'quadratic' if rise > cost else 'flat'} for codes of about "
            f"{2 * alpha:.2g}, as X will have, so it sets no default alpha. Scale X, or give alpha."
        )
    return alpha * (2 * alpha / cost)


def first_atoms(
    X: np.ndarray, n_atoms: int, positive: bool, random: np.random.RandomState
) -> np.ndarray:
    """Rows of `X`, and random directions where those run out."""
    atoms = np.zeros((n_atoms, X.shape[1]))
    atoms[: X.shape[0]] = _some(X, min(n_atoms, X.shape[0]), random)
    atoms = np.fmax(atoms, 0) if positive else np.nan_to_num(atoms)
    empty = ~atoms.any(axis=1)
    atoms[empty] = random.standard_normal((empty.sum(), X.shape[1]))
    return unit_rows(abs(atoms) if positive else atoms)


def given_atoms(dict_init: Any, n_atoms: int | None, n_features: int, positive: bool) -> np.ndarray:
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
    """In float64 and in any units. No row may be zero."""
    scaled = atoms.astype(np.float64)
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
