"""The steps that change a lasso's weights: an atom enters, one leaves, or all are refined.

An atom enters as a constraint does in the dual method of Goldfarb and Idnani (1983).
"""

import numpy as np

from pauca._kernels.dense import LANES, add_scaled, row_dot, sum_of_squares
from pauca._kernels.jit import routine
from pauca._kernels.simd import load, reduce_max, store, zeros
from pauca.sparse.solvers.kernels.active_set import ActiveSet, append, refine, remove, solve
from pauca.sparse.solvers.kernels.lasso_problem import (
    FAILED,
    KKT_TOLERANCE,
    LassoRow,
    float64_error,
    l1_norm,
    set_residual,
    tolerance,
)
from pauca.sparse.solvers.kernels.signals import FLOAT32_ROUNDOFF

# An atom with a smaller pivot counts as dependent on the active ones.
_LEAST_GRAM_PIVOT = 2e-6  # some tens of the roundings in a float32 Gram matrix
_LEAST_FLOAT64_PIVOT = 1e-16  # a distance of 1e-8 from their span

_TINY_PIVOT = 1e-100  # stands in for zero, so that a dependent atom's step is long but finite
_TINY_WEIGHT = 1e-200  # stands in for zero in the ratio test
_SPARE_NEWTON_STEPS = 8  # besides one for each atom that may leave


@routine
def enter(
    row: LassoRow, size: int, atom: int, violation: float, sign: float, use_gram: bool
) -> tuple[int, bool]:
    """Grow an atom's weight until its violation is gone, keeping the other weights optimal.

    Any weight that reaches zero on the way leaves. An atom in the span of the others therefore
    displaces one of them, and the set stays independent. Returns the new size of the active set,
    and whether the atom entered.
    """
    active = row.active
    observed_part = row.workspace.signals.residual  # of the atom, as its check left it
    diagonal = 1.0 if use_gram else sum_of_squares(observed_part, len(observed_part))
    diagonal += row.problem.ridges[atom]
    pivot = diagonal - solve(active, size)

    weight = 0.0
    while True:
        if not use_gram:
            pivot = _reorthogonalise(row, size, atom)
        step, leaving = _ratio_test(active, size, violation / max(pivot, _TINY_PIVOT), sign)
        if leaving < 0 and not _is_independent(row, size, pivot, diagonal, use_gram):
            return size, False
        add_scaled(active.weights, -step * sign, active.solution, size)
        weight += step
        if leaving < 0:
            break
        violation = max(violation - step * pivot, 0.0)
        pivot += _leave(row, size, leaving)
        size -= 1

    append(active, size, atom, pivot)
    active.weights[size] = sign * weight
    active.signs[size] = sign
    row.workspace.thresholds[atom] = np.inf
    return size + 1, True


@routine
def refine_weights(row: LassoRow, size: int, use_gram: bool) -> tuple[int, float]:
    """Take Newton steps on the float64 data until the active weights are optimal.

    Returns the new size, and a bound on how far any correlation moved or else `FAILED`.
    """
    problem = row.problem
    signals = row.workspace.signals
    active = row.active
    width = len(signals.signal)
    moved = 0.0
    for _ in range(size + _SPARE_NEWTON_STEPS):
        set_residual(row, size, signals.signal, active.weights)
        largest_gradient = 0.0
        for i in range(size):
            atom = active.atoms[i]
            active.rhs[i] = row_dot(problem.atoms, atom, signals.residual, width)
            active.rhs[i] -= active.signs[i] * row.penalties[atom] * row.inverse_scale
            active.rhs[i] -= problem.ridges[atom] * active.weights[i]
            largest_gradient = max(largest_gradient, abs(active.rhs[i]))
        if largest_gradient <= (tolerance(row, size) if moved else float64_error(row, size)):
            return size, moved

        moved += np.sqrt(solve(active, size))
        step, leaving = _ratio_test(active, size, 1.0, -1.0)
        add_scaled(active.weights, step, active.solution, size)

        # On the Gram matrix the step is exact but for its rounding: a short one needs no recheck.
        error = np.sqrt(width) * FLOAT32_ROUNDOFF * l1_norm(active.solution, size)
        if leaving >= 0:
            _leave(row, size, leaving)
            size -= 1
            moved = np.inf
        elif use_gram and error <= KKT_TOLERANCE * row.least_penalty:
            return size, moved
    return size, FAILED


