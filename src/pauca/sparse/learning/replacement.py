"""Which atoms can be spared, and which rows would make better ones."""

import numpy as np

from pauca._core.devices import on_host
from pauca._core.workers import Workers
from pauca.sparse.arrays import Array
from pauca.sparse.pruning import saliencies
from pauca.sparse.solvers.goal import Goal

_REDUNDANT_SALIENCY = 0.3  # of the median atom's; a higher share would replace useful atoms too
_ATOMS_PER_REPLACEMENT = 32  # few go at a time, so that the others can take over their rows
_BLOCK_ATOMS = 512  # bounds the memory for their cosines

# A smaller gain is rounding in float32.
_LEAST_GAIN_OF_OBJECTIVE = 1e-5  # as a share of the row's objective
_LEAST_GAIN_OF_ROW = 1e-10  # and of its squared norm


def redundant_atoms(atoms: Array, energies: Array, workers: Workers) -> np.ndarray:
    """Return the indices of the few atoms that would be missed far less than most, least first.

    `atoms` is (atoms, features) with rows of unit length, and `energies` is (atoms,).
    """
    n_atoms = atoms.shape[0]

    def block_saliencies(part: slice) -> np.ndarray:
        return on_host(saliencies(atoms[part, :] @ atoms.T, energies, part)[0])

    saliency = np.concatenate(list(workers.map(block_saliencies, n_atoms, _BLOCK_ATOMS)))
    least_salient = np.argsort(saliency)[: 1 + n_atoms // _ATOMS_PER_REPLACEMENT]
    return least_salient[saliency[least_salient] < _REDUNDANT_SALIENCY * np.median(saliency)]


def replacement_atoms(
    rows: np.ndarray, objectives: np.ndarray, goal: Goal, max_atoms: int
) -> np.ndarray:
    """Return, at unit length, the rows whose objective an atom of their own would lower most.

    `rows` is (rows, features) and `objectives` is (rows,). Rows that would not gain are left out.
    """
    norms = np.linalg.norm(rows.astype(np.float64), axis=1)
    with np.errstate(all="ignore"):  # a slope can be infinite at zero
        shrinkage = 0 * norms if goal.is_greedy else np.fmin(norms, goal.slope(norms))
    gains = objectives - goal.objectives(shrinkage**2, goal.cost(norms - shrinkage))

    is_negligible = gains <= _LEAST_GAIN_OF_OBJECTIVE * objectives
    is_negligible |= gains <= _LEAST_GAIN_OF_ROW * norms**2
    gains[is_negligible | (norms == 0)] = 0

    chosen = np.argsort(-gains)[: min(max_atoms, np.count_nonzero(gains))]
    return rows[chosen] / norms[chosen, None]
