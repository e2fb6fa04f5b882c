"""The exact lasso for a block of rows, by an active-set method.

Each round scans all atoms in float32 for those that break the optimality conditions and lets
the worst few enter. When none is left, the weights are polished against the float64 data, and
every atom that the scan cannot clear by its error bound is checked in float64.

A row is first tried the quick way, on the float32 Gram matrix. If that proves too coarse, or
there is none, it is solved the careful way, with float64 products of the atoms themselves. So is
a row with gaps, whose products and scans take in its known features only.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.dense import LANES, add_scaled, row_dot, squares
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import largest, load, only_below, store, tagged, zeros
from pauca.sparse.solvers.kernels.active_set import ActiveSet, append, refine, remove, solve
from pauca.sparse.solvers.kernels.signals import (
    SCAN,
    Signals,
    fill_tile,
    index_mask,
    should_return,
    subtract_atoms,
    take_row,
    write_sorted,
)

_ROUNDING32, _ROUNDING64 = 2.0**-24, 2.0**-53
_TOLERANCE = 5e-10  # on the optimality conditions, as a share of the penalty
_QUICK_PIVOT, _CAREFUL_PIVOT = 2e-6, 1e-16  # an atom whose pivot is less counts as dependent
_FAILED = -1


class Problem(NamedTuple):
    """What all rows share. Padding and zero atoms have an infinite penalty."""

    atoms: np.ndarray  # (atoms, features) in float64
    columns: np.ndarray  # their transpose in float32
    gram: np.ndarray  # float32; has no rows when it is not worth computing
    lengths: np.ndarray  # of the caller's atoms
    penalties: np.ndarray  # alpha / lengths
    ridges: np.ndarray  # what the elastic net adds to the diagonal of the Gram matrix
    least_penalty: float
    capacity: int  # the most atoms that can be independent
    reflection: float  # -1, or 0 when weights must be positive
    slack: float  # see `Lasso`


class Scratch(NamedTuple):
    """One thread's working memory."""

    signals: Signals
    penalties: np.ndarray  # of a row that has its own
    mix: np.ndarray  # float32 weights of the rows that a scan combines
    thresholds: np.ndarray  # the scaled penalties; infinite for atoms in use
    excess: np.ndarray  # of each atom's correlation with the residual over its threshold


class _Row(NamedTuple):
    """The row in hand."""

    problem: Problem
    scratch: Scratch
    active: ActiveSet
    place: int  # in the tile
    shrink: float  # one over its scale
    norm: float
    n_seen: int
    penalties: np.ndarray
    least_penalty: float  # already scaled


@kernel
def solve_rows(
    X: np.ndarray,
    alphas: np.ndarray,
    problem: Problem,
    scratch: Scratch,
    active: ActiveSet,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int]:
    """Code the first rows of `X`, until the output is full or it is time to return.

    Returns how many rows were coded, their non-zeros, and how many did not reach the optimum.
    """
    signals = scratch.signals
    tile_rows, features = signals.tile.shape
    filled = unsolved = 0
    work = 0.0
    for row in range(len(X)):
        place = row % tile_rows
        if should_return(work, place) or filled + problem.capacity > len(values):
            return row, filled, unsolved
        if place == 0:
            rows = fill_tile(X, row, signals)
            if len(problem.gram):
                np.dot(signals.tile[:rows], problem.columns, signals.correlations[:rows])
        size, solved = _code_row(X, alphas, row, place, problem, scratch, active)
        size = _without_zeros(active, size)
        scale, lengths = signals.scales[place], problem.lengths
        write_sorted(
            active.atoms, active.weights, size, scale, lengths, indices[filled:], values[filled:]
        )
        counts[row] = size
        filled += size
        unsolved += not solved
        scan = len(problem.penalties) * (
            size if len(problem.gram) and not signals.gappy[place] else features
        )
        work += (size + 1) * (scan + 4 * size * (size + features))
    return len(X), filled, unsolved


