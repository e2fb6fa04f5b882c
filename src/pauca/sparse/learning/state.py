"""What dictionary learning carries from one call to the next, for codes A of rows X."""

from dataclasses import dataclass, replace

import numpy as np

from pauca.saving.model import Learned

_LEAST_AVERAGE_NORM = 0.5  # a shorter average means that the atom has swung round or changed sign


@dataclass
class LearnerState:
    """The atoms, and the running statistics of their codes. Its arrays are NumPy's, in float32."""

    scale: float  # by which rows are divided
    atoms: np.ndarray  # (atoms, features), of unit length
    averaged_atoms: np.ndarray  # over recent steps, which is less noisy (Polyak averaging)
    energies: np.ndarray  # (atoms,), the diagonal of A'A
    use_counts: np.ndarray  # (atoms,), of recent rows
    sums: tuple[np.ndarray, np.ndarray] | None = None  # A'A and A'X; None takes A'A as diagonal
    rows_seen: int = 0
    steps: int = 0

    @classmethod
    def initial(cls, atoms: np.ndarray, scale: float) -> "LearnerState":
        """Return the state of these (atoms, features) unit atoms before any row is seen."""
        atoms = atoms.astype(np.float32)
        zeros = np.zeros(len(atoms), np.float32)
        return cls(scale, atoms, averaged_atoms=atoms, energies=zeros, use_counts=zeros)

    def saved(self) -> Learned:
        """Return it as a model file holds it."""
        code_products, code_row_products = self.sums or (None, None)
        return {
            "scale": self.scale,
            "atoms": self.atoms,
            "averaged_atoms": self.averaged_atoms,
            "code_energies": self.energies,
            "use_counts": self.use_counts,
            "code_products": code_products,
            "code_row_products": code_row_products,
            "rows_seen": self.rows_seen,
            "steps": self.steps,
        }

    @classmethod
    def from_saved(cls, saved: Learned) -> "LearnerState":
        """Return the state that `saved` describes."""
        sums = saved["code_products"], saved["code_row_products"]
        return cls(
            scale=saved["scale"],
            atoms=saved["atoms"],
            averaged_atoms=saved["averaged_atoms"],
            energies=saved["code_energies"],
            use_counts=saved["use_counts"],
            sums=None if sums[0] is None else sums,
            rows_seen=saved["rows_seen"],
            steps=saved["steps"],
        )

    def unit_averages(self) -> np.ndarray:
        """Return the averaged atoms at unit length, or the latest where an average is too short."""
        norms = np.linalg.norm(self.averaged_atoms, axis=1, keepdims=True)
        averages = self.averaged_atoms / norms.clip(_LEAST_AVERAGE_NORM)
        return np.where(norms > _LEAST_AVERAGE_NORM, averages, self.atoms)

    def checked_shape(self) -> tuple[int, int]:
        """Return (atoms, features), or raise a ValueError if the arrays disagree about it."""
        n_atoms, n_features = self.atoms.shape
        arrays = [self.averaged_atoms, self.energies, self.use_counts]
        expected = [(n_atoms, n_features), (n_atoms,), (n_atoms,)]
        if self.sums:
            arrays += self.sums
            expected += [(n_atoms, n_atoms), (n_atoms, n_features)]
        if [np.shape(each) for each in arrays] != expected:
            raise ValueError("its running sums do not fit its atoms")
        return n_atoms, n_features

    def divided_among(self, n_learners: int) -> "LearnerState":
        """Return what each of that many learners starts from. It is small enough to send."""
        return replace(
            self,
            energies=self.energies / n_learners,
            use_counts=self.use_counts / n_learners,
            sums=None,
        )
