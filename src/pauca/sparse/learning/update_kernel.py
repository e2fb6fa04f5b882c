"""The inner loops of dictionary learning, for codes A of rows X on atoms D."""

import numpy as np

from pauca._kernels.dense import add_scaled
from pauca._kernels.jit import kernel

_GROUP_ATOMS = 32  # more make the matrix product faster, and the corrections after it slower
_LEAST_SQUARED_NORM = 1e-60  # float32 can still hold the reciprocal of its root


@kernel
def add_codes(
    X: np.ndarray,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    code_products: np.ndarray,
    code_row_products: np.ndarray,
    use_counts: np.ndarray,
) -> None:
    """Add sparse codes to A'A (atoms, atoms), to A'X (atoms, features) and to the use counts."""
    stop = np.uintp(0)
    for row in range(len(counts)):
        start = stop
        stop = start + np.uintp(counts[row])
        for entry in range(start, stop):
            atom = np.uintp(indices[entry])
            value = values[entry]
            use_counts[atom] += 1
            add_scaled(code_row_products[atom], value, X[row], X.shape[1])
            for other in range(start, stop):
                code_products[atom, np.uintp(indices[other])] += value * values[other]


@kernel
def update_atoms(
    D: np.ndarray, code_products: np.ndarray, code_row_products: np.ndarray, lower_bound: float
) -> None:
    """Move each atom in turn to the best unit vector that has no entry below `lower_bound`.

    This is one sweep of block coordinate descent on `|X - A @ D|^2`. What the other atoms explain
    comes from one matrix product for a group of atoms, and is then corrected as the group's own
    atoms move.
    """
    n_atoms, width = D.shape
    explained = np.empty((_GROUP_ATOMS, width), D.dtype)
    change = np.empty(width, D.dtype)
    for start in range(0, n_atoms, _GROUP_ATOMS):
        stop = min(start + _GROUP_ATOMS, n_atoms)
        np.dot(code_products[start:stop], D, explained[: stop - start])
        for atom in range(start, stop):
            energy = code_products[atom, atom]
            target = explained[atom - start]
            squared_norm = 0.0
            for i in range(width):
                unbounded = code_row_products[atom, i] - target[i] + energy * D[atom, i]
                target[i] = max(unbounded, lower_bound)
                squared_norm += np.float64(target[i]) ** 2
            if not (energy > 0 and squared_norm > _LEAST_SQUARED_NORM):
                continue

            inverse_norm = np.float32(1.0 / np.sqrt(squared_norm))
            for i in range(width):
                change[i] = target[i] * inverse_norm - D[atom, i]
                D[atom, i] = target[i] * inverse_norm
            for later in range(atom + 1, stop):
                add_scaled(explained[later - start], code_products[atom, later], change, width)
