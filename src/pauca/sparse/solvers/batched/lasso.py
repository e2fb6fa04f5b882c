"""The lasso and the elastic net for a block of rows at once, by working sets.

A round takes one product with the whole dictionary. Each row then lists the atoms that it uses and
those that pull hardest, and solves over those alone. A row leaves once no atom would improve it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pauca._core.devices import Device, namespace, on_host
from pauca.sparse.solvers.batched.shortlists import Shortlists, improved, listed, times

_MOST_ROUNDS = 300
_NEWCOMERS = 8  # for a row in one round, and half as many again as it uses
_SMALLEST_PART = 16  # `most_cells` over this is too little work for a call of its own


class Problem(NamedTuple):
    atoms: Any  # of unit length, or zero
    alphas: Any  # for each atom
    ridges: Any
    positive: bool
    slack: float
    most_cells: int  # in one array


class _Rows(NamedTuple):
    """Those still at work. Every field has a row for each."""

    numbers: Any
    X: Any
    known: Any  # has no columns if all is known
    scales: Any
    atoms: Any
    weights: Any
    residual: Any
    error: Any  # how far the weights in use are from their optimum

    def at(self, chosen: Any) -> "_Rows":
        return _Rows(*(namespace(each).take(each, chosen, axis=0) for each in self))


def solve(X: Any, known: Any, scales: Any, problem: Problem) -> tuple[Shortlists, int]:
    """For rows that were divided by `scales`, with zeros where they are not `known`.

    Also returns how many did not reach the optimum.
    """
    xp, device, none = namespace(X), Device.of(X) or Device(), X[:, :0]
    numbers, known = device.arange(X.shape[0])[:, None], none if known is None else known
    rows = _Rows(numbers, X, known, scales, xp.astype(none, xp.int64), none, X, 0 * scales)
    done = []
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        listing, widths = _with_newcomers(rows, problem)
        unsolved = int(xp.count_nonzero(widths))
        by_width, n_done = xp.argsort(widths), widths.shape[0] - unsolved * (rounds_left > 0)
        done.append(rows.at(by_width[:n_done]))
        if n_done == widths.shape[0]:
            break
        by_width, widths = by_width[n_done:], on_host(xp.take(widths, by_width[n_done:]))
        parts = _alike(widths, X.shape[1], problem.most_cells)
        rows = _joined(
            [_refit(listing.at(by_width[p]), int(widths[p][-1]), problem) for p in parts]
        )
    rows = _joined(done)
    rows = rows.at(xp.argsort(rows.numbers[:, 0]))
    return Shortlists(xp.clip(rows.atoms, min=0), rows.weights), unsolved


def _with_newcomers(rows: _Rows, problem: Problem) -> tuple[_Rows, Any]:
    """Lists with -1 after their ends, and their lengths, which are 0 for rows that are solved."""
    xp, eps = namespace(rows.X), namespace(rows.X).finfo(rows.X.dtype).eps
    pulls = rows.residual @ problem.atoms.T
    lack = problem.alphas / rows.scales - (pulls if problem.positive else xp.abs(pulls))
    tol = max(problem.slack, 1e-10) * xp.min(problem.alphas) / rows.scales
    tol += 16 * eps * xp.linalg.vector_norm(rows.X, axis=1, keepdims=True)
    tol += 4 * eps * xp.sum(xp.abs(rows.weights), axis=1, keepdims=True)
    in_use = xp.where(rows.weights != 0, rows.atoms, -1)
    sizes = xp.count_nonzero(rows.weights, axis=1, keepdims=True)
    count = min(3 * int(xp.max(sizes)) // 2 + _NEWCOMERS, pulls.shape[1])
    hardest = xp.argsort(lack, axis=1, stable=False)[:, :count]
    # The twin of an atom in use has that atom's error, and would only unsettle it.
    wanted = xp.take_along_axis(lack, hardest, axis=1) < -(tol + rows.error)
    wanted &= ~xp.any(hardest[:, :, None] == in_use[:, None, :], axis=2)
    wanted &= xp.cumulative_sum(xp.astype(wanted, xp.int64), axis=1) <= sizes // 2 + _NEWCOMERS
    atoms = xp.concat([in_use, xp.where(wanted, hardest, -1)], axis=1)
    weights = xp.concat([rows.weights, xp.zeros_like(hardest, dtype=rows.X.dtype)], axis=1)
    order = xp.argsort(xp.astype(atoms < 0, xp.int8), axis=1)
    atoms, weights = (xp.take_along_axis(each, order, axis=1) for each in (atoms, weights))
    going = xp.any(wanted, axis=1) | (rows.error > tol)[:, 0]
    widths = xp.where(going, xp.clip(xp.count_nonzero(atoms >= 0, axis=1), min=1), 0)
    return rows._replace(atoms=atoms, weights=weights), widths


def _alike(widths: np.ndarray, n_features: int, most_cells: int) -> Iterator[slice]:
    """Stretches of rising widths that fit in memory, and waste little on the padding."""
    stop = len(widths)
    while stop:
        width = int(widths[stop - 1])
        most = max(1, most_cells // (width * max(width, n_features)))
        similar = stop - int(widths.searchsorted(0.7 * width))
        start = max(0, stop - min(most, max(similar, most // _SMALLEST_PART)))
        yield slice(start, stop)
        stop = start


def _refit(rows: _Rows, width: int, problem: Problem) -> _Rows:
    xp, device, X = namespace(rows.X), Device.of(rows.X) or Device(), rows.X
    listing = rows.atoms[:, :width]
    present, numbers = xp.astype(listing >= 0, X.dtype), xp.clip(listing, min=0)
    atoms = listed(problem.atoms, numbers)
    alphas, ridges = listed(problem.alphas, numbers) / rows.scales, listed(problem.ridges, numbers)
    if rows.known.shape[1]:
        atoms *= rows.known[:, None, :]
    eye = xp.eye(width, dtype=X.dtype, device=device.place)
    gram = (atoms @ atoms.mT) * (present[:, None, :] * present[:, :, None]) + eye * ridges[
        :, None, :
    ]
    pulls = present * times(atoms.mT, X)
    weights = improved(gram, pulls, alphas, rows.weights[:, :width], problem.positive)
    residual = X - times(atoms, weights)
    slopes = times(atoms.mT, residual) - ridges * weights - alphas * xp.sign(weights)
    error = xp.max(xp.abs(slopes * xp.sign(weights)), axis=1, keepdims=True)
    return rows._replace(atoms=listing, weights=weights, residual=residual, error=error)


def _joined(pieces: list[_Rows]) -> _Rows:
    xp, device = namespace(pieces[0].X), Device.of(pieces[0].X) or Device()

    def stacked(*parts: Any) -> Any:
        width = max(part.shape[1] for part in parts)
        rests = (device.zeros((part.shape[0], width - part.shape[1]), part.dtype) for part in parts)
        return xp.concat([xp.concat(pair, axis=1) for pair in zip(parts, rests, strict=True)])

    return _Rows(*map(stacked, *pieces))
