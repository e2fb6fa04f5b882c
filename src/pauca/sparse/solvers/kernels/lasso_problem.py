"""What the lasso's kernel works on, and bounds on the rounding errors that it makes."""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import sum_of_squares
from pauca._kernels.jit import routine
from pauca.sparse.solvers.kernels.active_set import ActiveSet
from pauca.sparse.solvers.kernels.signals import (
    FLOAT32_ROUNDOFF,
    FLOAT64_ROUNDOFF,
    Signals,
    subtract_atoms,
)

FAILED = -1
"""A step that breaks down returns this in place of a count or a distance."""

KKT_TOLERANCE = 5e-10
"""The optimality conditions must hold to this share of the penalty, where rounding allows."""

_FLOAT64_ROUNDINGS = 8  # allowed for in one correlation
_ROUNDINGS_BESIDE_SUMS = 4  # in a scan: of its inputs, and of subtracting the threshold


class LassoProblem(NamedTuple):
    """What all rows share. Padding and zero atoms have an infinite penalty."""

    atoms: np.ndarray  # (atoms, features), of unit length in float64
    columns: np.ndarray  # their transpose in float32
    gram: np.ndarray  # (atoms, atoms) in float32; has no rows when it is not worth computing
    norms: np.ndarray  # (atoms,), of the caller's atoms
    penalties: np.ndarray  # (atoms,), alpha / norms
    ridges: np.ndarray  # (atoms,), what the elastic net adds to the diagonal of the Gram matrix
    least_penalty: float
    capacity: int  # the most atoms that can be independent
    reflection: float  # max(c, reflection * c) is |c| at -1; it is 0 when weights must be positive
    slack: float  # see `Lasso`


class LassoWorkspace(NamedTuple):
    """One thread's working memory."""

    signals: Signals
    penalties: np.ndarray  # (atoms,), of a row that has its own
    scan_weights: np.ndarray  # in float32, of the matrix rows that a scan combines
    thresholds: np.ndarray  # (atoms,), the scaled penalties; infinite for atoms in use
    violations: np.ndarray  # (atoms,), each correlation with the residual less its threshold


class LassoRow(NamedTuple):
    """The row that is being solved, with all that its steps need."""

    problem: LassoProblem
    workspace: LassoWorkspace
    active: ActiveSet
    tile_row: int
    inverse_scale: float
    norm: float  # already scaled
    n_observed: int
    penalties: np.ndarray
    least_penalty: float  # already scaled


@routine
def set_residual(row: LassoRow, size: int, vector: np.ndarray, weights: np.ndarray) -> None:
    """Set the residual to `vector` less the first `size` active atoms, with these weights."""
    signals = row.workspace.signals
    subtract_atoms(signals, vector, row.problem.atoms, row.active.atoms, weights, size)


@routine
def scan_error(row: LassoRow, size: int, use_gram: bool) -> float:
    """Return a bound on the rounding error in the last scan's violations."""
    if use_gram:
        magnitude = row.norm + l1_norm(row.active.weights, size)
    else:
        residual = row.workspace.signals.residual
        magnitude = np.sqrt(sum_of_squares(residual, len(residual)))
    n_roundings = len(row.problem.columns) + size + _ROUNDINGS_BESIDE_SUMS
    return n_roundings * FLOAT32_ROUNDOFF * magnitude + np.sqrt(size) * float64_error(row, size)


@routine
def tolerance(row: LassoRow, size: int) -> float:
    """Return the largest violation of the optimality conditions that counts as none."""
    return KKT_TOLERANCE * row.least_penalty + float64_error(row, size)


@routine
def float64_error(row: LassoRow, size: int) -> float:
    """Return the error that rounding in float64 leaves in a correlation."""
    return _FLOAT64_ROUNDINGS * FLOAT64_ROUNDOFF * (row.norm + l1_norm(row.active.weights, size))


@routine
def l1_norm(vector: np.ndarray, size: int) -> float:
    """Return the sum of the magnitudes of `vector[:size]`."""
    result = 0.0
    for i in range(size):
        result += abs(vector[i])
    return result
