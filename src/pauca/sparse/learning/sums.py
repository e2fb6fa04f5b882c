"""The running sums A'A and A'X of codes A and rows X, and the atoms that fit them best."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pauca._core.workers import Workers
from pauca._kernels.dense import aligned_zeros, padded
from pauca.saving.model import Learned
from pauca.sparse.coding import row_objectives, solver_for
from pauca.sparse.learning.kernel import add_codes, update_atoms
from pauca.sparse.solvers.coder import Coder
from pauca.sparse.solvers.goal import Goal

_LEAST_SLACK = 0.01  # for solvers whose last digits are dear


@dataclass
class Memory:
    """What learning carries from one call to the next. Its arrays are NumPy's, in float32."""

    scale: float  # by which rows are divided
    atoms: np.ndarray
    average: np.ndarray  # of the atoms over recent steps, which is less noisy than they are
    energies: np.ndarray  # the diagonal of A'A
    uses: np.ndarray
    sums: tuple[np.ndarray, np.ndarray] | None = None  # by default, as if the rest of A'A were zero
    rows_seen: int = 0
    steps: int = 0

    @classmethod
    def blank(cls, atoms: np.ndarray, scale: float) -> "Memory":
        atoms, zeros = atoms.astype(np.float32), np.zeros(len(atoms), np.float32)
        return cls(scale, atoms, atoms, zeros, zeros)

    def saved(self) -> Learned:
        """Return it as a model file holds it."""
        code_products, code_row_products = self.sums or (None, None)
        return {
            "scale": self.scale,
            "atoms": self.atoms,
            "averaged_atoms": self.average,
            "code_energies": self.energies,
            "use_counts": self.uses,
            "code_products": code_products,
            "code_row_products": code_row_products,
            "rows_seen": self.rows_seen,
            "steps": self.steps,
        }

    @classmethod
    def from_saved(cls, saved: Learned) -> "Memory":
        """Undo `saved`."""
        sums = saved["code_products"], saved["code_row_products"]
        return cls(
            scale=saved["scale"],
            atoms=saved["atoms"],
            average=saved["averaged_atoms"],
            energies=saved["code_energies"],
            uses=saved["use_counts"],
            sums=None if sums[0] is None else sums,
            rows_seen=saved["rows_seen"],
            steps=saved["steps"],
        )

    def averaged(self) -> np.ndarray:
        """At unit length. An atom that has turned about has no use for its past."""
        lengths = np.linalg.norm(self.average, axis=1, keepdims=True)
        return np.where(lengths > 0.5, self.average / lengths.clip(0.5), self.atoms)

    def checked_shape(self) -> tuple[int, ...]:
        n_atoms, _ = shape = self.atoms.shape
        shapes = map(np.shape, (self.average, self.energies, self.uses, *(self.sums or ())))
        if (
            tuple(shapes)
            != (shape, (n_atoms,), (n_atoms,), (n_atoms, n_atoms), shape)[: 5 if self.sums else 3]
        ):
            raise ValueError("its running sums do not fit its atoms")
        return shape

    def share(self, count: int) -> "Memory":
        """What each of that many learners starts from. It is small enough to send."""
        return replace(self, energies=self.energies / count, uses=self.uses / count, sums=None)


class Sums:
    """A copy of a `Memory` to work on. `least` bounds the atoms' entries from below."""

    def __init__(self, memory: Memory, least: float, workers: Workers) -> None:
        n_atoms, self._n_features = memory.atoms.shape
        self._padded, self._code_data = aligned_zeros(
            (2, n_atoms, padded(self._n_features)), np.float32
        )
        self._code_code = aligned_zeros((n_atoms, n_atoms), np.float32)
        self.atoms, self.uses = self._padded[:, : self._n_features], memory.uses.copy()
        self.atoms[:], code_data = memory.atoms, self._code_data[:, : self._n_features]
        if memory.sums is None:
            np.fill_diagonal(self._code_code, memory.energies)
            code_data[:] = memory.energies[:, None] * memory.atoms
        else:
            self._code_code[:], code_data[:] = memory.sums
        self.energies, self.sums = self._code_code.diagonal(), (self._code_code, code_data)
        self._least: Any = np.float32(least)
        self._workers = workers
        self._coder: Coder | None = None

    def coder(self, goal: Goal, n_rows: int, slack: float) -> tuple[Callable[[Any], Any], int]:
        """Codes on the atoms as they are now, however they move on; and the rows for a call."""
        atoms, slack = self._padded.copy(), slack or _LEAST_SLACK * (not goal.is_lasso)
        solver = solver_for(goal)
        coder = self._coder = solver(atoms, goal, n_rows, self._workers, slack, self._coder)

        def code(block: np.ndarray) -> Any:
            if (spare := atoms.shape[1] - block.shape[1]) or not block.flags.c_contiguous:
                block = np.ascontiguousarray(np.pad(block, [(0, 0), (0, spare)]))
            codes = coder(block)
            if np.isnan(block.sum()):  # gaps enter the sums as predicted, which is a step of EM
                row_objectives(goal, block, codes, atoms)
            return block, codes

        return code, coder.block_rows(n_rows)

    def objectives(self, coded: Any, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
        """A block's rows with their gaps filled, and the objective of each."""
        block, codes = coded
        return block[:, : self._n_features], row_objectives(goal, block, codes, self._padded)

    def absorb(self, blocks: Iterable[Any], keep: float) -> None:
        sums = self._code_code, self._code_data, self.uses
        for running in sums:
            running *= keep
        for block, codes in blocks:
            add_codes(block, codes.counts, codes.indices, codes.values.astype(np.float32), *sums)
        update_atoms(self._padded, self._code_code, self._code_data, self._least)

    def renew(self, spare: np.ndarray, fresh: np.ndarray) -> None:
        self.atoms[spare], self.uses[spare] = fresh, 1
        self._code_code[spare] = self._code_code[:, spare] = self._code_data[spare] = 0
