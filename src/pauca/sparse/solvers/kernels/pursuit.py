"""Greedy pursuit for a block of rows, taking at each step the atom that lowers the error most.

The atoms in use are made orthonormal, one after another. Every other atom keeps its product with
each of those, its correlation with the residual, and the squared length that it has left outside
their span. Its gain is then correlation^2 / length^2. All that runs in the dtype of `columns`.
The weights are polished against the float64 data, and when the residual has shrunk towards the
rounding error, the correlations are taken afresh from it.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.dense import row_dot, squares
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import largest, load, store, tagged, zeros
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


class Problem(NamedTuple):
    """What all rows share. The first four are `Atoms`."""

    atoms: np.ndarray
    columns: np.ndarray
    gram: np.ndarray
    lengths: np.ndarray
    capacity: int
    max_error: float
    reflection: float  # -1, or 0 when weights must be positive
    rounding: float  # of `columns`
    precision: float  # of the rows, and so of the weights that are wanted


class Scratch(NamedTuple):
    """One thread's working memory."""

    signals: Signals
    products: np.ndarray  # (capacity, atoms)
    pulls: np.ndarray
    rests: np.ndarray
    floors: np.ndarray  # an atom with less length left than this counts as dependent
    mix: np.ndarray  # in the same dtype
    used: np.ndarray
    factor: np.ndarray  # Cholesky's, in float64, with its diagonal inverted
    weights: np.ndarray
    steps: np.ndarray  # along the orthonormal directions, and not yet in the weights


class _Row(NamedTuple):
    problem: Problem
    scratch: Scratch
    place: int  # in the tile
    n_seen: int
    quick: bool  # whether the Gram matrix serves


@kernel
def pursue_rows(
    X: np.ndarray,
    problem: Problem,
    scratch: Scratch,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    short: np.ndarray,
) -> tuple[int, int]:
    """Code the first rows of `X`, and return how many, and their non-zeros.

    A row is marked `short` if it ran out of atoms that help before it met its goal.
    """
    signals = scratch.signals
    tile_rows, features = signals.tile.shape
    filled, work = 0, 0.0
    for index in range(len(X)):
        place = index % tile_rows
        if should_return(work, place) or filled + problem.capacity > len(values):
            return index, filled
        if place == 0:
            rows = fill_tile(X, index, signals)
            np.dot(signals.tile[:rows], problem.columns, signals.correlations[:rows])
        norm, n_seen = take_row(X, index, place, signals)
        row = _Row(problem, scratch, place, n_seen, len(problem.gram) > 0 and n_seen == features)
        scale = signals.scales[place]
        target = max(problem.max_error / scale, 4 * problem.precision * norm)
        size, short[index] = _pursue(row, norm * norm, target * target)
        write_sorted(
            scratch.used,
            scratch.weights,
            size,
            scale,
            problem.lengths,
            indices[filled:],
            values[filled:],
        )
        counts[index] = size
        filled += size
        work += (size + 1) * len(scratch.pulls) * (size if row.quick else size + features)
    return len(X), filled


@routine
def _pursue(row: _Row, energy: float, target: float) -> tuple[int, bool]:
    """Returns the number of atoms, and whether they fall short. Errors are squared."""
    problem, scratch = row.problem, row.scratch
    size: Any = np.intp(0)  # a literal 0 would compile every routine twice
    if energy <= target:
        return size, False
    hopeless = (1e3 * problem.precision) ** 2 * energy  # rounding alone can leave this much
    key, exact, fresh, whole = _restart(row), energy, True, energy
    for _ in range(len(scratch.pulls) + 8 * problem.capacity):
        atom = key & index_mask(len(scratch.pulls))
        pull, rest = np.float64(scratch.pulls[atom]), np.float64(scratch.rests[atom])
        noise = 1e5 * problem.rounding**2 * exact
        helps = rest < np.inf and max(pull, problem.reflection * pull) ** 2 > noise * max(
            rest, 0.01
        )
        if helps and rest <= scratch.floors[atom]:
            scratch.rests[atom] = np.inf
            key = _rescan(row)
            continue
        if helps:
            key, fresh = _extend(row, size, atom), False
            energy -= scratch.steps[size] ** 2
            size += 1
            if problem.reflection == 0:
                kept = _stay_positive(row, size)
                size, helps = kept, kept == size
            if (
                helps
                and size < problem.capacity
                and energy > target + 300 * problem.rounding * exact
            ):
                continue
        elif fresh:
            return size, exact > hopeless
        energy = _polish(row, size, whole, size < problem.capacity or problem.max_error > 0)
        if size == problem.capacity or energy <= target:
            return size, problem.max_error > 0 and energy > max(target, hopeless)
        key, exact, fresh = _refresh(row), energy, True
    _polish(row, size, whole, False)
    return size, True


@routine
def _restart(row: _Row) -> int:
    """With no atom in use. Like the next three, it returns the key of the best atom."""
    problem, scratch, signals = row.problem, row.scratch, row.scratch.signals
    for start in range(0, len(scratch.pulls), SCAN):
        rests = zeros(scratch.rests, SCAN) + (row.n_seen == len(problem.columns))
        for i in range(row.n_seen if row.n_seen < len(problem.columns) else 0):
            part = load(problem.columns, (signals.seen[i], start), SCAN)
            rests += part * part
        store(scratch.rests, start, rests)
        store(scratch.floors, start, 300 * problem.rounding * rests + 1e-12)
        store(scratch.pulls, start, load(signals.correlations, (row.place, start), SCAN))
    return _rescan(row)


