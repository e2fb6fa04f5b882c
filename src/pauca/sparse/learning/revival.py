"""Which atoms can be spared, and where they would do more good."""

from typing import Any

import numpy as np

from pauca._core.devices import namespace, on_host
from pauca._core.workers import Workers
from pauca.sparse.solvers.goal import Goal

_REDUNDANT_WORTH = 0.3  # of the median atom's


def redundant_atoms(atoms: Any, energies: Any, workers: Workers) -> np.ndarray:
    """The few atoms whose loss would cost far less than most, the cheapest first.

    An atom's worth is the energy of its codes that its nearest neighbour could not take over.
    Of two neighbours only the weaker is discounted, so both never go at once.
    """
    xp, n_atoms = namespace(atoms), atoms.shape[0]

    def worth(part: slice) -> np.ndarray:
        stronger = energies > energies[part][:, None]
        likeness = xp.max(xp.where(stronger, (atoms[part, :] @ atoms.T) ** 2, 0), axis=1)
        return on_host(energies[part] * (1 - likeness))

    worths = np.concatenate(list(workers.map(worth, n_atoms, 512)))
    cheapest = np.argsort(worths)[: 1 + n_atoms // 32]
    return cheapest[worths[cheapest] < _REDUNDANT_WORTH * np.median(worths)]


def neediest_rows(rows: np.ndarray, objectives: np.ndarray, goal: Goal, most: int) -> np.ndarray:
    """At unit length, the rows whose objective an atom of their own would lower most."""
    norms = np.linalg.norm(rows.astype(np.float64), axis=1)
    with np.errstate(all="ignore"):  # a slope can be infinite at zero
        shrinkage = 0 * norms if goal.is_greedy else np.fmin(norms, goal.slope(norms))
    gains = objectives - goal.objectives(shrinkage**2, goal.cost(norms - shrinkage))
    gains[(gains <= 1e-5 * objectives) | (gains <= 1e-10 * norms**2) | (norms == 0)] = 0
    neediest = np.argsort(-gains)[: min(most, np.count_nonzero(gains))]
    return rows[neediest] / norms[neediest, None]
