"""Greedy pursuit for a block of rows, taking at each step the atom that lowers the error most.

This is orthogonal least squares (Chen, Billings and Luo, 1989), also known as order-recursive
matching pursuit, or forward selection.

The atoms in use are made orthonormal, one after another. Every other atom keeps its product with
each of those, its correlation with the residual, and its pivot: the squared length that it has
left outside their span. Its gain is then correlation^2 / pivot. All that runs in the dtype of
`columns`. The weights are refined against the float64 data, and when the residual has shrunk
towards the rounding error, the correlations are taken afresh from it.
"""

from typing import Any, NamedTuple

import numpy as np

from pauca._kernels.dense import row_dot, sum_of_squares
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import argmax_keys, load, reduce_max, store, zeros
from pauca.sparse.solvers.kernels.signals import (
    SCAN,
    Signals,
    Vector,
    fill_tile,
    index_mask,
    should_return,
    subtract_atoms,
    take_row,
    write_sorted,
)

# These three are multiples of the rows' precision, relative to a row's norm.
_EXACT_FIT = 4  # an error this small ends the pursuit, whatever the goal
_EXCUSABLE_ERROR = 1e3  # rounding alone can leave this much, so the row does not fall short
_REFINED_ERROR = 32  # the weights are refined until they are out by less

_DOWNDATE_ROUNDINGS = 300  # a square that subtraction has cut to this many roundoffs is noise
_NOISE_GAIN = 1e5  # likewise for a gain, in squared roundoffs of the squared error
_LEAST_NOISE_PIVOT = 0.01  # the noise in a correlation does not shrink with a pivot below this
_LEAST_PIVOT = 1e-12  # keeps the gain finite for an atom that is zero where a row is observed
_SPARE_STEPS_PER_ATOM = 8  # for atoms that leave again, and for fresh correlations
_MAX_REFINEMENTS = 12  # each shrinks the error many times over, unless atoms are nearly dependent


class PursuitProblem(NamedTuple):
    """What all rows share. The first four fields are those of `UnitAtoms`."""

    atoms: np.ndarray
    columns: np.ndarray
    gram: np.ndarray
    norms: np.ndarray
    capacity: int  # the most atoms in a code
    max_error: float  # 0 if none was asked for
    reflection: float  # max(c, reflection * c) is |c| at -1; it is 0 when weights must be positive
    roundoff: float  # of `columns`
    precision: float  # of the rows, and so of the weights that are wanted


class PursuitWorkspace(NamedTuple):
    """One thread's working memory."""

    signals: Signals
    products: np.ndarray  # (capacity, atoms), of the orthonormal directions with the atoms
    correlations: np.ndarray  # (atoms,), with the residual
    pivots: np.ndarray  # (atoms,), infinite for those in use or ruled out
    least_pivots: np.ndarray  # (atoms,); an atom with a smaller pivot counts as dependent
    packed: np.ndarray  # the observed features of a vector, in the dtype of `columns`
    support: np.ndarray  # (capacity,), the indices of the atoms in use
    cholesky: np.ndarray  # of their Gram matrix, in float64, with its diagonal inverted
    weights: np.ndarray  # (capacity,)
    steps: np.ndarray  # (capacity,), along the orthonormal directions; not yet in the weights


class _PursuitRow(NamedTuple):
    """The row that is being coded, with all that its steps need."""

    problem: PursuitProblem
    workspace: PursuitWorkspace
    tile_row: int
    n_observed: int
    use_gram: bool


@kernel
def pursue_rows(
    X: np.ndarray,
    problem: PursuitProblem,
    workspace: PursuitWorkspace,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    fell_short: np.ndarray,
) -> tuple[int, int]:
    """Code the first rows of the (rows, features) `X`. Return how many, and their non-zeros.

    A row is marked in `fell_short` if it ran out of atoms that help before it met its goal.
    """
    signals = workspace.signals
    tile_rows, n_features = signals.tile.shape
    n_filled = 0
    work = 0.0
    for index in range(len(X)):
        tile_row = index % tile_rows
        if should_return(work, tile_row) or n_filled + problem.capacity > len(values):
            return index, n_filled
        if tile_row == 0:
            n_rows = fill_tile(X, index, signals)
            np.dot(signals.tile[:n_rows], problem.columns, signals.correlations[:n_rows])

        norm, n_observed = take_row(X, index, tile_row, signals)
        use_gram = len(problem.gram) > 0 and n_observed == n_features
        row = _PursuitRow(problem, workspace, tile_row, n_observed, use_gram)
        scale = signals.scales[tile_row]
        target = max(problem.max_error / scale, _EXACT_FIT * problem.precision * norm)
        size, fell_short[index] = _pursue(row, norm * norm, target * target)

        write_sorted(
            workspace.support,
            workspace.weights,
            size,
            scale,
            problem.norms,
            indices[n_filled:],
            values[n_filled:],
        )
        counts[index] = size
        n_filled += size
        work += (size + 1) * len(workspace.pivots) * (size if use_gram else size + n_features)
    return len(X), n_filled


