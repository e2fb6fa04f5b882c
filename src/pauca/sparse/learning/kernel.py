"""The inner loops of dictionary learning, for codes A of rows X on atoms D."""

import numpy as np

from pauca._kernels.dense import add_scaled
from pauca._kernels.jit import kernel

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
def update_atoms(D: np.ndarray, code_code: np.ndarray, code_data: np.ndarray, least: float) -> None:
    """Move each atom in turn to the unit vector, with no entry below `least`, that fits best.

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
                target[i] = max(code_data[atom, i] - target[i] + energy * D[atom, i], least)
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
def fill_in(
    X: np.ndarray, counts: np.ndarray, indices: np.ndarray, values: np.ndarray, D: np.ndarray
) -> np.ndarray:
    """Put what the codes predict in the gaps of `X`, and return each row's squared error."""
    errors, predicted = np.zeros(len(counts)), np.empty(X.shape[1])
    stop = 0
    for row in range(len(counts)):
        start, stop, predicted[:] = stop, stop + counts[row], 0.0
        for entry in range(start, stop):
            atom, value = D[indices[entry]], values[entry]
            for i in range(len(predicted)):
                predicted[i] += value * atom[i]
        squares = 0.0
        for i in range(len(predicted)):
            X[row, i] = X[row, i] if X[row, i] == X[row, i] else predicted[i]
            squares += (X[row, i] - predicted[i]) ** 2
        errors[row] = squares
    return errors
