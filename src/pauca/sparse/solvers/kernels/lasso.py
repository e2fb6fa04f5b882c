"""The exact lasso for a block of rows, by the active-set method of Goldfarb and Idnani (1983).

A code is optimal when no atom's correlation with the residual exceeds its penalty, and those in
use equal it: the Karush-Kuhn-Tucker (KKT) conditions. Each round scans all atoms in float32 for
violations and lets the worst few enter. When none is left, the weights are refined against the
float64 data, and every atom that the scan cannot clear by its error bound is checked in float64.

A row is first tried on the float32 Gram matrix (`use_gram`). If that proves too coarse, or there
is none, it is solved with float64 products of the atoms themselves. So is a row with gaps, whose
products and scans take in its observed features only.
"""

from typing import Any

import numpy as np

from pauca._kernels.dense import row_dot
from pauca._kernels.jit import kernel, routine
from pauca._kernels.simd import argmax_keys, load, only_below, reduce_max, store, zeros
from pauca.sparse.solvers.kernels.active_set import ActiveSet
from pauca.sparse.solvers.kernels.lasso_problem import (
    FAILED,
    LassoProblem,
    LassoRow,
    LassoWorkspace,
    scan_error,
    set_residual,
    tolerance,
)
from pauca.sparse.solvers.kernels.lasso_steps import drop_zero_weights, enter, refine_weights
from pauca.sparse.solvers.kernels.signals import (
    FLOAT32_ROUNDOFF,
    SCAN,
    Vector,
    fill_tile,
    index_mask,
    should_return,
    take_row,
    write_sorted,
)

# The limit on a row's rounds is generous: it only ends a cycle that rounding causes.
_BASE_ROUNDS = 50
_ROUNDS_PER_ATOM = 30

# More candidates a round save scans, but more of them turn out stale or leave again.
_BASE_CANDIDATES = 3
_ACTIVE_ATOMS_PER_CANDIDATE = 5
_LEAST_SHARE_OF_WORST = 0.25  # an atom far milder than the worst would likely leave again

_GRAM_ROUNDINGS = 16  # a violation within this many float32 roundings may be none
_HALF_SLACK_SIZE = 4  # a row with this many atoms gets half the slack, so short codes stay close
_PASSES_PER_ENTRY = 4  # over the factor and the active atoms, to estimate a row's work


@kernel
def solve_rows(
    X: np.ndarray,
    alphas: np.ndarray,
    problem: LassoProblem,
    workspace: LassoWorkspace,
    active: ActiveSet,
    counts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int]:
    """Code the first rows of `X`, until the output is full or it is time to return.

    `X` is (rows, features). `alphas` is (rows, atoms), or empty to use the problem's penalties.
    Returns how many rows were coded, their non-zeros, and how many did not reach the optimum.
    """
    signals = workspace.signals
    tile_rows, n_features = signals.tile.shape
    n_filled = n_unsolved = 0
    work = 0.0
    for index in range(len(X)):
        tile_row = index % tile_rows
        if should_return(work, tile_row) or n_filled + problem.capacity > len(values):
            return index, n_filled, n_unsolved
        if tile_row == 0:
            n_rows = fill_tile(X, index, signals)
            if len(problem.gram):
                np.dot(signals.tile[:n_rows], problem.columns, signals.correlations[:n_rows])

        size, solved = _solve_row(X, alphas, index, tile_row, problem, workspace, active)
        size = drop_zero_weights(active, size)

        write_sorted(
            active.atoms,
            active.weights,
            size,
            signals.scales[tile_row],
            problem.norms,
            indices[n_filled:],
            values[n_filled:],
        )
        counts[index] = size
        n_filled += size
        n_unsolved += not solved

        used_gram = len(problem.gram) > 0 and not signals.has_gaps[tile_row]
        scan_work = len(problem.penalties) * (size if used_gram else n_features)
        work += (size + 1) * (scan_work + _PASSES_PER_ENTRY * size * (size + n_features))
    return len(X), n_filled, n_unsolved


@routine
def _solve_row(
    X: np.ndarray,
    alphas: np.ndarray,
    index: int,
    tile_row: int,
    problem: LassoProblem,
    workspace: LassoWorkspace,
    active: ActiveSet,
) -> tuple[int, bool]:
    """Leave the code of `X[index]` in `active`. Return its size, and whether it is optimal."""
    inverse_scale = 1.0 / workspace.signals.scales[tile_row]
    norm, n_observed = take_row(X, index, tile_row, workspace.signals)

    penalties = problem.penalties
    least_penalty = problem.least_penalty
    if len(alphas):
        penalties = workspace.penalties
        least_penalty = np.inf
        for atom in range(alphas.shape[1]):
            atom_norm = problem.norms[atom]
            penalties[atom] = alphas[index, atom] / atom_norm if atom_norm else np.inf
            least_penalty = min(least_penalty, penalties[atom])

    row = LassoRow(
        problem,
        workspace,
        active,
        tile_row,
        inverse_scale,
        norm,
        n_observed,
        penalties,
        least_penalty * inverse_scale,
    )
    if row.norm <= row.least_penalty:
        return 0, True

    use_gram = len(problem.gram) > 0 and n_observed == X.shape[1]
    while True:  # a loop, so that the solver is inlined only once
        size, solved = _run_rounds(row, use_gram)
        if solved or not use_gram:
            return size, solved
        use_gram = False


