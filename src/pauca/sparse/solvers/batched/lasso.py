"""The lasso and the elastic net for a block of rows at once, by working sets.

A round takes one product with the whole dictionary. Each row's working set is then the atoms that
it uses and those that most violate the optimality conditions, and it solves over those alone. A
row leaves once no atom would improve it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pauca._core.devices import Device, namespace, on_host
from pauca.sparse.arrays import Array
from pauca.sparse.solvers.batched.working_sets import SmallLassos, WorkingSets, gather, vecmat

_MAX_ROUNDS = 300  # bounds the time that a slow row takes
_BASE_CANDIDATES = 8  # that join a row's set in one round, with half as many again as it uses
_LEAST_TOL = 1e-10  # on the optimality conditions, as a share of the penalty
_ROW_ROUNDINGS = 16  # allowed for in a correlation, relative to the row's norm
_WEIGHT_ROUNDINGS = 4  # and relative to the sum of its weights
_SIMILAR_WIDTH = 0.7  # sets this near the widest are padded to it, as that wastes less than a call
_MIN_GROUP_DIVISOR = 16  # `max_cells` over this is too little work for a call of its own


class BatchedLasso(NamedTuple):
    """What all rows share."""

    atoms: Array  # (atoms, features), of unit length or zero
    alphas: Array  # (atoms,)
    ridges: Array  # (atoms,)
    positive: bool
    tol: float  # on the optimality conditions, as a share of the penalty
    max_cells: int  # in one array


class _RowStates(NamedTuple):
    """Some rows, and how far each has got. Every field is a matrix with a row for each."""

    indices: Array  # (rows, 1), in the block
    X: Array
    observed: Array  # has no columns if there are no gaps
    scales: Array  # (rows, 1)
    atoms: Array  # (rows, width), the working sets, with -1 after their ends
    weights: Array  # (rows, width)
    residual: Array
    error: Array  # (rows, 1), the largest gradient among the weights in use

    def take(self, chosen: Array) -> "_RowStates":
        """Return the rows at these indices."""
        return _RowStates(*(namespace(each).take(each, chosen, axis=0) for each in self))


def solve(
    X: Array, observed: Array | None, scales: Array, problem: BatchedLasso
) -> tuple[WorkingSets, int]:
    """Return the codes, and how many rows did not reach the optimum.

    The (rows, features) `X` was divided by `scales`, and has zeros where it is not `observed`.
    """
    xp = namespace(X)
    device = Device.of(X) or Device()
    no_columns = X[:, :0]
    rows = _RowStates(
        indices=device.arange(X.shape[0])[:, None],
        X=X,
        observed=no_columns if observed is None else observed,
        scales=scales,
        atoms=xp.astype(no_columns, xp.int64),
        weights=no_columns,
        residual=X,
        error=0 * scales,
    )

    finished = []
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        grown, widths = _grow_working_sets(rows, problem)
        n_rows = widths.shape[0]
        n_unsolved = int(xp.count_nonzero(widths))
        n_finished = n_rows - n_unsolved if rounds_left else n_rows
        by_width = xp.argsort(widths)
        finished.append(rows.take(by_width[:n_finished]))
        if n_finished == n_rows:
            break

        pending = by_width[n_finished:]
        widths = on_host(xp.take(widths, pending))
        groups = _groups_of_similar_width(widths, X.shape[1], problem.max_cells)
        rows = _concatenate(
            [_refit(grown.take(pending[each]), int(widths[each][-1]), problem) for each in groups]
        )

    rows = _concatenate(finished)
    rows = rows.take(xp.argsort(rows.indices[:, 0]))
    return WorkingSets(xp.clip(rows.atoms, min=0), rows.weights), n_unsolved


def _grow_working_sets(rows: _RowStates, problem: BatchedLasso) -> tuple[_RowStates, Array]:
    """Keep the atoms in use, and add the worst violators of the optimality conditions.

    Returns the rows, and the (rows,) sizes of their sets, which are 0 for those that are solved.
    """
    xp = namespace(rows.X)
    eps = xp.finfo(rows.X.dtype).eps
    correlations = rows.residual @ problem.atoms.T
    margins = problem.alphas / rows.scales - (
        correlations if problem.positive else xp.abs(correlations)
    )
    tol = max(problem.tol, _LEAST_TOL) * xp.min(problem.alphas) / rows.scales
    tol += _ROW_ROUNDINGS * eps * xp.linalg.vector_norm(rows.X, axis=1, keepdims=True)
    tol += _WEIGHT_ROUNDINGS * eps * xp.sum(xp.abs(rows.weights), axis=1, keepdims=True)

    in_use = xp.where(rows.weights != 0, rows.atoms, -1)
    sizes = xp.count_nonzero(rows.weights, axis=1, keepdims=True)
    largest_size = int(xp.max(sizes))
    n_examined = min(largest_size + largest_size // 2 + _BASE_CANDIDATES, correlations.shape[1])
    worst = xp.argsort(margins, axis=1, stable=False)[:, :n_examined]

    # The twin of an atom in use has that atom's error, and would only disturb it.
    joins = xp.take_along_axis(margins, worst, axis=1) < -(tol + rows.error)
    joins &= ~xp.any(worst[:, :, None] == in_use[:, None, :], axis=2)
    ranks = xp.cumulative_sum(xp.astype(joins, xp.int64), axis=1)
    joins &= ranks <= sizes // 2 + _BASE_CANDIDATES

    atoms = xp.concat([in_use, xp.where(joins, worst, -1)], axis=1)
    weights = xp.concat([rows.weights, xp.zeros_like(worst, dtype=rows.X.dtype)], axis=1)
    padding_last = xp.argsort(xp.astype(atoms < 0, xp.int8), axis=1)
    atoms = xp.take_along_axis(atoms, padding_last, axis=1)
    weights = xp.take_along_axis(weights, padding_last, axis=1)

    is_unsolved = xp.any(joins, axis=1) | (rows.error > tol)[:, 0]
    widths = xp.where(is_unsolved, xp.clip(xp.count_nonzero(atoms >= 0, axis=1), min=1), 0)
    return rows._replace(atoms=atoms, weights=weights), widths


def _groups_of_similar_width(
    widths: np.ndarray, n_features: int, max_cells: int
) -> Iterator[slice]:
    """Yield stretches of the rising `widths` that fit in memory, and waste little on padding."""
    stop = len(widths)
    while stop:
        width = int(widths[stop - 1])
        max_rows = max(1, max_cells // (width * max(width, n_features)))
        n_similar = stop - int(widths.searchsorted(_SIMILAR_WIDTH * width))
        start = max(0, stop - min(max_rows, max(n_similar, max_rows // _MIN_GROUP_DIVISOR)))
        yield slice(start, stop)
        stop = start


def _refit(rows: _RowStates, width: int, problem: BatchedLasso) -> _RowStates:
    """Return the rows with better weights on their working sets, of at most `width` atoms."""
    X = rows.X
    xp = namespace(X)
    device = Device.of(X) or Device()
    working_sets = rows.atoms[:, :width]
    present = xp.astype(working_sets >= 0, X.dtype)
    indices = xp.clip(working_sets, min=0)
    atoms = gather(problem.atoms, indices)
    alphas = gather(problem.alphas, indices) / rows.scales
    ridges = gather(problem.ridges, indices)
    if rows.observed.shape[1]:
        atoms *= rows.observed[:, None, :]

    eye = xp.eye(width, dtype=X.dtype, device=device.device)
    gram = (atoms @ atoms.mT) * (present[:, None, :] * present[:, :, None])
    gram = gram + eye * ridges[:, None, :]
    correlations = present * vecmat(X, atoms.mT)
    lassos = SmallLassos(gram, correlations, alphas, problem.positive)
    weights = lassos.improve(rows.weights[:, :width])

    residual = X - vecmat(weights, atoms)
    descent = vecmat(residual, atoms.mT) - ridges * weights - alphas * xp.sign(weights)
    error = xp.max(xp.abs(descent * xp.sign(weights)), axis=1, keepdims=True)
    return rows._replace(atoms=working_sets, weights=weights, residual=residual, error=error)


def _concatenate(pieces: list[_RowStates]) -> _RowStates:
    """Return the rows of all pieces, with each field padded with zeros to its greatest width."""
    xp = namespace(pieces[0].X)
    device = Device.of(pieces[0].X) or Device()

    def widened(part: Array, width: int) -> Array:
        padding = device.zeros((part.shape[0], width - part.shape[1]), part.dtype)
        return xp.concat([part, padding], axis=1)

    def stacked(*parts: Array) -> Array:
        width = max(part.shape[1] for part in parts)
        return xp.concat([widened(part, width) for part in parts])

    return _RowStates(*map(stacked, *pieces))
