"""How the sparse solvers take in atoms and rows, and give out codes.

Atoms get unit length, and each row is divided by its largest entry, so that float32 can hold both.
"""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import LANES, aligned_zeros, padded, squares
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import largest, load, store, zeros

SCAN = 64
"""Scans take this many atoms at a time, so their number is padded to a multiple of it."""

_WORK_BETWEEN_RETURNS = 5e8  # multiplications: about a tenth of a second


class Signals(NamedTuple):
    """A tile of scaled rows with zeros in their gaps, and the one in hand in float64."""

    tile: np.ndarray
    scales: np.ndarray
    gappy: np.ndarray  # with one more at the end, for the last row in hand
    correlations: np.ndarray  # tile @ columns; has no rows where there is no Gram matrix
    signal: np.ndarray
    mask: np.ndarray  # 1 where the signal is known
    seen: np.ndarray  # the features at which it is
    residual: np.ndarray


def empty_signals(n_rows: int, columns: np.ndarray, has_gram: bool) -> Signals:
    n_features, width = columns.shape
    signal, mask, residual = aligned_zeros((3, padded(n_features)))
    tile = aligned_zeros((n_rows, n_features), columns.dtype)
    correlations = aligned_zeros((n_rows * has_gram, width), columns.dtype)
    scales, gappy, seen = (
        np.zeros(n_rows),
        np.ones(n_rows + 1, bool),
        np.zeros(n_features, np.uint32),
    )
    return Signals(tile, scales, gappy, correlations, signal, mask, seen, residual)


@kernel
def load_atoms(D: np.ndarray, atoms: np.ndarray, columns: np.ndarray, lengths: np.ndarray) -> None:
    n_atoms, features = D.shape
    for atom in range(n_atoms):
        unit = atoms[atom]
        scale = _scale(D, atom, unit)[0]
        shrink = 1.0 / scale
        for i in range(features):
            unit[i] = D[atom, i] * shrink
        norm = np.sqrt(squares(unit, len(unit)))
        shrink = 1.0 / norm if norm > 0 else 0.0
        for i in range(features):
            unit[i] *= shrink
        lengths[atom] = scale * norm
    for start in range(0, n_atoms, LANES):
        for i in range(features):
            for atom in range(start, min(start + LANES, n_atoms)):
                columns[i, atom] = atoms[atom, i]


@routine
def fill_tile(X: np.ndarray, first: int, signals: Signals) -> int:
    """Take in the next rows, and return how many there are."""
    rows = min(len(signals.tile), len(X) - first)
    for place in range(rows):
        signals.scales[place], signals.gappy[place] = _scale(X, first + place, signals.signal)
        shrink = 1.0 / signals.scales[place]
        for i in range(X.shape[1]):
            value = X[first + place, i]
            signals.tile[place, i] = value * shrink if value == value else 0.0
    return rows


@routine
def should_return(work: float, place: int) -> bool:
    """For Ctrl-C's sake. Within a tile it waits longer, as the tile's products would be lost."""
    return work > _WORK_BETWEEN_RETURNS * (4 if place else 1)


@routine
def take_row(X: np.ndarray, row: int, place: int, signals: Signals) -> tuple[float, int]:
    """Take a row of the tile in hand. Returns its scaled norm, and how many features it has."""
    shrink = 1.0 / signals.scales[place]
    for i in range(X.shape[1]):
        value = X[row, i]
        signals.signal[i] = value * shrink if value == value else 0.0
    n_seen = X.shape[1]
    if signals.gappy[place] or signals.gappy[-1]:
        n_seen, signals.gappy[-1] = 0, signals.gappy[place]
        for i in range(X.shape[1]):
            signals.mask[i], signals.seen[n_seen] = X[row, i] == X[row, i], i
            n_seen += X[row, i] == X[row, i]
    return np.sqrt(squares(signals.signal, len(signals.signal))), n_seen


@routine
def subtract_atoms(
    signals: Signals,
    vector: np.ndarray,
    atoms: np.ndarray,
    used: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> None:
    """Set `residual` to `vector` less the weighted atoms in use, where the signal is known."""
    for start in range(0, len(vector), LANES):
        rest = load(vector, start, LANES)
        for i in range(size):
            rest -= weights[i] * load(atoms, (used[i], start), LANES)
        store(signals.residual, start, rest * load(signals.mask, start, LANES))


@routine
def index_mask(width: int) -> int:
    """The bits that an atom's number takes."""
    mask = SCAN - 1
    while mask < width - 1:
        mask = 2 * mask + 1
    return mask


@routine
def write_sorted(
    used: np.ndarray,
    weights: np.ndarray,
    size: int,
    scale: float,
    lengths: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write a code in the caller's units, ranking atoms by counting, which never branches."""
    for i in range(size):
        atom, rank = used[i], 0
        for other in range(size):
            rank += used[other] < atom
        indices[rank], values[rank] = atom, weights[i] * (scale / lengths[atom])


@routine
def _scale(matrix: np.ndarray, row: int, spare: np.ndarray) -> tuple[float, bool]:
    """A row's largest magnitude, kept large enough to divide by, and whether it has gaps."""
    gaps = 0
    for i in range(matrix.shape[1]):
        value = matrix[row, i]
        spare[i] = abs(value) if value == value else 0.0
        gaps += value != value
    peak = zeros(spare, LANES)
    for start in range(0, len(spare), LANES):
        peak = max(peak, load(spare, start, LANES))
    return max(largest(peak), 1e-300), gaps > 0