@routine
def _pursue(row: _PursuitRow, squared_norm: float, target: float) -> tuple[int, bool]:
    """Take atoms until the residual sum of squares, `rss`, is at most `target` or the code is full.

    Returns the number of atoms, and whether they fall short of the goal.
    """
    problem = row.problem
    workspace = row.workspace
    size: Any = np.intp(0)  # a literal 0 would compile every routine twice
    if squared_norm <= target:
        return size, False

    excusable_rss = (_EXCUSABLE_ERROR * problem.precision) ** 2 * squared_norm
    key = _restart(row)
    rss = measured_rss = squared_norm
    is_fresh = True  # whether the correlations come straight from the residual
    for _ in range(len(workspace.pivots) + _SPARE_STEPS_PER_ATOM * problem.capacity):
        atom = key & index_mask(len(workspace.pivots))
        correlation = np.float64(workspace.correlations[atom])
        pivot = np.float64(workspace.pivots[atom])
        noise = _NOISE_GAIN * problem.roundoff**2 * measured_rss
        magnitude = max(correlation, problem.reflection * correlation)
        helps = pivot < np.inf and magnitude**2 > noise * max(pivot, _LEAST_NOISE_PIVOT)
        if helps and pivot <= workspace.least_pivots[atom]:
            workspace.pivots[atom] = np.inf
            key = _rescan(row)
            continue

        if helps:
            key = _add_atom(row, size, atom)
            is_fresh = False
            rss -= workspace.steps[size] ** 2
            size += 1
            if problem.reflection == 0:
                n_kept = _stay_positive(row, size)
                helps = n_kept == size
                size = n_kept
            if (
                helps
                and size < problem.capacity
                and rss > target + _DOWNDATE_ROUNDINGS * problem.roundoff * measured_rss
            ):
                continue
        elif is_fresh:
            return size, measured_rss > excusable_rss

        needs_rss = size < problem.capacity or problem.max_error > 0
        rss = _refine_weights(row, size, squared_norm, needs_rss)
        if size == problem.capacity or rss <= target:
            return size, problem.max_error > 0 and rss > max(target, excusable_rss)
        key = _refresh(row)
        measured_rss = rss
        is_fresh = True

    _refine_weights(row, size, squared_norm, False)
    return size, True


@routine
def _restart(row: _PursuitRow) -> int:
    """Set the correlations and pivots for no atom in use, and return the best atom's key."""
    problem = row.problem
    workspace = row.workspace
    signals = workspace.signals
    for start in range(0, len(workspace.pivots), SCAN):
        # A pivot starts as the atom's squared length where the row is observed: 1 with no gaps.
        pivots = zeros(workspace.pivots, SCAN) + (row.n_observed == len(problem.columns))
        for i in range(row.n_observed if row.n_observed < len(problem.columns) else 0):
            entries = load(problem.columns, (signals.observed[i], start), SCAN)
            pivots += entries * entries
        store(workspace.pivots, start, pivots)
        least_pivots = _DOWNDATE_ROUNDINGS * problem.roundoff * pivots + _LEAST_PIVOT
        store(workspace.least_pivots, start, least_pivots)
        correlations = load(signals.correlations, (row.tile_row, start), SCAN)
        store(workspace.correlations, start, correlations)
    return _rescan(row)


@routine
def _refresh(row: _PursuitRow) -> int:
    """Take the correlations from the float64 residual, and return the best atom's key."""
    workspace = row.workspace
    signals = workspace.signals
    for i in range(row.n_observed):
        workspace.packed[i] = signals.residual[signals.observed[i]]
    for start in range(0, len(workspace.pivots), SCAN):
        store(workspace.correlations, start, _packed_products(row, start))
    return _rescan(row)


@routine
def _rescan(row: _PursuitRow) -> int:
    """Return the key of the atom with the largest gain."""
    workspace = row.workspace
    best = argmax_keys(zeros(workspace.pivots, SCAN), -SCAN, 0)
    for start in range(0, len(workspace.pivots), SCAN):
        correlations = load(workspace.correlations, start, SCAN)
        pivots = load(workspace.pivots, start, SCAN)
        best = max(best, _gain_keys(row, start, correlations, pivots))
    return reduce_max(best)


@routine
def _add_atom(row: _PursuitRow, size: int, atom: int) -> int:
    """Add an atom, take its direction out of all the others, and return the best one's key."""
    problem = row.problem
    workspace = row.workspace
    inverse_norm = 1.0 / np.sqrt(np.float64(workspace.pivots[atom]))
    step = workspace.correlations[atom] * inverse_norm
    for i in range(size):
        workspace.cholesky[size, i] = workspace.products[i, atom]
    workspace.cholesky[size, size] = inverse_norm
    workspace.steps[size] = step
    workspace.weights[size] = 0.0
    workspace.support[size] = atom
    workspace.pivots[atom] = np.inf

    for i in range(0 if row.use_gram else row.n_observed):
        workspace.packed[i] = problem.atoms[atom, workspace.signals.observed[i]]
    best = argmax_keys(zeros(workspace.pivots, SCAN), -SCAN, 0)
    for start in range(0, len(workspace.pivots), SCAN):
        if row.use_gram:
            products = load(problem.gram, (atom, start), SCAN)
        else:
            products = _packed_products(row, start)
        for i in range(size):
            products -= workspace.products[i, atom] * load(workspace.products, (i, start), SCAN)
        products = products * inverse_norm

        correlations = load(workspace.correlations, start, SCAN) - step * products
        pivots = load(workspace.pivots, start, SCAN) - products * products
        store(workspace.products, (size, start), products)
        store(workspace.correlations, start, correlations)
        store(workspace.pivots, start, pivots)
        best = max(best, _gain_keys(row, start, correlations, pivots))
    return reduce_max(best)


