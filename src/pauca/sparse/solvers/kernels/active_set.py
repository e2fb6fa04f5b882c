"""The atoms in use for one row, with a factor of their inverse Gram matrix.

For `size` unit atoms with Gram matrix G, `factor` holds a square W with W'W = inv(G). Solving
with G is then two products, with no chain of divisions as in a Cholesky solve, and W is far
less sensitive to rounding than inv(G) itself. W need not be triangular, so an atom leaves by
one reflection. Up to the end of the last vector in use, W and `weights` are zero past `size`.
"""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import LANES, add_scaled, aligned_zeros, combine_rows, padded
from pauca._kernels.jit import routine
from pauca._kernels.simd import load, store, total, zeros


class ActiveSet(NamedTuple):
    atoms: np.ndarray
    weights: np.ndarray
    signs: np.ndarray
    factor: np.ndarray
    given: np.ndarray  # the right-hand side for `solve`
    solution: np.ndarray
    by_row: np.ndarray  # scratch
    by_column: np.ndarray  # scratch


def empty_set(capacity: int) -> ActiveSet:
    width = padded(capacity + 1)
    weights, signs, *scratch = aligned_zeros((6, width))
    factor = aligned_zeros((width, width + 8))  # an odd number of cache lines spreads the rows
    return ActiveSet(np.zeros(width, np.uint32), weights, signs, factor, *scratch)


@routine
def solve(active: ActiveSet, size: int) -> float:
    """Set `solution = inv(G) @ given`, and return `given @ solution`."""
    return _solve_into(active.solution, active, size)


@routine
def refine(active: ActiveSet, size: int) -> float:
    """Like `solve`, but add to `solution`."""
    energy = _solve_into(active.by_column, active, size)
    add_scaled(active.solution, 1.0, active.by_column, size)
    return energy


@routine
def _solve_into(out: np.ndarray, active: ActiveSet, size: int) -> float:
    """Four rows at a time, as short loops cost more in mistaken branches than in arithmetic."""
    factor, energy = active.factor, 0.0
    for start in range(0, size, LANES):
        store(out, start, zeros(out, LANES))
    for row in range(0, size, 4):
        a = b = c = d = zeros(out, LANES)
        for start in range(0, size, LANES):
            given = load(active.given, start, LANES)
            a += given * load(factor, (row, start), LANES)
            b += given * load(factor, (row + 1, start), LANES)
            c += given * load(factor, (row + 2, start), LANES)
            d += given * load(factor, (row + 3, start), LANES)
        halves = (
            total(a),
            total(b) * (row + 1 < size),
            total(c) * (row + 2 < size),
            total(d) * (row + 3 < size),
        )
        for start in range(0, size, LANES):
            part = halves[0] * load(factor, (row, start), LANES)
            for i in range(1, 4):
                part += halves[i] * load(factor, (row + i, start), LANES)
            store(out, start, load(out, start, LANES) + part)
        energy += (halves[0] * halves[0] + halves[1] * halves[1]) + (
            halves[2] * halves[2] + halves[3] * halves[3]
        )
    return energy


@routine
def append(active: ActiveSet, size: int, atom: int, pivot: float) -> None:
    """Add an atom, straight after `solve` was given its overlaps with the others.

    `pivot` is its squared distance from their span. The caller sets its weight and sign.
    """
    factor, scale = active.factor, 1.0 / np.sqrt(pivot)
    if size % LANES == 0:
        store(active.weights, size, zeros(factor, LANES))
        for row in range(size + 1):
            store(factor, (row, size), zeros(factor, LANES))
    for start in range(0, size, LANES):
        store(factor, (size, start), -scale * load(active.solution, start, LANES))
    factor[size, size] = scale
    active.atoms[size] = atom


@routine
def remove(active: ActiveSet, size: int, place: int) -> float:
    """Drop the atom at `place`, and move the last one there.

    `solution` is brought up to date, and the fall in `given @ solution` is returned.
    """
    factor, column, last = active.factor, active.by_row, size - 1
    squared_norm = 0.0
    for row in range(size):
        column[row] = factor[row, place]
        squared_norm += column[row] ** 2
    combine_rows(active.by_column, column, factor, size)
    share = active.solution[place] / squared_norm
    add_scaled(active.solution, -share, active.by_column, size)

    # Reflect the column onto the last row; both can then be cut off.
    norm = np.copysign(np.sqrt(squared_norm), column[last])
    add_scaled(active.by_column, norm, factor[last], size)
    for start in range(0, size, LANES):  # apart, or the compiler would divide for every row
        mirror = load(active.by_column, start, LANES) / (squared_norm + norm * column[last])
        store(active.by_column, start, mirror)
    for start in range(0, size, LANES):
        mirror = load(active.by_column, start, LANES)
        for row in range(last):
            store(factor, (row, start), load(factor, (row, start), LANES) - column[row] * mirror)
    for row in range(last):
        factor[row, place] = factor[row, last]
        factor[row, last] = 0.0

    active.atoms[place], active.signs[place] = active.atoms[last], active.signs[last]
    active.weights[place], active.solution[place] = active.weights[last], active.solution[last]
    active.weights[last] = active.solution[last] = 0.0
    return share * share * squared_norm
