"""The lasso and the elastic net for a block of rows at once, by working sets.

A round takes one product with the whole dictionary. Each row then lists the atoms that it uses and
those that pull hardest, and solves over those alone. A row leaves once no atom would improve it.
"""

from typing import Any, NamedTuple

from pauca.rows.devices import Device, namespace
from pauca.rows.workers import blocks
from pauca.sparse.batched.shortlists import Shortlists, improved, listed, times

_MOST_ROUNDS = 300
_NEWCOMERS = 16


class Problem(NamedTuple):
    atoms: Any  # of unit length, or zero
    alphas: Any  # for each atom
    ridges: Any
    positive: bool
    slack: float
    most_cells: int  # in one array


def solve(X: Any, known: Any, scales: Any, problem: Problem) -> tuple[Shortlists, int]:
    """For rows that were divided by `scales`, with zeros where they are not `known`.

    Also returns how many did not reach the optimum.
    """
    xp, device = namespace(X), Device.of(X) or Device()
    n_rows, n_atoms, eps = X.shape[0], problem.atoms.shape[0], xp.finfo(X.dtype).eps
    rows, codes = (
        device.arange(n_rows),
        Shortlists(*(device.zeros((n_rows, 0), t) for t in (xp.int64, X.dtype))),
    )
    residual, own_error, done = X, device.zeros((n_rows, 1), X.dtype), []
    floor = 16 * eps * xp.linalg.vector_norm(X, axis=1, keepdims=True)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        pulls = residual @ problem.atoms.T
        excess = (pulls if problem.positive else xp.abs(pulls)) - problem.alphas / scales
        tol = floor + max(problem.slack, 1e-10) * xp.min(problem.alphas) / scales
        tol = tol + 4 * eps * xp.sum(xp.abs(codes.weights), axis=1, keepdims=True)
        size = int(xp.max(xp.count_nonzero(codes.weights, axis=1)))
        hardest = xp.argsort(-excess, axis=1, stable=False)[
            :, : min(2 * size + _NEWCOMERS, n_atoms)
        ]
        in_use = xp.where(codes.weights != 0, codes.atoms, -1)
        new = ~xp.any(hardest[:, :, None] == in_use[:, None, :], axis=2)
        # The twin of an atom in use has that atom's error, and would only unsettle it.
        wanted = new & (xp.take_along_axis(excess, hardest, axis=1) > tol + own_error)
        going = xp.any(wanted, axis=1) | (own_error > tol)[:, 0]
        unsolved = int(xp.count_nonzero(going))
        going = going & (rounds_left > 0)
        done.append((rows[~going], Shortlists(codes.atoms[~going], codes.weights[~going])))
        if not unsolved or not rounds_left:
            break
        codes = _with_newcomers(codes, hardest, wanted, size + size // 2 + _NEWCOMERS)
        rows, X, scales, floor = rows[going], X[going], scales[going], floor[going]
        known = None if known is None else known[going]
        atoms, weights, present = (each[going] for each in codes)
        pieces = [
            _refit(
                X[part, :],
                None if known is None else known[part, :],
                scales[part, :],
                Shortlists(atoms[part, :], weights[part, :]),
                present[part, :],
                problem,
            )
            for part in blocks(X.shape[0], _rows_at_once(atoms.shape[1], X.shape[1], problem))
        ]
        weights, residual, own_error = map(xp.concat, zip(*pieces, strict=True))
        codes = Shortlists(atoms, weights)
    return in_order(done), unsolved


def _with_newcomers(codes: Shortlists, hardest: Any, wanted: Any, most: int) -> Any:
    """Atoms, weights, and which places are taken. Those come first, and the atoms in use lead."""
    xp = namespace(hardest)
    present = xp.concat([codes.weights != 0, wanted], axis=1)
    width = min(most, int(xp.max(xp.count_nonzero(present, axis=1))))
    order = xp.argsort(xp.astype(~present, xp.int8), axis=1, stable=True)[:, :width]
    atoms = xp.concat([codes.atoms, hardest], axis=1)
    weights = xp.concat([codes.weights, xp.zeros_like(hardest, dtype=codes.weights.dtype)], axis=1)
    return [xp.take_along_axis(each, order, axis=1) for each in (atoms, weights, present)]


def _rows_at_once(width: int, n_features: int, problem: Problem) -> int:
    return max(1, problem.most_cells // (width * max(width, n_features)))


def _refit(
    X: Any, known: Any, scales: Any, codes: Shortlists, present: Any, problem: Problem
) -> tuple[Any, Any, Any]:
    """Better weights, their residual, and how far those in use are from their optimum."""
    xp, device = namespace(X), Device.of(X) or Device()
    atoms = listed(problem.atoms, codes.atoms) * xp.astype(present, X.dtype)[:, :, None]
    atoms = atoms if known is None else atoms * known[:, None, :]
    alphas, ridges = (
        listed(problem.alphas, codes.atoms) / scales,
        listed(problem.ridges, codes.atoms),
    )
    eye = xp.eye(atoms.shape[1], dtype=X.dtype, device=device.place)
    gram = atoms @ atoms.mT + eye * ridges[:, None, :]
    weights = improved(gram, times(atoms.mT, X), alphas, codes.weights, problem.positive)
    residual = X - times(atoms, weights)
    slopes = times(atoms.mT, residual) - ridges * weights - alphas * xp.sign(weights)
    return weights, residual, xp.max(xp.abs(slopes * xp.sign(weights)), axis=1, keepdims=True)


def in_order(pieces: list[tuple[Any, Shortlists]]) -> Shortlists:
    """Join the codes of some rows, and of some others, by their numbers."""
    xp = namespace(pieces[0][0])
    device, width = Device.of(pieces[0][0]) or Device(), max(c.atoms.shape[1] for _, c in pieces)
    order = xp.argsort(xp.concat([rows for rows, _ in pieces]))

    def padded(part: Any) -> Any:
        rest = device.zeros((part.shape[0], width - part.shape[1]), part.dtype)
        return xp.concat([part, rest], axis=1)

    fields = zip(*(codes for _, codes in pieces), strict=True)
    return Shortlists(*(xp.take(xp.concat(list(map(padded, f))), order, axis=0) for f in fields))
