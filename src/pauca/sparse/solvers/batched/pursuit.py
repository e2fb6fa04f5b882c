"""Orthogonal least squares for a block of rows at once. It picks atoms as `kernels.pursuit` does.

Each step takes one product with the dictionary: that of every row's newest orthonormal direction.
"""

from typing import NamedTuple

from pauca._core.devices import Device, namespace
from pauca.sparse.arrays import Array
from pauca.sparse.solvers.batched.working_sets import SmallLassos, WorkingSets, gather, vecmat

_MAX_RESTARTS = 16  # each is a whole pursuit, so this bounds the time for positive codes
_NON_NEGATIVE_ROUNDS = 3  # more than one, as each may drop only a few atoms
_GRAM_SCHMIDT_PASSES = 2  # one leaves too much of the basis in an atom that is nearly dependent
_LEAST_PIVOT = 1e-12  # rules out an atom that is zero where a row is observed

# These are multiples of the machine epsilon.
_EXACT_FIT = 16  # an error or a gain this small, relative to the row, ends its pursuit
_EXCUSABLE_ERROR = 1e3  # rounding alone can leave this much, so the row does not fall short
_TARGET_ROUNDINGS = 100  # by which an error may exceed its target
_PIVOT_ROUNDINGS = 150  # a pivot that subtraction has cut to this share is noise
_LEAST_DIRECTION = 10  # so is a direction that Gram-Schmidt leaves shorter


class BatchedPursuit(NamedTuple):
    """What all rows share."""

    atoms: Array  # (atoms, features), of unit length or zero
    capacity: int  # the most atoms in a code
    max_error: float | None
    positive: bool


def solve(
    X: Array, observed: Array | None, scales: Array, problem: BatchedPursuit
) -> tuple[WorkingSets, int]:
    """Return the codes, and how many rows did not get within `max_error`.

    The (rows, features) `X` was divided by `scales`, and has zeros where it is not `observed`.
    """
    xp = namespace(X)
    eps = xp.finfo(X.dtype).eps
    norms = xp.linalg.vector_norm(X, axis=1, keepdims=True)
    targets = xp.maximum((problem.max_error or 0.0) / scales, _EXACT_FIT * eps * norms)
    codes, errors = _pursue(X, observed, targets, None, problem)

    # Atoms whose weights came out negative go, and the others are the start of another pursuit.
    for restarts_left in reversed(range(_MAX_RESTARTS if problem.positive else 0)):
        if not xp.any(codes.weights < 0):
            break
        codes, errors = _non_negative_fit(X, observed, codes, problem.atoms)
        if restarts_left:
            codes, errors = _pursue(X, observed, targets, codes, problem)

    if problem.max_error is None:
        return codes, 0
    allowed = xp.maximum(targets * (1 + _TARGET_ROUNDINGS * eps), _EXCUSABLE_ERROR * eps * norms)
    return codes, int(xp.count_nonzero(errors > allowed))


