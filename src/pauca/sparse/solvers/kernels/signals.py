"""How the solvers' kernels take in atoms and rows, and give out codes.

Atoms get unit length, and each row is divided by its largest entry, so that float32 can hold both.
Rows are taken a tile at a time, so that one matrix product correlates them all with the atoms.
The test `value == value` is false for NaN, which marks a gap.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pauca._kernels.dense import LANES, aligned_zeros, padded, sum_of_squares
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import load, reduce_max, store, zeros

Vector: TypeAlias = Any
"""A SIMD vector of `pauca._kernels.simd`, which exists only in compiled code."""

SCAN = 64
"""Scans take this many atoms at a time, so their number is padded to a multiple of it."""

FLOAT32_ROUNDOFF = 2.0**-24  # the largest relative error of one rounding
FLOAT64_ROUNDOFF = 2.0**-53  # likewise

_WORK_BETWEEN_RETURNS = 5e8  # multiplications: about a tenth of a second
_MID_TILE_PATIENCE = 4  # times that work, as a return within a tile wastes the tile's products
_LEAST_SCALE = 1e-300  # its reciprocal is still finite


class Signals(NamedTuple):
    """A tile of scaled rows with zeros in their gaps, and the current one of them in float64."""

    tile: np.ndarray  # (tile rows, features)
    scales: np.ndarray  # (tile rows,), by which they were divided
    has_gaps: np.ndarray  # (tile rows + 1,); the last is for the row that `mask` describes
    correlations: np.ndarray  # tile @ columns; has no rows where there is no Gram matrix
    signal: np.ndarray  # (features,), the current row
    mask: np.ndarray  # (features,), 1 where the signal is observed
    observed: np.ndarray  # the indices of those features
    residual: np.ndarray  # (features,)


def empty_signals(n_rows: int, columns: np.ndarray, has_gram: bool) -> Signals:
    """Allocate a tile of `n_rows` rows, for unit atoms that are the (features, atoms) `columns`."""
    n_features, width = columns.shape
    signal, mask, residual = aligned_zeros((3, padded(n_features)))
    return Signals(
        tile=aligned_zeros((n_rows, n_features), columns.dtype),
        scales=np.zeros(n_rows),
        has_gaps=np.ones(n_rows + 1, bool),
        correlations=aligned_zeros((n_rows if has_gram else 0, width), columns.dtype),
        signal=signal,
        mask=mask,
        observed=np.zeros(n_features, np.uint32),
        residual=residual,
    )


@kernel
def normalise_atoms(
    D: np.ndarray, atoms: np.ndarray, columns: np.ndarray, norms: np.ndarray
) -> None:
    """Write the rows of `D` at unit length to `atoms`, and transposed to `columns`.

    `D` is (atoms, features), and `norms` gets the length of each. A zero atom stays zero.
    """
    n_atoms, n_features = D.shape
    for atom in range(n_atoms):
        unit = atoms[atom]
        scale = _row_scale(D, atom, unit)[0]
        inverse_scale = 1.0 / scale
        for i in range(n_features):
            unit[i] = D[atom, i] * inverse_scale

        norm = np.sqrt(sum_of_squares(unit, len(unit)))
        inverse_norm = 1.0 / norm if norm > 0 else 0.0
        for i in range(n_features):
            unit[i] *= inverse_norm
        norms[atom] = scale * norm

    for start in range(0, n_atoms, LANES):
        for i in range(n_features):
            for atom in range(start, min(start + LANES, n_atoms)):
                columns[i, atom] = atoms[atom, i]


@routine
def fill_tile(X: np.ndarray, first: int, signals: Signals) -> int:
    """Scale the rows of `X` from `first` on into the tile, and return how many there are."""
    n_rows = min(len(signals.tile), len(X) - first)
    for tile_row in range(n_rows):
        scale, has_gaps = _row_scale(X, first + tile_row, signals.signal)
        signals.scales[tile_row] = scale
        signals.has_gaps[tile_row] = has_gaps
        inverse_scale = 1.0 / signals.scales[tile_row]
        for i in range(X.shape[1]):
            value = X[first + tile_row, i]
            signals.tile[tile_row, i] = value * inverse_scale if value == value else 0.0
    return n_rows


@routine
def should_return(work: float, tile_row: int) -> bool:
    """Return whether a kernel has done enough multiplications to pause and let Ctrl-C through."""
    return work > _WORK_BETWEEN_RETURNS * (_MID_TILE_PATIENCE if tile_row else 1)


@routine
def take_row(X: np.ndarray, index: int, tile_row: int, signals: Signals) -> tuple[float, int]:
    """Make `X[index]` the current row. Return its scaled norm and its number of observed cells."""
    inverse_scale = 1.0 / signals.scales[tile_row]
    for i in range(X.shape[1]):
        value = X[index, i]
        signals.signal[i] = value * inverse_scale if value == value else 0.0

    n_observed = X.shape[1]
    if signals.has_gaps[tile_row] or signals.has_gaps[-1]:  # or else the mask is still all ones
        n_observed = 0
        signals.has_gaps[-1] = signals.has_gaps[tile_row]
        for i in range(X.shape[1]):
            signals.mask[i] = X[index, i] == X[index, i]
            signals.observed[n_observed] = i
            n_observed += X[index, i] == X[index, i]  # a branch here could not be predicted
    return np.sqrt(sum_of_squares(signals.signal, len(signals.signal))), n_observed


@routine
def subtract_atoms(
    signals: Signals,
    vector: np.ndarray,
    atoms: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> None:
    """Set `residual` to `vector - weights[:size] @ atoms[support[:size]]`, with zeros in gaps."""
    for start in range(0, len(vector), LANES):
        residual = load(vector, start, LANES)
        for i in range(size):
            residual -= weights[i] * load(atoms, (support[i], start), LANES)
        store(signals.residual, start, residual * load(signals.mask, start, LANES))


@routine
def index_mask(width: int) -> int:
    """Return the mask of the low bits that hold an atom's index in a key.

    A key is an atom's score with its index in those bits, so that a maximum also finds its atom.
    """
    mask = SCAN - 1
    while mask < width - 1:
        mask = 2 * mask + 1
    return mask


@routine
def write_sorted(
    support: np.ndarray,
    weights: np.ndarray,
    size: int,
    scale: float,
    norms: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write a code in the caller's units, ranking atoms by counting, which never branches."""
    for i in range(size):
        atom = support[i]
        rank = 0
        for other in range(size):
            rank += support[other] < atom
        value = weights[i] * (scale / norms[atom])
        indices[rank] = atom
        values[rank] = value


@routine
def _row_scale(matrix: np.ndarray, row: int, buffer: np.ndarray) -> tuple[float, bool]:
    """Return a row's largest magnitude, kept large enough to divide by, and whether it has gaps."""
    n_gaps = 0
    for i in range(matrix.shape[1]):
        value = matrix[row, i]
        buffer[i] = abs(value) if value == value else 0.0
        n_gaps += value != value

    peak = zeros(buffer, LANES)
    for start in range(0, len(buffer), LANES):
        peak = max(peak, load(buffer, start, LANES))
    return max(reduce_max(peak), _LEAST_SCALE), n_gaps > 0
