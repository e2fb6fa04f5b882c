"""`sparse.sums.Sums` without A'A: each atom keeps only the energy of its codes.

An atom moves along the residuals of the rows that use it, as far as their share of that energy.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pauca._core.devices import Device, on_host
from pauca.sparse.learning.sums import Memory
from pauca.sparse.solvers.batched.coder import Batched
from pauca.sparse.solvers.goal import Goal


class DiagonalSums:
    sums = None

    def __init__(self, memory: Memory, least: float, device: Device) -> None:
        self._device, self._least = device, least
        parts = memory.atoms, memory.energies, memory.uses
        self.atoms, self.energies, self.uses = (device.put(each.copy()) for each in parts)

    def coder(self, goal: Goal, n_rows: int, slack: float) -> tuple[Callable[[Any], Any], int]:
        coder = Batched(self.atoms, goal, self._device, self.atoms.dtype, slack)
        return lambda block: (block, coder(block)[0]), coder.block_rows

    def objectives(self, coded: Any, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
        xp, (block, codes) = self._device.xp, coded
        predicted = codes.matrix(self.atoms.shape[0]) @ self.atoms
        block = xp.where(xp.isnan(block), predicted, block)
        weights = on_host(codes.weights)
        costs = np.where(weights != 0, goal.cost(weights), 0).sum(axis=1)
        errors = on_host(xp.sum((block - predicted) ** 2, axis=1))
        return on_host(block), goal.objectives(errors, costs)

    def absorb(self, blocks: Iterable[Any], keep: float) -> None:
        xp, D = self._device.xp, self.atoms
        pulls, gained, self.uses = xp.zeros_like(D), xp.zeros_like(self.uses), keep * self.uses
        for block, codes in blocks:
            A = codes.matrix(D.shape[0])
            ones, residual = xp.ones_like(block[:, 0]), block - A @ D
            pulls += A.T @ xp.where(xp.isnan(residual), 0, residual)
            gained += (own := (A * A).T @ ones)
            self.uses += (
                ((A != 0).T @ ones) if self._device.is_numpy else xp.abs(xp.sign(A)).T @ ones
            )
        pulls -= D * xp.sum(pulls * D, axis=1, keepdims=True)
        # Atoms of the same rows would each mend the same error. The last block shows how far.
        move = pulls / (keep * self.energies + gained + 1e-30)[:, None]
        overlap = xp.sum((A @ move) ** 2) / (xp.sum(own * xp.sum(move * move, axis=1)) + 1e-30)
        stiffness = keep * self.energies + xp.clip(overlap, min=1.0) * gained + 1e-30
        moved = xp.clip(D + pulls / stiffness[:, None], min=self._least)
        lengths = xp.linalg.vector_norm(moved, axis=1, keepdims=True)
        self.atoms = xp.where(lengths > 0, moved / (lengths + 1e-30), D)
        self.energies = keep * self.energies + gained

    def renew(self, spare: np.ndarray, fresh: np.ndarray) -> None:
        xp, put = self._device.xp, self._device.put
        places = np.full(self.atoms.shape[0], -1)
        places[spare] = range(len(spare))
        new, fresh = put(places >= 0), put(fresh.astype(np.float32))
        self.atoms = xp.where(new[:, None], xp.take(fresh, put(places.clip(0)), axis=0), self.atoms)
        self.energies, self.uses = xp.where(new, 0, self.energies), xp.where(new, 1, self.uses)
