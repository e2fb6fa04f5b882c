"""The active set: the atoms in use for one row, with a factor of their inverse Gram matrix.

For `size` unit atoms with Gram matrix G, `factor` holds a square W with W'W = inv(G). Solving
with G is then two products, with no chain of divisions as in a Cholesky solve, and W is far
less sensitive to rounding than inv(G) itself. W need not be triangular, so an atom leaves by
one Householder reflection. Up to the end of the last vector in use, W and `weights` are zero past
`size`.
"""

from typing import NamedTuple

import numpy as np

from pauca._kernels.dense import LANES, add_scaled, aligned_zeros, combine_rows, padded
from pauca._kernels.jit import routine
from pauca._kernels.simd import load, reduce_sum, store, zeros

_ROW_PADDING = 8  # one cache line: with an odd number in a row, rows fall in different cache sets


class ActiveSet(NamedTuple):
    """The atoms in use. Each vector has an entry for each, and `factor` a row and a column."""

    atoms: np.ndarray  # their indices in the dictionary
    weights: np.ndarray
    signs: np.ndarray  # that the weights must keep
    factor: np.ndarray
    rhs: np.ndarray  # the right-hand side for `solve`
    solution: np.ndarray
    row_buffer: np.ndarray  # working memory, with an entry for each row of the factor
    column_buffer: np.ndarray  # and for each column


def empty_set(capacity: int) -> ActiveSet:
    """Allocate an active set with room for `capacity` atoms."""
    width = padded(capacity + 1)
    weights, signs, rhs, solution, row_buffer, column_buffer = aligned_zeros((6, width))
    factor = aligned_zeros((width, width + _ROW_PADDING))
    atoms = np.zeros(width, np.uint32)
    return ActiveSet(atoms, weights, signs, factor, rhs, solution, row_buffer, column_buffer)


@routine
def solve(active: ActiveSet, size: int) -> float:
    """Set `solution = inv(G) @ rhs`, and return `rhs @ solution`."""
    return _solve_into(active.solution, active, size)


@routine
def refine(active: ActiveSet, size: int) -> float:
    """Add `inv(G) @ rhs` to `solution`, and return `rhs @ inv(G) @ rhs`."""
    quadratic_form = _solve_into(active.column_buffer, active, size)
    add_scaled(active.solution, 1.0, active.column_buffer, size)
    return quadratic_form


@routine
def _solve_into(out: np.ndarray, active: ActiveSet, size: int) -> float:
    """Set `out = W'W @ rhs`, and return `|W @ rhs|^2`.

    It takes four rows at a time, as short loops cost more in mistaken branches than in arithmetic.
    """
    factor = active.factor
    quadratic_form = 0.0
    for start in range(0, size, LANES):
        store(out, start, zeros(out, LANES))

    for row in range(0, size, 4):
        a = b = c = d = zeros(out, LANES)
        for start in range(0, size, LANES):
            rhs = load(active.rhs, start, LANES)
            a += rhs * load(factor, (row, start), LANES)
            b += rhs * load(factor, (row + 1, start), LANES)
            c += rhs * load(factor, (row + 2, start), LANES)
            d += rhs * load(factor, (row + 3, start), LANES)
        dots = (  # zero for rows past `size`
            reduce_sum(a),
            reduce_sum(b) * (row + 1 < size),
            reduce_sum(c) * (row + 2 < size),
            reduce_sum(d) * (row + 3 < size),
        )

        for start in range(0, size, LANES):
            part = dots[0] * load(factor, (row, start), LANES)
            for i in range(1, 4):
                part += dots[i] * load(factor, (row + i, start), LANES)
            store(out, start, load(out, start, LANES) + part)
        first_pair = dots[0] * dots[0] + dots[1] * dots[1]
        second_pair = dots[2] * dots[2] + dots[3] * dots[3]
        quadratic_form += first_pair + second_pair
    return quadratic_form


@routine
def append(active: ActiveSet, size: int, atom: int, pivot: float) -> None:
    """Add an atom, straight after `solve` was given its inner products with the others.

    `pivot` is its squared distance from their span. The caller sets its weight and sign.
    """
    factor = active.factor
    scale = 1.0 / np.sqrt(pivot)
    if size % LANES == 0:  # another vector comes into use
        store(active.weights, size, zeros(factor, LANES))
        for row in range(size + 1):
            store(factor, (row, size), zeros(factor, LANES))

    for start in range(0, size, LANES):
        store(factor, (size, start), -scale * load(active.solution, start, LANES))
    factor[size, size] = scale
    active.atoms[size] = atom


@routine
def remove(active: ActiveSet, size: int, index: int) -> float:
    """Drop the atom at `index` in the set, and move the last one there.

    `solution` is brought up to date, and the fall in `rhs @ solution` is returned.
    """
    factor = active.factor
    column = active.row_buffer
    last = size - 1
    squared_norm = 0.0
    for row in range(size):
        column[row] = factor[row, index]
        squared_norm += column[row] ** 2
    combine_rows(active.column_buffer, column, factor, size)
    multiplier = active.solution[index] / squared_norm
    add_scaled(active.solution, -multiplier, active.column_buffer, size)

    # Reflect the column onto the last row; both can then be cut off.
    norm = np.copysign(np.sqrt(squared_norm), column[last])
    add_scaled(active.column_buffer, norm, factor[last], size)
    for start in range(0, size, LANES):  # apart, or the compiler would divide for every row
        update = load(active.column_buffer, start, LANES) / (squared_norm + norm * column[last])
        store(active.column_buffer, start, update)
    for start in range(0, size, LANES):
        update = load(active.column_buffer, start, LANES)
        for row in range(last):
            store(factor, (row, start), load(factor, (row, start), LANES) - column[row] * update)

    for row in range(last):
        factor[row, index] = factor[row, last]
        factor[row, last] = 0.0
    active.atoms[index] = active.atoms[last]
    active.signs[index] = active.signs[last]
    active.weights[index] = active.weights[last]
    active.solution[index] = active.solution[last]
    active.weights[last] = active.solution[last] = 0.0
    return multiplier * multiplier * squared_norm
