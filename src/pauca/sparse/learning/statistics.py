"""The sufficient statistics A'A and A'X of codes A and rows X, and the atoms that fit them best."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.dense import aligned_zeros, padded
from pauca.sparse.arrays import Array
from pauca.sparse.coding import row_objectives, solver_for
from pauca.sparse.learning.state import LearnerState
from pauca.sparse.learning.update_kernel import add_codes, update_atoms
from pauca.sparse.solvers.base import Codes, Solver
from pauca.sparse.solvers.goal import Goal

_LEAST_SLACK = 0.01  # for solvers other than the lasso, whose last digits are dear

CodesType = TypeVar("CodesType")
CodedBlock: TypeAlias = tuple[Array, CodesType]
"""A (rows, features) block with its codes, in the form that a kind of statistics uses."""


class Statistics(Protocol[CodesType]):
    """A working copy of a `LearnerState`, which codes rows and moves its atoms to fit them."""

    atoms: Array
    energies: Array
    use_counts: Array
    sums: tuple[np.ndarray, np.ndarray] | None

    def encoder(
        self, goal: Goal, n_rows: int, slack: float
    ) -> tuple[Callable[[Array], CodedBlock[CodesType]], int]:
        """Return a function that codes a block, and the number of rows to give it at a time.

        It keeps to the atoms as they are now, however they move on.
        """

    def objectives(self, coded: CodedBlock[CodesType], goal: Goal) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's (rows, features) with their gaps filled, and its (rows,) objectives."""

    def update(self, blocks: Iterable[CodedBlock[CodesType]], decay: float) -> None:
        """Multiply the statistics by `decay`, add these blocks to them, and move the atoms."""

    def replace_atoms(self, indices: np.ndarray, new_atoms: np.ndarray) -> None:
        """Put the (indices, features) `new_atoms` at these indices, with no past."""


class FullStatistics(Statistics[Codes]):
    """All of A'A and A'X, for the kernels. No atom gets an entry below `lower_bound`."""

    def __init__(self, state: LearnerState, lower_bound: float, workers: Workers) -> None:
        n_atoms, n_features = state.atoms.shape
        self._n_features = n_features
        self._lower_bound: Any = np.float32(lower_bound)
        self._workers = workers
        self._solver: Solver | None = None

        padded_shape = n_atoms, padded(n_features)
        self._padded_atoms, self._code_row_products = aligned_zeros((2, *padded_shape), np.float32)
        self._code_products = aligned_zeros((n_atoms, n_atoms), np.float32)

        # These are views, so they follow the kernels' updates.
        code_row_products = self._code_row_products[:, :n_features]
        self.atoms = self._padded_atoms[:, :n_features]
        self.energies = self._code_products.diagonal()
        self.sums = self._code_products, code_row_products

        self.atoms[:] = state.atoms
        self.use_counts = state.use_counts.copy()
        if state.sums is None:
            np.fill_diagonal(self._code_products, state.energies)
            code_row_products[:] = state.energies[:, None] * state.atoms
        else:
            self._code_products[:], code_row_products[:] = state.sums

    def encoder(
        self, goal: Goal, n_rows: int, slack: float
    ) -> tuple[Callable[[np.ndarray], CodedBlock[Codes]], int]:
        """Return a function that pads a block and codes it, and the rows to give it at a time."""
        atoms = self._padded_atoms.copy()
        if not slack:
            slack = 0.0 if goal.is_lasso else _LEAST_SLACK
        solver = solver_for(goal)(atoms, goal, n_rows, self._workers, slack, self._solver)
        self._solver = solver

        def encode_block(block: np.ndarray) -> CodedBlock[Codes]:
            padding = atoms.shape[1] - block.shape[1]
            if padding or not block.flags.c_contiguous:
                block = np.ascontiguousarray(np.pad(block, [(0, 0), (0, padding)]))
            codes = solver(block)
            if np.isnan(block.sum()):  # gaps enter the sums as predicted, which is a step of EM
                row_objectives(goal, block, codes, atoms)
            return block, codes

        return encode_block, solver.block_rows(n_rows)

    def objectives(self, coded: CodedBlock[Codes], goal: Goal) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's (rows, features) with their gaps filled, and its (rows,) objectives."""
        block, codes = coded
        return block[:, : self._n_features], row_objectives(goal, block, codes, self._padded_atoms)

    def update(self, blocks: Iterable[CodedBlock[Codes]], decay: float) -> None:
        """Multiply the statistics by `decay`, add these blocks, and sweep once over the atoms."""
        sums = self._code_products, self._code_row_products, self.use_counts
        for each in sums:
            each *= decay
        for block, codes in blocks:
            add_codes(block, codes.counts, codes.indices, codes.values.astype(np.float32), *sums)
        update_atoms(
            self._padded_atoms, self._code_products, self._code_row_products, self._lower_bound
        )

    def replace_atoms(self, indices: np.ndarray, new_atoms: np.ndarray) -> None:
        """Put the (indices, features) `new_atoms` at these indices, with no past."""
        self.atoms[indices] = new_atoms
        self.use_counts[indices] = 1
        self._code_products[indices] = 0
        self._code_products[:, indices] = 0
        self._code_row_products[indices] = 0