@routine
def _code_row(
    X: np.ndarray,
    alphas: np.ndarray,
    index: int,
    place: int,
    problem: Problem,
    scratch: Scratch,
    active: ActiveSet,
) -> tuple[int, bool]:
    shrink = 1.0 / scratch.signals.scales[place]
    norm, n_seen = take_row(X, index, place, scratch.signals)
    penalties, least = problem.penalties, problem.least_penalty
    if len(alphas):
        penalties, least = scratch.penalties, np.inf
        for atom in range(alphas.shape[1]):
            length = problem.lengths[atom]
            penalties[atom] = alphas[index, atom] / length if length else np.inf
            least = min(least, penalties[atom])
    row = _Row(problem, scratch, active, place, shrink, norm, n_seen, penalties, least * shrink)
    if row.norm <= row.least_penalty:
        return 0, True
    quick = len(problem.gram) > 0 and n_seen == X.shape[1]
    while True:
        size, solved = _descend(row, quick)
        if solved or not quick:
            return size, solved
        quick = False


@routine
def _descend(row: _Row, quick: bool) -> tuple[int, bool]:
    """Go from no atoms to the optimum. Returns the number in use and whether it got there."""
    problem, scratch = row.problem, row.scratch
    for atom in range(len(problem.penalties)):
        scratch.thresholds[atom] = row.penalties[atom] * row.shrink
    size: Any = np.intp(0)  # a literal 0 would compile every routine twice
    stuck = False
    for rounds_left in range(50 + 30 * problem.capacity, -1, -1):
        if not stuck and rounds_left:
            size, entered = _admit_worst(row, size, quick)
            if entered > 0:
                continue
            stuck = entered == _FAILED
        if quick and (stuck or problem.slack > 0):
            return size, not stuck
        doubt = _scan_error(row, size, quick)
        size, moved = _polish(row, size, quick)  # even when stuck: it leaves the best weights
        if stuck or not rounds_left or moved == _FAILED:
            break
        if moved <= doubt:
            size, entered = _admit_doubtful(row, size, 2 * doubt)
            if entered == 0:
                return size, True
            stuck = entered == _FAILED
    return size, False


@routine
def _scan(row: _Row, size: int, quick: bool) -> Any:
    """Fill in `excess`, and return the keys of each lane's worst atom."""
    problem, scratch, active = row.problem, row.scratch, row.active
    signals = scratch.signals
    if quick:
        for i in range(size):
            scratch.mix[i] = active.weights[i]
    else:
        _subtract_atoms(row, size, signals.signal, active.weights)
        for i in range(row.n_seen):
            scratch.mix[i] = signals.residual[signals.seen[i]]
    mask = index_mask(len(problem.penalties))
    worst = tagged(zeros(scratch.mix, SCAN), -SCAN, 0)
    for start in range(0, len(problem.penalties), SCAN):
        if quick:
            pull = load(signals.correlations, (row.place, start), SCAN)
            for i in range(size):
                pull -= scratch.mix[i] * load(problem.gram, (active.atoms[i], start), SCAN)
        else:
            pull = zeros(scratch.mix, SCAN)
            for i in range(row.n_seen):
                pull += scratch.mix[i] * load(problem.columns, (signals.seen[i], start), SCAN)
        excess = max(pull, problem.reflection * pull) - load(scratch.thresholds, start, SCAN)
        store(scratch.excess, start, excess)
        worst = max(worst, tagged(excess, start, mask))
    return worst