@routine
def _refresh(row: _Row) -> int:
    """Take the correlations from the float64 residual."""
    scratch, signals = row.scratch, row.scratch.signals
    for i in range(row.n_seen):
        scratch.mix[i] = signals.residual[signals.seen[i]]
    for start in range(0, len(scratch.pulls), SCAN):
        store(scratch.pulls, start, _products(row, start))
    return _rescan(row)


@routine
def _rescan(row: _Row) -> int:
    scratch = row.scratch
    best = tagged(zeros(scratch.pulls, SCAN), -SCAN, 0)
    for start in range(0, len(scratch.pulls), SCAN):
        pulls, rests = load(scratch.pulls, start, SCAN), load(scratch.rests, start, SCAN)
        best = max(best, _keys(row, start, pulls, rests))
    return largest(best)


@routine
def _extend(row: _Row, size: int, atom: int) -> int:
    """Add an atom, and take its direction out of all the others."""
    problem, scratch = row.problem, row.scratch
    shrink = 1.0 / np.sqrt(np.float64(scratch.rests[atom]))
    step = scratch.pulls[atom] * shrink
    for i in range(size):
        scratch.factor[size, i] = scratch.products[i, atom]
    scratch.factor[size, size], scratch.steps[size], scratch.weights[size] = shrink, step, 0.0
    scratch.used[size], scratch.rests[atom] = atom, np.inf
    for i in range(0 if row.quick else row.n_seen):
        scratch.mix[i] = problem.atoms[atom, scratch.signals.seen[i]]
    best = tagged(zeros(scratch.pulls, SCAN), -SCAN, 0)
    for start in range(0, len(scratch.pulls), SCAN):
        along = load(problem.gram, (atom, start), SCAN) if row.quick else _products(row, start)
        for i in range(size):
            along -= scratch.products[i, atom] * load(scratch.products, (i, start), SCAN)
        along = along * shrink
        pulls = load(scratch.pulls, start, SCAN) - step * along
        rests = load(scratch.rests, start, SCAN) - along * along
        store(scratch.products, (size, start), along)
        store(scratch.pulls, start, pulls)
        store(scratch.rests, start, rests)
        best = max(best, _keys(row, start, pulls, rests))
    return largest(best)


@routine
def _keys(row: _Row, start: int, pulls: Any, rests: Any) -> Any:
    gains = max(pulls, row.problem.reflection * pulls)
    gains = gains * gains / max(rests, load(row.scratch.floors, start, SCAN))
    return tagged(gains, start, index_mask(len(row.scratch.pulls)))


@routine
def _products(row: _Row, start: int) -> Any:
    """Of `mix`, which is over the known features, with some atoms."""
    products = zeros(row.scratch.pulls, SCAN)
    for i in range(row.n_seen):
        products += row.scratch.mix[i] * load(
            row.problem.columns, (row.scratch.signals.seen[i], start), SCAN
        )
    return products


@routine
def _to_weights(scratch: Scratch, size: int) -> None:
    """Turn `steps` into the changes of weight that make them."""
    for i in range(size - 1, -1, -1):
        scratch.steps[i] = change = scratch.steps[i] * scratch.factor[i, i]
        for j in range(i):
            scratch.steps[j] -= change * scratch.factor[i, j]


@routine
def _to_steps(row: _Row, size: int) -> None:
    """Set `steps` to those that the float64 residual calls for."""
    scratch, signals = row.scratch, row.scratch.signals
    subtract_atoms(signals, signals.signal, row.problem.atoms, scratch.used, scratch.weights, size)
    for i in range(size):
        step = row_dot(row.problem.atoms, scratch.used[i], signals.residual, len(signals.residual))
        for j in range(i):
            step -= scratch.factor[i, j] * scratch.steps[j]
        scratch.steps[i] = step * scratch.factor[i, i]


@routine
def _take_steps(scratch: Scratch, size: int) -> float:
    """Returns their squared length."""
    length = 0.0
    for i in range(size):
        length += scratch.steps[i] ** 2
    _to_weights(scratch, size)
    for i in range(size):
        scratch.weights[i] += scratch.steps[i]
        scratch.steps[i] = 0.0
    return length


@routine
def _polish(row: _Row, size: int, whole: float, measure: bool) -> float:
    """Newton steps, each of which leaves a share of the last that grows with the factor."""
    problem, scratch, signals = row.problem, row.scratch, row.scratch.signals
    left = 0.0
    for i in range(size):
        left = max(left, problem.rounding * scratch.factor[i, i] ** 2)
    length = max(_take_steps(scratch, size), whole)
    for _ in range(12):
        if length * left**2 <= (32 * problem.precision) ** 2 * whole:
            break
        _to_steps(row, size)
        length = _take_steps(scratch, size)
    if not measure:
        return 0.0
    subtract_atoms(signals, signals.signal, problem.atoms, scratch.used, scratch.weights, size)
    return squares(signals.residual, len(signals.residual))


@routine
def _stay_positive(row: _Row, size: int) -> int:
    """Go towards the best weights, and drop each atom that reaches zero (Lawson and Hanson)."""
    scratch = row.scratch
    while size:
        _to_weights(scratch, size)
        share, leaving = 1.0, -1
        for i in range(size):
            if scratch.weights[i] + share * scratch.steps[i] < 0:
                share, leaving = -scratch.weights[i] / scratch.steps[i], i
        for i in range(size):
            scratch.weights[i] += share * scratch.steps[i]
            scratch.steps[i] = 0.0
        if leaving < 0:
            break
        size -= 1
        scratch.used[leaving], scratch.weights[leaving] = scratch.used[size], scratch.weights[size]
        _restart(row)
        for i in range(size):
            weight = scratch.weights[i]
            _extend(row, i, int(scratch.used[i]))
            scratch.weights[i] = weight
        _to_steps(row, size)
    return size
