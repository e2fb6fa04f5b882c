"""Greedy pursuit for a block of rows at once. It picks atoms as `pursuit_kernel` does.

Each step takes one product with the dictionary: that of every row's newest orthonormal direction.
"""

from typing import Any, NamedTuple

from pauca._core.devices import Device, namespace
from pauca.sparse.solvers.batched.shortlists import Shortlists, improved, listed, times

_MOST_RESTARTS = 16


class Problem(NamedTuple):
    atoms: Any  # of unit length, or zero
    capacity: int
    max_error: float | None
    positive: bool


def solve(X: Any, known: Any, scales: Any, problem: Problem) -> tuple[Shortlists, int]:
    """For rows that were divided by `scales`, with zeros where they are not `known`.

    Also returns how many did not get within `max_error`.
    """
    xp = namespace(X)
    norms, eps = xp.linalg.vector_norm(X, axis=1, keepdims=True), xp.finfo(X.dtype).eps
    targets = xp.maximum((problem.max_error or 0.0) / scales, 16 * eps * norms)
    codes, errors = _pursued(X, known, targets, None, problem)
    # Atoms whose weights came out negative go, and the others are the start of another pursuit.
    for restarts_left in reversed(range(_MOST_RESTARTS if problem.positive else 0)):
        if not xp.any(codes.weights < 0):
            break
        codes, errors = _not_negative(X, known, codes, problem.atoms)
        if restarts_left:
            codes, errors = _pursued(X, known, targets, codes, problem)
    short = errors > xp.maximum(targets * (1 + 100 * eps), 1e3 * eps * norms)
    return codes, 0 if problem.max_error is None else int(xp.count_nonzero(short))


def _pursued(
    X: Any, known: Any, targets: Any, start: Shortlists | None, problem: Problem
) -> tuple[Shortlists, Any]:
    """Codes, and the norms of their errors."""
    xp, device, D = namespace(X), Device.of(X) or Device(), problem.atoms
    eps, (n_rows, n_features) = xp.finfo(X.dtype).eps, X.shape
    residual, pulls = X, X @ D.T
    rests = (xp.ones_like(X[:1, :]) if known is None else known) @ (D * D).T
    floors, noise = (
        150 * eps * rests + 1e-12,
        (16 * eps) ** 2 * xp.sum(X * X, axis=1, keepdims=True),
    )
    basis, chosen, columns, steps = device.zeros((n_rows, 0, n_features), X.dtype), [], [], []
    for size in range(problem.capacity):
        gains = pulls * (xp.abs(pulls) if problem.positive else pulls)
        gains = gains / xp.where(rests > floors, rests, xp.inf)
        best = xp.argmax(gains, axis=1, keepdims=True)
        going = xp.take_along_axis(gains, best, axis=1) > noise
        going = going & (xp.linalg.vector_norm(residual, axis=1, keepdims=True) > targets)
        if start is not None and size < start.atoms.shape[1]:
            given = start.weights[:, size : size + 1] > 0
            best, going = xp.where(given, start.atoms[:, size : size + 1], best), going | given
        if size and not xp.any(going):
            break
        fresh = xp.take(D, best[:, 0], axis=0) * xp.astype(going, X.dtype)
        fresh, column = fresh if known is None else fresh * known, 0
        for _ in range(2):  # once leaves too much of the basis in an atom that is nearly dependent
            along = times(basis.mT, fresh)
            fresh, column = fresh - times(basis, along), column + along
        length = xp.linalg.vector_norm(fresh, axis=1, keepdims=True)
        length = xp.where(length > 10 * eps, length, xp.inf)
        fresh = fresh / length
        step = xp.sum(fresh * residual, axis=1, keepdims=True)
        residual, basis = residual - step * fresh, xp.concat([basis, fresh[:, None, :]], axis=1)
        chosen.append(best)
        steps.append(step)
        columns.append((column, length))
        if size + 1 < problem.capacity:
            along = fresh @ D.T
            pulls, rests = pulls - step * along, rests - along * along
    left, weights = xp.concat(steps, axis=1), []
    for column, length in reversed(columns):
        weights.append(left[:, -1:] / length)
        left = left[:, :-1] - weights[-1] * column
    codes = Shortlists(xp.concat(chosen, axis=1), xp.concat(weights[::-1], axis=1))
    return codes, xp.linalg.vector_norm(residual, axis=1, keepdims=True)


def _not_negative(X: Any, known: Any, codes: Shortlists, D: Any) -> tuple[Shortlists, Any]:
    """The best such weights on the same atoms, with those that are in use first."""
    xp = namespace(X)
    atoms = listed(D, codes.atoms) * xp.abs(xp.sign(codes.weights))[:, :, None]
    atoms = atoms if known is None else atoms * known[:, None, :]
    gram, pulls = atoms @ atoms.mT, times(atoms.mT, X)
    weights = xp.clip(codes.weights, min=0.0)
    for _ in range(3):
        weights = improved(gram, pulls, xp.zeros_like(weights), weights, positive=True)
    order = xp.argsort(xp.astype(weights == 0, xp.int8), axis=1, stable=True)
    errors = xp.linalg.vector_norm(X - times(atoms, weights), axis=1, keepdims=True)
    return Shortlists(
        *(xp.take_along_axis(a, order, axis=1) for a in (codes.atoms, weights))
    ), errors