@routine
def _gain_keys(row: _PursuitRow, start: int, correlations: Vector, pivots: Vector) -> Vector:
    """Return keys for the atoms from `start` on, by how much each would lower the error."""
    magnitudes = max(correlations, row.problem.reflection * correlations)
    gains = magnitudes * magnitudes / max(pivots, load(row.workspace.least_pivots, start, SCAN))
    return argmax_keys(gains, start, index_mask(len(row.workspace.pivots)))


@routine
def _packed_products(row: _PursuitRow, start: int) -> Vector:
    """Return the inner products of `packed` with the atoms from `start` on."""
    workspace = row.workspace
    products = zeros(workspace.pivots, SCAN)
    for i in range(row.n_observed):
        feature = workspace.signals.observed[i]
        products += workspace.packed[i] * load(row.problem.columns, (feature, start), SCAN)
    return products


@routine
def _back_substitute(workspace: PursuitWorkspace, size: int) -> None:
    """Replace `steps` with the changes of weight that make them."""
    for i in range(size - 1, -1, -1):
        change = workspace.steps[i] * workspace.cholesky[i, i]
        workspace.steps[i] = change
        for j in range(i):
            workspace.steps[j] -= change * workspace.cholesky[i, j]


@routine
def _forward_substitute(row: _PursuitRow, size: int) -> None:
    """Set `steps` to those that the float64 residual calls for."""
    atoms = row.problem.atoms
    workspace = row.workspace
    signals = workspace.signals
    subtract_atoms(signals, signals.signal, atoms, workspace.support, workspace.weights, size)
    for i in range(size):
        step = row_dot(atoms, workspace.support[i], signals.residual, len(signals.residual))
        for j in range(i):
            step -= workspace.cholesky[i, j] * workspace.steps[j]
        workspace.steps[i] = step * workspace.cholesky[i, i]


@routine
def _take_steps(workspace: PursuitWorkspace, size: int) -> float:
    """Move the weights by `steps`, and return the squared length of those."""
    squared_length = 0.0
    for i in range(size):
        squared_length += workspace.steps[i] ** 2

    _back_substitute(workspace, size)
    for i in range(size):
        workspace.weights[i] += workspace.steps[i]
        workspace.steps[i] = 0.0
    return squared_length


@routine
def _refine_weights(row: _PursuitRow, size: int, squared_norm: float, needs_rss: bool) -> float:
    """Find the least-squares weights by iterative refinement on the float64 data.

    Returns the residual sum of squares, or 0 unless it `needs_rss`.
    """
    problem = row.problem
    workspace = row.workspace
    signals = workspace.signals
    contraction = 0.0  # about the share of its error that a step leaves
    for i in range(size):
        contraction = max(contraction, problem.roundoff * workspace.cholesky[i, i] ** 2)

    squared_step = max(_take_steps(workspace, size), squared_norm)
    for _ in range(_MAX_REFINEMENTS):
        squared_error = squared_step * contraction**2
        if squared_error <= (_REFINED_ERROR * problem.precision) ** 2 * squared_norm:
            break
        _forward_substitute(row, size)
        squared_step = _take_steps(workspace, size)

    if not needs_rss:
        return 0.0
    subtract_atoms(
        signals, signals.signal, problem.atoms, workspace.support, workspace.weights, size
    )
    return sum_of_squares(signals.residual, len(signals.residual))


@routine
def _stay_positive(row: _PursuitRow, size: int) -> int:
    """Go towards the best weights, drop each atom that reaches zero, and return how many are left.

    This is the inner loop of non-negative least squares (Lawson and Hanson, 1974).
    """
    workspace = row.workspace
    while size:
        _back_substitute(workspace, size)
        share = 1.0
        leaving = -1
        for i in range(size):
            if workspace.weights[i] + share * workspace.steps[i] < 0:
                share = -workspace.weights[i] / workspace.steps[i]
                leaving = i
        for i in range(size):
            workspace.weights[i] += share * workspace.steps[i]
            workspace.steps[i] = 0.0
        if leaving < 0:
            break

        size -= 1
        workspace.support[leaving] = workspace.support[size]
        workspace.weights[leaving] = workspace.weights[size]
        _restart(row)
        for i in range(size):
            weight = workspace.weights[i]
            _add_atom(row, i, int(workspace.support[i]))
            workspace.weights[i] = weight
        _forward_substitute(row, size)
    return size
