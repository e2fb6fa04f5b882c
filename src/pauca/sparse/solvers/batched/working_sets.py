"""Codes as a working set of a few atoms for each row, and the small lassos over those."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pauca._core.devices import Device, namespace, on_host
from pauca.sparse.arrays import Array

_GRADIENT_STEPS = 10  # cheap, and only meant to find the signs
_NEWTON_STEPS = 2  # dear, and exact once the signs are right
_MOMENTUM_DELAY = 3  # Nesterov's momentum after k steps is k / (k + 3)
_OBJECTIVE_ROUNDINGS = 100  # near the optimum, rounding hides the gain of letting an atom in
_RIDGE_ROUNDINGS = 8  # with this ridge, dependent atoms give a long step, which drops one of them
_LEAST_DIAGONAL = 1e-12  # gives a zero atom a ridge too
_TINY = 1e-30  # keeps a zero atom's step size finite, even in float32


class WorkingSets(NamedTuple):
    """Each row's atoms and their weights. A row lists no atom twice, except with a zero weight."""

    atoms: Array  # (rows, width), indices in the dictionary
    weights: Array  # (rows, width)

    def sparse(self, n_atoms: int) -> csr_array:
        """Return the codes as a (rows, atoms) sparse matrix on the host."""
        atoms, weights = map(on_host, self)
        used = weights != 0
        starts = np.r_[0, used.sum(axis=1).cumsum()].astype(np.int32)
        parts = weights[used], atoms[used].astype(np.int32), starts
        return csr_array(parts, (len(used), n_atoms)).sorted_indices()

    def matrix(self, n_atoms: int) -> Array | csr_array:
        """Return the (rows, atoms) codes in the form that multiplies fastest on their device."""
        return self.sparse(n_atoms) if isinstance(self.weights, np.ndarray) else self.dense(n_atoms)

    def dense(self, n_atoms: int) -> Array:
        """Return the codes as a (rows, atoms) array on their device.

        The array API cannot scatter, so each cell looks itself up among the non-zeros.
        """
        xp = namespace(self.weights)
        device = Device.of(self.weights) or Device()
        n_rows = self.weights.shape[0]
        n_cells = n_rows * n_atoms

        # The non-zeros in order, and a last one past the end so that every search finds one.
        used = self.weights != 0
        cells = (self.atoms + n_atoms * device.arange(n_rows)[:, None])[used]
        order = xp.argsort(cells)
        cells = xp.concat([xp.take(cells, order), device.zeros(1, cells.dtype) + n_cells])
        weights = xp.take(self.weights[used], order)
        weights = xp.concat([weights, device.zeros(1, weights.dtype)])

        every_cell = device.arange(n_cells)
        found = xp.searchsorted(cells, every_cell)
        dense = xp.where(xp.take(cells, found) == every_cell, xp.take(weights, found), 0)
        return xp.reshape(dense, (n_rows, n_atoms))


def gather(values: Array, indices: Array) -> Array:
    """Return `values[indices]`, for indices of any shape."""
    xp = namespace(values)
    taken = xp.take(values, xp.reshape(indices, (-1,)), axis=0)
    return xp.reshape(taken, indices.shape + values.shape[1:])


def vecmat(vectors: Array, matrices: Array) -> Array:
    """Return the (rows, n) products of (rows, m) vectors, each with its own (m, n) matrix."""
    return (vectors[:, None, :] @ matrices)[:, 0, :]


class SmallLassos(NamedTuple):
    """Each row's problem on its working set: minimise `w G w / 2 - c @ w + alphas @ |w|`."""

    gram: Array  # (rows, width, width), G
    correlations: Array  # (rows, width), c
    alphas: Array  # (rows, width)
    positive: bool

    def improve(self, weights: Array) -> Array:
        """Return (rows, width) weights that do better, and are optimal once the signs are right.

        Accelerated proximal gradient steps let atoms in and out, and Newton steps fit the rest.
        """
        weights = self._gradient_steps(weights)
        for _ in range(_NEWTON_STEPS):
            weights = self._newton_step(weights)
        return weights

    def _objectives(self, weights: Array) -> Array:
        """Return the (rows, 1) objectives."""
        xp = namespace(self.gram)
        smooth = weights * (vecmat(weights, self.gram) / 2 - self.correlations)
        return xp.sum(smooth + self.alphas * xp.abs(weights), axis=1, keepdims=True)

    def _gradient_steps(self, weights: Array) -> Array:
        """Return the weights after a few steps of FISTA (Beck and Teboulle, 2009), unless worse."""
        xp = namespace(self.gram)
        step_sizes = 1 / (xp.sum(xp.abs(self.gram), axis=1) + _TINY)  # safe by Gershgorin's bound
        high = step_sizes * self.alphas
        low = high * 0 - xp.inf if self.positive else -high

        updated = extrapolated = weights
        for step in range(_GRADIENT_STEPS):
            previous = updated
            descent = self.correlations - vecmat(extrapolated, self.gram)
            target = extrapolated + step_sizes * descent
            updated = target - xp.minimum(xp.maximum(target, low), high)
            extrapolated = updated + step / (step + _MOMENTUM_DELAY) * (updated - previous)

        leeway = 1 - _OBJECTIVE_ROUNDINGS * xp.finfo(self.gram.dtype).eps  # objectives are negative
        is_better = self._objectives(updated) <= leeway * self._objectives(weights)
        return xp.where(is_better, updated, weights)

    def _newton_step(self, weights: Array) -> Array:
        """Return the weights after a Newton step on those in use, in which none changes sign."""
        gram = self.gram
        xp = namespace(gram)
        device = Device.of(gram) or Device()
        signs = xp.sign(weights)
        used = xp.abs(signs)

        eye = xp.eye(gram.shape[1], dtype=gram.dtype, device=device.device)
        diagonal = xp.linalg.diagonal(gram) + _LEAST_DIAGONAL
        ridge = 1 - used + _RIDGE_ROUNDINGS * xp.finfo(gram.dtype).eps * diagonal
        hessian = gram * used[:, None, :] * used[:, :, None] + eye * ridge[:, None, :]
        descent = used * (self.correlations - vecmat(weights, gram)) - self.alphas * signs
        step = xp.linalg.solve(hessian, descent[:, :, None])[:, :, 0]

        # Either stop where the first weight reaches zero, or go on and zero all that cross it.
        crosses = (weights + step) * signs < 0
        shares = xp.where(crosses, -weights / xp.where(crosses, step, 1), 1)
        first = xp.min(shares, axis=1, keepdims=True)
        truncated = xp.where(crosses & (shares == first), 0, weights + first * step)
        projected = xp.where(crosses, 0, weights + step)
        prefers_projected = self._objectives(projected) < self._objectives(truncated)
        return xp.where(prefers_projected, projected, truncated)