@routine
def drop_zero_weights(active: ActiveSet, size: int) -> int:
    """Drop the atoms whose weights are at or past zero, and return how many are left.

    Of weights that vanish together only one leaves, and rounding can take the rest past zero.
    """
    for i in range(size - 1, -1, -1):
        if active.weights[i] * active.signs[i] <= 0:
            size -= 1
            active.atoms[i] = active.atoms[size]
            active.weights[i] = active.weights[size]
    return size


@routine
def _is_independent(
    row: LassoRow, size: int, pivot: float, diagonal: float, use_gram: bool
) -> bool:
    """Return whether the entering atom lies clearly outside the span of the active ones.

    Mild pivots can compound, so this bounds all of the factor's new row.
    """
    least_share = _LEAST_GRAM_PIVOT if use_gram else _LEAST_FLOAT64_PIVOT
    least_pivot = least_share * (diagonal + sum_of_squares(row.active.solution, size))
    return size < row.problem.capacity and pivot > least_pivot


@routine
def _reorthogonalise(row: LassoRow, size: int, atom: int) -> float:
    """Correct `solution` by what it leaves of the atom itself, and return the pivot.

    Inner products alone cannot tell an atom within 1e-8 of the span from one in it.
    """
    active = row.active
    atoms = row.problem.atoms
    residual = row.workspace.signals.residual
    set_residual(row, size, atoms[atom], active.solution)
    squared_distance = sum_of_squares(residual, len(residual)) + row.problem.ridges[atom]
    for i in range(size):
        ridge = row.problem.ridges[active.atoms[i]] * active.solution[i]
        active.rhs[i] = row_dot(atoms, active.atoms[i], residual, len(residual)) - ridge
        squared_distance += ridge * active.solution[i]
    return max(squared_distance - refine(active, size), 0.0)


@routine
def _ratio_test(active: ActiveSet, size: int, step: float, sign: float) -> tuple[float, int]:
    """Shorten a step along `-sign * solution` to where a weight first reaches zero.

    Returns the step, and that weight's index in the set or -1 for none.
    """
    overshoot = zeros(active.weights, LANES)
    for start in range(0, size, LANES):
        fall = step * sign * load(active.solution, start, LANES)
        beyond = (fall - load(active.weights, start, LANES)) * load(active.signs, start, LANES)
        overshoot = max(overshoot, beyond)
    if not reduce_max(overshoot) > 0:
        return step, -1

    rates = active.row_buffer  # at which each weight falls, as a share of itself
    fastest = zeros(active.weights, LANES)
    for start in range(0, size, LANES):
        signs = load(active.signs, start, LANES)
        magnitudes = max(load(active.weights, start, LANES) * signs, _TINY_WEIGHT)
        store(rates, start, sign * load(active.solution, start, LANES) * signs / magnitudes)
        fastest = max(fastest, load(rates, start, LANES))

    rate = reduce_max(fastest)
    leaving = 0
    for i in range(size):
        leaving = max(leaving, i * (rates[i] == rate))  # an argmax that never branches
    return (1 / rate, leaving) if step * rate > 1 else (step, -1)


@routine
def _leave(row: LassoRow, size: int, index: int) -> float:
    """Take the atom at `index` out of the set, and return the rise in an entering atom's pivot."""
    atom = row.active.atoms[index]
    row.workspace.thresholds[atom] = row.penalties[atom] * row.inverse_scale
    return remove(row.active, size, index)