def _pursue(
    X: Array,
    observed: Array | None,
    targets: Array,
    start: WorkingSets | None,
    problem: BatchedPursuit,
) -> tuple[WorkingSets, Array]:
    """Return codes that begin with the atoms of `start`, and the (rows, 1) norms of their errors.

    An atom's pivot is the squared length that it has left outside the span of those in use.
    """
    xp = namespace(X)
    device = Device.of(X) or Device()
    D = problem.atoms
    eps = xp.finfo(X.dtype).eps
    n_rows, n_features = X.shape

    residual = X
    correlations = X @ D.T
    pivots = (xp.ones_like(X[:1, :]) if observed is None else observed) @ (D * D).T
    least_pivots = _PIVOT_ROUNDINGS * eps * pivots + _LEAST_PIVOT
    least_gains = (_EXACT_FIT * eps) ** 2 * xp.sum(X * X, axis=1, keepdims=True)
    basis = device.zeros((n_rows, 0, n_features), X.dtype)
    chosen, steps, triangle = [], [], []

    for size in range(problem.capacity):
        gains = correlations * (xp.abs(correlations) if problem.positive else correlations)
        gains = gains / xp.where(pivots > least_pivots, pivots, xp.inf)
        best = xp.argmax(gains, axis=1, keepdims=True)
        helps = xp.take_along_axis(gains, best, axis=1) > least_gains
        growing = helps & (xp.linalg.vector_norm(residual, axis=1, keepdims=True) > targets)
        if start is not None and size < start.atoms.shape[1]:
            is_given = start.weights[:, size : size + 1] > 0
            best = xp.where(is_given, start.atoms[:, size : size + 1], best)
            growing = growing | is_given
        if size and not xp.any(growing):
            break

        atoms = xp.take(D, best[:, 0], axis=0) * xp.astype(growing, X.dtype)
        if observed is not None:
            atoms = atoms * observed
        direction, column, diagonal = _orthonormalise(atoms, basis)
        step = xp.sum(direction * residual, axis=1, keepdims=True)
        residual = residual - step * direction
        basis = xp.concat([basis, direction[:, None, :]], axis=1)
        chosen.append(best)
        steps.append(step)
        triangle.append((column, diagonal))

        if size + 1 < problem.capacity:
            products = direction @ D.T
            correlations = correlations - step * products
            pivots = pivots - products * products

    weights = _back_substitute(triangle, xp.concat(steps, axis=1))
    codes = WorkingSets(xp.concat(chosen, axis=1), weights)
    return codes, xp.linalg.vector_norm(residual, axis=1, keepdims=True)


def _orthonormalise(atoms: Array, basis: Array) -> tuple[Array, Array, Array]:
    """Take each row's (size, features) basis out of its new atom, by Gram-Schmidt.

    Returns the (rows, features) unit directions, and the new column of R in each row's QR
    factorisation: its (rows, size) upper part, and its (rows, 1) diagonal. An atom in the span of
    the basis gets a zero direction and an infinite diagonal.
    """
    xp = namespace(atoms)
    column = 0
    for _ in range(_GRAM_SCHMIDT_PASSES):
        projections = vecmat(atoms, basis.mT)
        atoms = atoms - vecmat(projections, basis)
        column = column + projections

    norms = xp.linalg.vector_norm(atoms, axis=1, keepdims=True)
    norms = xp.where(norms > _LEAST_DIRECTION * xp.finfo(atoms.dtype).eps, norms, xp.inf)
    return atoms / norms, column, norms


def _back_substitute(triangle: list[tuple[Array, Array]], steps: Array) -> Array:
    """Return the (rows, size) weights that solve `R @ weights = steps`, given R's columns."""
    weights = []
    for column, diagonal in reversed(triangle):
        weights.append(steps[:, -1:] / diagonal)
        steps = steps[:, :-1] - weights[-1] * column
    return namespace(steps).concat(weights[::-1], axis=1)


def _non_negative_fit(
    X: Array, observed: Array | None, codes: WorkingSets, D: Array
) -> tuple[WorkingSets, Array]:
    """Return non-negative least-squares codes on the same atoms, and their errors' norms.

    The atoms that stay in use come first in each row.
    """
    xp = namespace(X)
    atoms = gather(D, codes.atoms) * xp.abs(xp.sign(codes.weights))[:, :, None]
    if observed is not None:
        atoms = atoms * observed[:, None, :]

    weights = xp.clip(codes.weights, min=0.0)
    no_alphas = xp.zeros_like(weights)
    problems = SmallLassos(atoms @ atoms.mT, vecmat(X, atoms.mT), no_alphas, positive=True)
    for _ in range(_NON_NEGATIVE_ROUNDS):
        weights = problems.improve(weights)
    errors = xp.linalg.vector_norm(X - vecmat(weights, atoms), axis=1, keepdims=True)

    order = xp.argsort(xp.astype(weights == 0, xp.int8), axis=1, stable=True)
    indices = xp.take_along_axis(codes.atoms, order, axis=1)
    return WorkingSets(indices, xp.take_along_axis(weights, order, axis=1)), errors