@routine
def _run_rounds(row: LassoRow, use_gram: bool) -> tuple[int, bool]:
    """Go from no atoms to the optimum. Return the number in use, and whether it got there."""
    problem = row.problem
    workspace = row.workspace
    for atom in range(len(problem.penalties)):
        workspace.thresholds[atom] = row.penalties[atom] * row.inverse_scale

    size: Any = np.intp(0)  # a literal 0 would compile every routine twice
    stuck = False
    for rounds_left in range(_BASE_ROUNDS + _ROUNDS_PER_ATOM * problem.capacity, -1, -1):
        if not stuck and rounds_left:
            size, n_entered = _admit_worst(row, size, use_gram)
            if n_entered > 0:
                continue
            stuck = n_entered == FAILED
        if use_gram and (stuck or problem.slack > 0):
            return size, not stuck

        error_bound = scan_error(row, size, use_gram)
        size, moved = refine_weights(row, size, use_gram)  # even when stuck, for the best weights
        if stuck or not rounds_left or moved == FAILED:
            break

        if moved <= error_bound:  # so the last scan is out by at most twice the bound
            size, n_entered = _admit_borderline(row, size, 2 * error_bound)
            if n_entered == 0:
                return size, True
            stuck = n_entered == FAILED
    return size, False


@routine
def _scan(row: LassoRow, size: int, use_gram: bool) -> Vector:
    """Fill in every atom's violation in float32, and return the key of each lane's worst atom."""
    problem = row.problem
    workspace = row.workspace
    active = row.active
    signals = workspace.signals
    weights = workspace.scan_weights
    if use_gram:
        for i in range(size):
            weights[i] = active.weights[i]
    else:
        set_residual(row, size, signals.signal, active.weights)
        for i in range(row.n_observed):
            weights[i] = signals.residual[signals.observed[i]]

    mask = index_mask(len(problem.penalties))
    worst = argmax_keys(zeros(weights, SCAN), -SCAN, 0)
    for start in range(0, len(problem.penalties), SCAN):
        if use_gram:
            correlations = load(signals.correlations, (row.tile_row, start), SCAN)
            for i in range(size):
                correlations -= weights[i] * load(problem.gram, (active.atoms[i], start), SCAN)
        else:
            correlations = zeros(weights, SCAN)
            for i in range(row.n_observed):
                feature = signals.observed[i]
                correlations += weights[i] * load(problem.columns, (feature, start), SCAN)
        magnitudes = max(correlations, problem.reflection * correlations)
        violations = magnitudes - load(workspace.thresholds, start, SCAN)
        store(workspace.violations, start, violations)
        worst = max(worst, argmax_keys(violations, start, mask))
    return worst


@routine
def _admit_worst(row: LassoRow, size: int, use_gram: bool) -> tuple[int, int]:
    """Scan, and let the worst violators in. Return the new size, and their number or `FAILED`."""
    keys = _scan(row, size, use_gram)
    mask = index_mask(len(row.penalties))
    allowed = _GRAM_ROUNDINGS * FLOAT32_ROUNDOFF * row.norm if use_gram else tolerance(row, size)
    allowed += row.problem.slack * size / (size + _HALF_SLACK_SIZE) * row.least_penalty

    n_entered = 0
    for _ in range(_BASE_CANDIDATES + size // _ACTIVE_ATOMS_PER_CANDIDATE):
        key = reduce_max(keys)
        if key <= 0:
            break
        keys = only_below(keys, key)
        atom = key & mask
        violation, sign = _violation(row, size, atom, use_gram)
        if violation > allowed:
            size, entered = enter(row, size, atom, violation, sign, use_gram)
            if not entered:
                return size, FAILED
            if n_entered == 0:
                allowed = max(allowed, _LEAST_SHARE_OF_WORST * violation)
            n_entered += 1
    return size, n_entered


@routine
def _admit_borderline(row: LassoRow, size: int, margin: float) -> tuple[int, int]:
    """Check in float64 the atoms within `margin` of their threshold, until one enters.

    Returns the new size, and the number that entered or `FAILED`.
    """
    workspace = row.workspace
    allowed = tolerance(row, size)
    for start in range(0, len(workspace.violations), SCAN):
        if reduce_max(load(workspace.violations, start, SCAN)) <= -margin:
            continue
        for atom in range(start, start + SCAN):
            if workspace.violations[atom] > -margin:
                violation, sign = _violation(row, size, atom, False)
                if violation > allowed:
                    size, entered = enter(row, size, atom, violation, sign, False)
                    return size, 1 if entered else FAILED
    return size, 0


@routine
def _violation(row: LassoRow, size: int, atom: int, use_gram: bool) -> tuple[float, float]:
    """Return by how much, and with which sign, an atom's correlation exceeds its threshold.

    It leaves the atom's inner products with the active ones in `active.rhs`, for `enter`.
    """
    problem = row.problem
    signals = row.workspace.signals
    active = row.active
    column = np.uintp(atom)
    if use_gram:
        correlation = np.float64(signals.correlations[row.tile_row, column])
        for i in range(size):
            inner_product = problem.gram[active.atoms[i], column]
            active.rhs[i] = inner_product
            correlation -= inner_product * active.weights[i]
    else:
        width = len(signals.signal)
        correlation = np.float64(row_dot(problem.atoms, atom, signals.signal, width))
        # Subtracting no atoms leaves the observed part of this one. The 0 must not be a literal.
        set_residual(row, 0 * size, problem.atoms[column], active.weights)
        for i in range(size):
            active.rhs[i] = row_dot(problem.atoms, active.atoms[i], signals.residual, width)
            correlation -= active.rhs[i] * active.weights[i]

    magnitude = max(correlation, problem.reflection * correlation)
    return magnitude - row.penalties[column] * row.inverse_scale, np.copysign(1.0, correlation)
