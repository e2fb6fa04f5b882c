"""Codes as a few atoms for each row, and the small lassos over those."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pauca._core.devices import Device, namespace, on_host

_GRADIENT_STEPS, _NEWTON_STEPS = 10, 2


class Shortlists(NamedTuple):
    """Both are (rows, places). A row lists no atom twice, except with a weight of zero."""

    atoms: Any
    weights: Any

    def sparse(self, n_atoms: int) -> csr_array:
        """On the host."""
        atoms, weights = map(on_host, self)
        used = weights != 0
        starts = np.r_[0, used.sum(axis=1).cumsum()].astype(np.int32)
        parts = weights[used], atoms[used].astype(np.int32), starts
        return csr_array(parts, (len(used), n_atoms)).sorted_indices()

    def matrix(self, n_atoms: int) -> Any:
        """In the form that multiplies fastest where they live."""
        return self.sparse(n_atoms) if isinstance(self.weights, np.ndarray) else self.dense(n_atoms)

    def dense(self, n_atoms: int) -> Any:
        """The array API cannot scatter, so each cell looks itself up among the non-zeros."""
        xp, (n_rows, _) = namespace(self.weights), self.weights.shape
        device = Device.of(self.weights) or Device()
        used, end = self.weights != 0, n_rows * n_atoms
        cells = (self.atoms + n_atoms * device.arange(n_rows)[:, None])[used]
        order = xp.argsort(cells)
        cells = xp.concat([xp.take(cells, order), device.zeros(1, cells.dtype) + end])
        weights = xp.concat(
            [xp.take(self.weights[used], order), device.zeros(1, self.weights.dtype)]
        )
        every = device.arange(end)
        found = xp.searchsorted(cells, every)
        dense = xp.where(xp.take(cells, found) == every, xp.take(weights, found), 0)
        return xp.reshape(dense, (n_rows, n_atoms))


def listed(values: Any, atoms: Any) -> Any:
    """`values[atoms]`."""
    xp = namespace(values)
    return xp.reshape(
        xp.take(values, xp.reshape(atoms, (-1,)), axis=0), atoms.shape + values.shape[1:]
    )


def times(matrices: Any, vectors: Any) -> Any:
    """Each row's vector times its own matrix."""
    return (vectors[:, None, :] @ matrices)[:, 0, :]


def improved(gram: Any, pulls: Any, alphas: Any, weights: Any, positive: bool) -> Any:
    """Lower `w @ gram @ w / 2 - pulls @ w + alphas @ |w|`, fully once the signs are right.

    Accelerated gradient steps let atoms in and out, and Newton steps settle those that are in.
    """
    xp = namespace(gram)

    def cost(w: Any) -> Any:
        return xp.sum(w * (times(gram, w) / 2 - pulls) + alphas * xp.abs(w), axis=1, keepdims=True)

    rates = 1 / (xp.sum(xp.abs(gram), axis=1) + 1e-30)  # Gershgorin's bound makes these safe
    high, ahead, moved = rates * alphas, weights, weights
    low = high * 0 - xp.inf if positive else -high
    for step in range(_GRADIENT_STEPS):
        before, target = moved, ahead + rates * (pulls - times(gram, ahead))
        moved = target - xp.minimum(xp.maximum(target, low), high)
        ahead = moved + step / (step + 3) * (moved - before)
    # Near the optimum, rounding hides the gain of a step that lets a needed atom in.
    slop = 1 - 100 * xp.finfo(gram.dtype).eps
    weights = xp.where(cost(moved) <= slop * cost(weights), moved, weights)

    device = Device.of(gram) or Device()
    eye = xp.eye(gram.shape[1], dtype=gram.dtype, device=device.place)
    for _ in range(_NEWTON_STEPS):
        signs = xp.sign(weights)
        used = xp.abs(signs)
        # With the slight ridge, dependent atoms give a long step, which drops one of them.
        ridge = 1 - used + 8 * xp.finfo(gram.dtype).eps * (xp.linalg.diagonal(gram) + 1e-12)
        curvature = gram * used[:, None, :] * used[:, :, None] + eye * ridge[:, None, :]
        slopes = used * (pulls - times(gram, weights)) - alphas * signs
        move = xp.linalg.solve(curvature, slopes[:, :, None])[:, :, 0]
        flips = (weights + move) * signs < 0
        shares = xp.where(flips, -weights / xp.where(flips, move, 1), 1)
        first = xp.min(shares, axis=1, keepdims=True)
        careful = xp.where(flips & (shares == first), 0, weights + first * move)
        bold = xp.where(flips, 0, weights + move)
        weights = xp.where(cost(bold) < cost(careful), bold, careful)
    return weights
