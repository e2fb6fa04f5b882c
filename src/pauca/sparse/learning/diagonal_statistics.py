"""Dictionary learning with only the diagonal of A'A: the energy of each atom's codes.

An atom moves along the residuals of the rows that use it, as far as their share of that energy.
This is a gradient step with a diagonal preconditioner, in array-API code.
"""

from collections.abc import Callable, Iterable

import numpy as np

from pauca._core.devices import Device, on_host
from pauca.sparse.arrays import Array
from pauca.sparse.learning.state import LearnerState
from pauca.sparse.learning.statistics import CodedBlock, Statistics
from pauca.sparse.solvers.batched.solver import BatchedSolver
from pauca.sparse.solvers.batched.working_sets import WorkingSets
from pauca.sparse.solvers.goal import Goal

_TINY = 1e-30  # keeps the divisions finite for an unused atom, even in float32


class DiagonalStatistics(Statistics[WorkingSets]):
    """The atoms and their energies on a device. No atom gets an entry below `lower_bound`."""

    def __init__(self, state: LearnerState, lower_bound: float, device: Device) -> None:
        self._device = device
        self._lower_bound = lower_bound
        self.atoms = device.put(state.atoms.copy())
        self.energies = device.put(state.energies.copy())
        self.use_counts = device.put(state.use_counts.copy())
        self.sums = None

    def encoder(
        self, goal: Goal, n_rows: int, slack: float
    ) -> tuple[Callable[[Array], CodedBlock[WorkingSets]], int]:
        """Return a function that codes a block, and the number of rows to give it at a time."""
        solver = BatchedSolver(self.atoms, goal, self._device, self.atoms.dtype, slack)
        return lambda block: (block, solver(block)[0]), solver.block_rows

    def objectives(
        self, coded: CodedBlock[WorkingSets], goal: Goal
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's (rows, features) with their gaps filled, and its (rows,) objectives."""
        xp = self._device.xp
        block, codes = coded
        predicted = codes.matrix(self.atoms.shape[0]) @ self.atoms
        block = xp.where(xp.isnan(block), predicted, block)
        squared_errors = on_host(xp.sum((block - predicted) ** 2, axis=1))

        weights = on_host(codes.weights)
        costs = np.where(weights != 0, goal.cost(weights), 0).sum(axis=1)
        return on_host(block), goal.objectives(squared_errors, costs)

    def update(self, blocks: Iterable[CodedBlock[WorkingSets]], decay: float) -> None:
        """Multiply the statistics by `decay`, add these blocks, and take one gradient step."""
        xp = self._device.xp
        D = self.atoms
        descent = xp.zeros_like(D)
        new_energies = xp.zeros_like(self.use_counts)
        self.use_counts = decay * self.use_counts
        for block, codes in blocks:
            A = codes.matrix(D.shape[0])
            ones = xp.ones_like(block[:, 0])
            residual = block - A @ D
            descent += A.T @ xp.where(xp.isnan(residual), 0, residual)
            block_energies = (A * A).T @ ones
            new_energies += block_energies
            is_used = A != 0 if self._device.is_numpy else xp.abs(xp.sign(A))
            self.use_counts += is_used.T @ ones
        descent -= D * xp.sum(descent * D, axis=1, keepdims=True)  # along the unit sphere

        # Atoms of the same rows would each mend the same error. The last block shows how far.
        old_energies = decay * self.energies
        step = descent / (old_energies + new_energies + _TINY)[:, None]
        diagonal_curvature = xp.sum(block_energies * xp.sum(step * step, axis=1))
        overshoot = xp.sum((A @ step) ** 2) / (diagonal_curvature + _TINY)
        curvatures = old_energies + xp.clip(overshoot, min=1.0) * new_energies + _TINY

        moved = xp.clip(D + descent / curvatures[:, None], min=self._lower_bound)
        norms = xp.linalg.vector_norm(moved, axis=1, keepdims=True)
        self.atoms = xp.where(norms > 0, moved / (norms + _TINY), D)
        self.energies = old_energies + new_energies

    def replace_atoms(self, indices: np.ndarray, new_atoms: np.ndarray) -> None:
        """Put the (indices, features) `new_atoms` at these indices, with no past."""
        xp = self._device.xp
        put = self._device.put

        # The array API cannot scatter, so each atom looks up its replacement.
        replacements = np.full(self.atoms.shape[0], -1)
        replacements[indices] = range(len(indices))
        is_replaced = put(replacements >= 0)
        looked_up = xp.take(put(new_atoms.astype(np.float32)), put(replacements.clip(0)), axis=0)

        self.atoms = xp.where(is_replaced[:, None], looked_up, self.atoms)
        self.energies = xp.where(is_replaced, 0, self.energies)
        self.use_counts = xp.where(is_replaced, 1, self.use_counts)
