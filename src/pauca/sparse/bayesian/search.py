"""Choose the number of atoms by backward elimination on the cost, which is minus the ELBO."""

import numpy as np

from pauca.sparse.bayesian.network import SpikeAndSlabNetwork
from pauca.sparse.pruning import saliencies

# More sweeps rank the networks more surely, but every trial pays for them.
_FIRST_SWEEPS = 20  # before and after the rows' first restart
_TRIAL_SWEEPS = 12  # for a network that has just lost atoms
_INCUMBENT_SWEEPS = 3  # for the best so far, so that a trial cannot win by its sweeps alone

_ATOMS_PER_REMOVAL = 16  # the first trial removes one atom in so many; each failure halves that
_MAX_FAILURES = 3  # the search ends once this many single atoms have proved worth keeping
_LEAST_MERGED_COSINE = 0.7  # a neighbour that explains under half an atom takes none of its codes

LEAST_NORM = 1e-150
"""An atom that has faded to nothing is given this length, whose square is still above zero."""


def fit_and_prune(best: SpikeAndSlabNetwork) -> SpikeAndSlabNetwork:
    """Return a roughly fitted network, without the atoms that do not repay their cost.

    The least salient atoms go first, as many at once as lowers the cost.
    """
    best.fit(_FIRST_SWEEPS)
    best.reinitialise_rows()
    best.fit(_FIRST_SWEEPS)

    n_removed = 1 + best.n_atoms // _ATOMS_PER_REMOVAL
    n_spared = 0
    while n_spared < _MAX_FAILURES and n_removed + max(n_spared, 1) <= best.n_atoms:
        trial = _without_least_salient(best, n_spared, n_removed)
        trial.reinitialise_rows()
        trial.fit(_TRIAL_SWEEPS)
        best.fit(_INCUMBENT_SWEEPS)

        if trial.model.cost() < best.model.cost():
            best = trial
        elif n_removed > 1:
            n_removed //= 2
        else:
            n_spared += 1
        n_removed = min(n_removed, max(best.n_atoms - 1, 1))
    return best


def _without_least_salient(
    network: SpikeAndSlabNetwork, n_spared: int, n_removed: int
) -> SpikeAndSlabNetwork:
    """Return the network without its least salient atoms, after passing over `n_spared` of them."""
    atoms = network.variables["atoms"].mean.T
    norms = np.linalg.norm(atoms, axis=1) + LEAST_NORM
    energies = (network.codes.mean**2).sum(axis=0) * norms**2
    saliency, cosines = saliencies(atoms @ atoms.T / np.outer(norms, norms), energies)
    removed = np.argsort(saliency)[n_spared : n_spared + n_removed]

    neighbours = abs(cosines[removed]).argmax(axis=1)
    nearest_cosines = cosines[removed, neighbours]
    shares = nearest_cosines * norms[removed] / norms[neighbours]
    shares[abs(nearest_cosines) <= _LEAST_MERGED_COSINE] = 0
    return network.without_atoms(removed, neighbours, shares)