@routine
def _admit_worst(row: _Row, size: int, quick: bool) -> tuple[int, int]:
    """One round. Returns the new size, and how many atoms entered or `_FAILED`."""
    keys, mask = _scan(row, size, quick), index_mask(len(row.penalties))
    bar = 16 * _ROUNDING32 * row.norm if quick else _tolerance(row, size)
    bar += row.problem.slack * size / (size + 4) * row.least_penalty
    entered = 0
    for _ in range(3 + size // 5):
        key = largest(keys)
        if key <= 0:
            break
        keys = only_below(keys, key)
        excess, sign = _violation(row, size, key & mask, quick)
        if excess > bar:
            size, done = _enter(row, size, key & mask, excess, sign, quick)
            if not done:
                return size, _FAILED
            if entered == 0:  # an atom far milder than the worst would likely leave again
                bar = max(bar, 0.25 * excess)
            entered += 1
    return size, entered


@routine
def _admit_doubtful(row: _Row, size: int, doubt: float) -> tuple[int, int]:
    """Check in float64 the atoms within `doubt` of their threshold, until one enters."""
    scratch, bar = row.scratch, _tolerance(row, size)
    for start in range(0, len(scratch.excess), SCAN):
        if largest(load(scratch.excess, start, SCAN)) <= -doubt:
            continue
        for atom in range(start, start + SCAN):
            if scratch.excess[atom] > -doubt:
                excess, sign = _violation(row, size, atom, False)
                if excess > bar:
                    size, done = _enter(row, size, atom, excess, sign, False)
                    return size, 1 if done else _FAILED
    return size, 0


@routine
def _violation(row: _Row, size: int, atom: int, quick: bool) -> tuple[float, float]:
    """By how much, and with which sign, an atom's correlation exceeds its threshold.

    Leaves its overlaps with the atoms in use in `active.given`.
    """
    problem, signals, active = row.problem, row.scratch.signals, row.active
    column = np.uintp(atom)
    if quick:
        pull = np.float64(signals.correlations[row.place, column])
        for i in range(size):
            overlap = problem.gram[active.atoms[i], column]
            active.given[i] = overlap
            pull -= overlap * active.weights[i]
    else:
        width = len(signals.signal)
        pull = np.float64(row_dot(problem.atoms, atom, signals.signal, width))
        _subtract_atoms(row, 0 * size, problem.atoms[column], active.weights)  # its known part
        for i in range(size):
            active.given[i] = row_dot(problem.atoms, active.atoms[i], signals.residual, width)
            pull -= active.given[i] * active.weights[i]
    excess = max(pull, problem.reflection * pull) - row.penalties[column] * row.shrink
    return excess, np.copysign(1.0, pull)


@routine
def _enter(
    row: _Row, size: int, atom: int, excess: float, sign: float, quick: bool
) -> tuple[int, bool]:
    """Grow an atom's weight until its excess is gone, keeping the other weights optimal.

    Any weight that reaches zero on the way leaves. An atom in the span of the others therefore
    displaces one of them, and the set stays independent.
    """
    active = row.active
    own = 1.0 if quick else squares(row.scratch.signals.residual, len(row.scratch.signals.residual))
    own += row.problem.ridges[atom]
    pivot = own - solve(active, size)
    weight = 0.0
    while True:
        if not quick:
            pivot = _reproject(row, size, atom)
        step, leaving = _first_to_vanish(active, size, excess / max(pivot, 1e-100), sign)
        if leaving < 0 and not _is_independent(row, size, pivot, own, quick):
            return size, False
        add_scaled(active.weights, -step * sign, active.solution, size)
        weight += step
        if leaving < 0:
            break
        excess = max(excess - step * pivot, 0.0)
        pivot += _release(row, size, leaving)
        size -= 1
    append(active, size, atom, pivot)
    active.weights[size], active.signs[size] = sign * weight, sign
    row.scratch.thresholds[atom] = np.inf
    return size + 1, True


@routine
def _is_independent(row: _Row, size: int, pivot: float, own: float, quick: bool) -> bool:
    """Mild pivots can compound, so this bounds all of the factor's new row."""
    least = (_QUICK_PIVOT if quick else _CAREFUL_PIVOT) * (own + squares(row.active.solution, size))
    return size < row.problem.capacity and pivot > least


@routine
def _reproject(row: _Row, size: int, atom: int) -> float:
    """Correct `solution` by what it leaves of the atom itself, and return the pivot.

    Overlaps alone cannot tell an atom within 1e-8 of the span from one in it.
    """
    active, atoms, rest = row.active, row.problem.atoms, row.scratch.signals.residual
    _subtract_atoms(row, size, atoms[atom], active.solution)
    left = squares(rest, len(rest)) + row.problem.ridges[atom]
    for i in range(size):
        ridge = row.problem.ridges[active.atoms[i]] * active.solution[i]
        active.given[i] = row_dot(atoms, active.atoms[i], rest, len(rest)) - ridge
        left += ridge * active.solution[i]
    return max(left - refine(active, size), 0.0)


@routine
def _first_to_vanish(active: ActiveSet, size: int, step: float, sign: float) -> tuple[float, int]:
    """Shorten `step` to where a weight first reaches zero, and say which, or -1 for none."""
    overshoot = zeros(active.weights, LANES)
    for start in range(0, size, LANES):
        fall = step * sign * load(active.solution, start, LANES)
        beyond = (fall - load(active.weights, start, LANES)) * load(active.signs, start, LANES)
        overshoot = max(overshoot, beyond)
    if not largest(overshoot) > 0:
        return step, -1
    fastest = zeros(active.weights, LANES)
    for start in range(0, size, LANES):
        signs = load(active.signs, start, LANES)
        room = max(load(active.weights, start, LANES) * signs, 1e-200)
        store(active.by_row, start, sign * load(active.solution, start, LANES) * signs / room)
        fastest = max(fastest, load(active.by_row, start, LANES))
    rate, leaving = largest(fastest), 0
    for i in range(size):
        leaving = max(leaving, i * (active.by_row[i] == rate))
    return (1 / rate, leaving) if step * rate > 1 else (step, -1)


@routine
def _release(row: _Row, size: int, place: int) -> float:
    atom = row.active.atoms[place]
    row.scratch.thresholds[atom] = row.penalties[atom] * row.shrink
    return remove(row.active, size, place)


@routine
def _polish(row: _Row, size: int, quick: bool) -> tuple[int, float]:
    """Take Newton steps on the float64 data until the weights in use are optimal.

    Returns the new size and a bound on how far any correlation moved, or `_FAILED`.
    """
    problem, signals, active = row.problem, row.scratch.signals, row.active
    width, moved = len(signals.signal), 0.0
    for _ in range(size + 8):
        _subtract_atoms(row, size, signals.signal, active.weights)
        steepest = 0.0
        for i in range(size):
            atom = active.atoms[i]
            active.given[i] = row_dot(problem.atoms, atom, signals.residual, width)
            active.given[i] -= active.signs[i] * row.penalties[atom] * row.shrink
            active.given[i] -= problem.ridges[atom] * active.weights[i]
            steepest = max(steepest, abs(active.given[i]))
        if steepest <= (_tolerance(row, size) if moved else _noise(row, size)):
            return size, moved
        moved += np.sqrt(solve(active, size))
        step, leaving = _first_to_vanish(active, size, 1.0, -1.0)
        add_scaled(active.weights, step, active.solution, size)
        # On the Gram matrix the step is exact but for its rounding: a short one needs no recheck.
        error = np.sqrt(width) * _ROUNDING32 * _absolute_sum(active.solution, size)
        if leaving >= 0:
            _release(row, size, leaving)
            size, moved = size - 1, np.inf
        elif quick and error <= _TOLERANCE * row.least_penalty:
            return size, moved
    return size, _FAILED


@routine
def _subtract_atoms(row: _Row, size: int, vector: np.ndarray, weights: np.ndarray) -> None:
    subtract_atoms(row.scratch.signals, vector, row.problem.atoms, row.active.atoms, weights, size)


@routine
def _scan_error(row: _Row, size: int, quick: bool) -> float:
    """A bound on the rounding error in the last scan's `excess`."""
    if quick:
        magnitude = row.norm + _absolute_sum(row.active.weights, size)
    else:
        residual = row.scratch.signals.residual
        magnitude = np.sqrt(squares(residual, len(residual)))
    terms = len(row.problem.columns) + size + 4
    return terms * _ROUNDING32 * magnitude + np.sqrt(size) * _noise(row, size)


@routine
def _tolerance(row: _Row, size: int) -> float:
    return _TOLERANCE * row.least_penalty + _noise(row, size)


@routine
def _noise(row: _Row, size: int) -> float:
    """What rounding in float64 leaves in a correlation."""
    return 8 * _ROUNDING64 * (row.norm + _absolute_sum(row.active.weights, size))


@routine
def _absolute_sum(vector: np.ndarray, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += abs(vector[i])
    return result


@routine
def _without_zeros(active: ActiveSet, size: int) -> int:
    """Of weights that vanish together only one leaves, and rounding can take the rest past zero."""
    for i in range(size - 1, -1, -1):
        if active.weights[i] * active.signs[i] <= 0:
            size -= 1
            active.atoms[i], active.weights[i] = active.atoms[size], active.weights[size]
    return size
