"""Where dictionary learning starts: the data's scale, a penalty to suit it, and first atoms."""

import numpy as np

from pauca.penalties import Penalty, Power
from pauca.rows.order import Shuffled

_SAMPLE_CELLS = 2**18
_LEAST_SAMPLE_ROWS = 1024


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
    return float(np.fmax.reduce([np.fmax.reduce(X, None), -float(np.fmin.reduce(X, None)), 0.0]))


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
    if count >= len(X):
        return X.astype(np.float64, order="C")
    order = Shuffled(len(X), np.random.RandomState(0))
    return X[order.following(0)(slice(0, count))].astype(np.float64, order="C")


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
    count = min(n_atoms, len(X))
    atoms[:count] = X[Shuffled(len(X), random).following(0)(slice(0, count))]
    atoms = np.fmax(atoms, 0) if positive else np.nan_to_num(atoms)
    empty = ~atoms.any(axis=1)
    atoms[empty] = random.standard_normal((empty.sum(), X.shape[1]))
    return unit_rows(abs(atoms) if positive else atoms)


def unit_rows(atoms: np.ndarray) -> np.ndarray:
    """In float64 and in any units. No row may be zero."""
    scaled = atoms.astype(np.float64)
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
