"""The inner loops of dictionary learning, for codes A of rows X on atoms D."""

import numpy as np

from pauca.kernels.dense import add_scaled
from pauca.kernels.jit import kernel

_GROUP = 32


@kernel
def add_codes(
    X: np.ndarray,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    code_code: np.ndarray,
    code_data: np.ndarray,
    uses: np.ndarray,
) -> None:
    """Add sparse codes to the running sums A'A and A'X, and to each atom's count of uses."""
    stop = np.uintp(0)
    for row in range(len(counts)):
        start, stop = stop, stop + np.uintp(counts[row])
        for entry in range(start, stop):
            atom, value = np.uintp(indices[entry]), values[entry]
            uses[atom] += 1
            add_scaled(code_data[atom], value, X[row], X.shape[1])
            for other in range(start, stop):
                code_code[atom, np.uintp(indices[other])] += value * values[other]


@kernel
def update_atoms(D: np.ndarray, code_code: np.ndarray, code_data: np.ndarray) -> None:
    """Move each atom in turn to the unit vector that best fits the running sums.

    What the other atoms explain comes from one matrix product for a group of atoms, and is then
    corrected as the group's own atoms move.
    """
    n_atoms, width = D.shape
    explained, change = np.empty((_GROUP, width), D.dtype), np.empty(width, D.dtype)
    for start in range(0, n_atoms, _GROUP):
        stop = min(start + _GROUP, n_atoms)
        np.dot(code_code[start:stop], D, explained[: stop - start])
        for atom in range(start, stop):
            energy, target, squares = code_code[atom, atom], explained[atom - start], 0.0
            for i in range(width):
                target[i] = code_data[atom, i] - target[i] + energy * D[atom, i]
                squares += np.float64(target[i]) ** 2
            if not (energy > 0 and squares > 1e-60):
                continue
            shrink = np.float32(1.0 / np.sqrt(squares))
            for i in range(width):
                change[i] = target[i] * shrink - D[atom, i]
                D[atom, i] = target[i] * shrink
            for later in range(atom + 1, stop):
                add_scaled(explained[later - start], code_code[atom, later], change, width)


@kernel
def row_objectives(
    X: np.ndarray,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    D: np.ndarray,
    alpha: float,
) -> np.ndarray:
    """`|x - a @ D|^2 / 2 + alpha * |a|_1` for each row."""
    objectives, residual = np.zeros(len(counts)), np.empty(X.shape[1])
    stop = 0
    for row in range(len(counts)):
        start, stop = stop, stop + counts[row]
        for i in range(len(residual)):
            residual[i] = X[row, i]
        for entry in range(start, stop):
            atom, value = D[indices[entry]], values[entry]
            objectives[row] += alpha * abs(value)
            for i in range(len(residual)):
                residual[i] -= value * atom[i]
        squares = 0.0
        for i in range(len(residual)):
            squares += residual[i] ** 2
        objectives[row] += 0.5 * squares
    return objectives
