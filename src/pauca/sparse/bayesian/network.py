"""Sparse coding as a declaration over the blocks, and the search for its number of atoms."""

from typing import Any

import numpy as np
from scipy.special import expit

from pauca.blocks import Gaussian, Model, Regression, SpikeAndSlab
from pauca.blocks.estimate import Estimate
from pauca.blocks.matrices import diagonal, invert
from pauca.blocks.spike_and_slab import Slab
from pauca.sparse.coding import encode

State = dict[str, Estimate]
"""Posteriors by name."""

_BROAD = -np.log(9)  # the log-precision of the priors on log-odds and log-precisions
_USUAL_ODDS, _USUAL_NOISE = -2.0, 2.0
_SHORT, _TOL = 12, 1e-4
_CANDIDATES_MISSED, _MOST_OVERLAPPING = 3, 32
_FADED = 1e-3  # the length below which an atom gets no code to start from
_FIRST_ALPHA = 1.5  # in standard deviations of the noise


class SparseNetwork:
    """x = a @ D + noise, for rows of about variance 1. Each atom has its own odds and strength.

    `state` has the shared posteriors, and `codes` is where the rows' own start.
    """

    def __init__(self, X: np.ndarray, state: State, codes: Any) -> None:
        self.X, self.variables = X, dict[str, Gaussian]()
        n_features, n_atoms = state["atoms"].mean.shape

        def shared(name: str, size: Any, *prior: float, **options: Any) -> Gaussian:
            mean, spread = state[name]
            self.variables[name] = Gaussian(
                size, *prior, start=mean, start_spread=spread, **options
            )
            return self.variables[name]

        atoms = shared("atoms", (n_features, n_atoms), 0.0, np.log(n_features))
        odds = shared("odds", n_atoms, _USUAL_ODDS, _BROAD)
        strength = shared("strength", n_atoms, -np.log(n_features) / 2, _BROAD)
        noise = shared("noise", 1, _USUAL_NOISE, _BROAD, ceiling=25.0)
        self.codes = SpikeAndSlab(n_atoms, odds, strength, rows=len(X), start=codes)
        self.model = Model(Regression(X, self.codes, atoms, noise))

    def state(self) -> State:
        return {name: Estimate(*each.posterior[:2]) for name, each in self.variables.items()}

    def without(self, going: np.ndarray, heirs: np.ndarray, shares: np.ndarray) -> "SparseNetwork":
        """Each atom that goes hands this share of its codes to its heir."""
        chance, mean, var = (each.copy() for each in self.codes.posterior)
        for atom, heir, share in zip(going, heirs, shares, strict=True):
            rows = (chance[:, atom] > 0.3) & (share != 0)
            mean[rows, heir] = chance[rows, heir] * mean[rows, heir] + share * mean[rows, atom]
            chance[rows, heir] = 1
        state = {
            name: each
            if name == "noise"
            else Estimate(*(np.delete(part, going, -1) for part in each))
            for name, each in self.state().items()
        }
        smaller = SparseNetwork(self.X, state, 0.0)
        slab = Slab(*(np.delete(each, going, -1) for each in (chance, mean, var)))
        smaller.model.assign(smaller.codes, slab)
        return smaller

    def reseated(self, sweeps: int = 6) -> "SparseNetwork":
        """Start each row afresh, by the lasso and by pursuit, and keep the best of the three."""
        state, slab, costs = self.state(), self.codes.posterior, self.model.row_costs()
        atoms, noise = state["atoms"].mean.T, np.exp(-state["noise"].mean[0] / 2)
        lengths = np.linalg.norm(atoms, axis=1)
        atoms, lengths = atoms * (lengths > _FADED)[:, None], lengths.clip(_FADED)
        shrunk = unshrunk_lasso(self.X, atoms / lengths[:, None], _FIRST_ALPHA * noise)
        most = 1 + int(1.5 * expit(state["odds"].mean).sum())
        for codes in shrunk / lengths, encode(self.X, atoms, n_nonzero=most, n_jobs=1):
            fresh = SparseNetwork(self.X, state, codes)
            for _ in range(sweeps):
                fresh.model.sweep([fresh.codes])
            better = fresh.model.row_costs() < costs
            pairs = zip(fresh.codes.posterior, slab, strict=True)
            slab = Slab(*(np.where(better[:, None], new, old) for new, old in pairs))
            costs = np.minimum(costs, fresh.model.row_costs())
        self.model.assign(self.codes, slab)
        return self

    def code_variances(self) -> np.ndarray:
        """With the overlaps of a row's likeliest atoms, which the posterior leaves out."""
        chance, mean, var = self.codes.posterior
        count = min(chance.shape[1], _MOST_OVERLAPPING)
        likeliest = np.argsort(-chance, axis=1)[:, :count]
        own = np.arange(len(chance))[:, None], likeliest
        atoms = self.variables["atoms"].mean.T[likeliest] * (
            chance[own][..., None] * ~np.isnan(self.X)[:, None]
        )
        precision = atoms @ atoms.mT * self.variables["noise"].moments().exp
        diagonal(precision)[...] = 1 / var[own]
        var = var.copy()
        var[own] = diagonal(invert(precision)[0])
        return chance * (var + (1 - chance) * mean**2)

    def fitted(self, sweeps: int = _SHORT, tol: float = _TOL) -> "SparseNetwork":
        self.model.fit(sweeps, tol)
        return self


def unshrunk_lasso(X: np.ndarray, atoms: np.ndarray, alpha: float) -> np.ndarray:
    """Codes on unit atoms, with most of the shrinkage undone."""
    codes = encode(X, atoms, alpha=alpha, n_jobs=1)
    return codes + alpha * np.sign(codes)


def started(X: np.ndarray, atoms: np.ndarray, codes: np.ndarray) -> SparseNetwork:
    """From a dictionary of unit atoms, and the rows' codes on it."""
    uses, squares = np.count_nonzero(codes, axis=0) + 0.5, (codes**2).sum(axis=0) + 0.5
    state = {
        "atoms": Estimate(atoms.T, 1e-4 / len(X)),
        "odds": Estimate(np.log(uses / (len(X) + 1 - uses))),
        "strength": Estimate(np.log(uses / squares)),
        "noise": Estimate(-np.log([np.nanmean((X - codes @ atoms) ** 2) + 1e-10])),
    }
    return SparseNetwork(X, state, codes)


def pruned(best: SparseNetwork) -> SparseNetwork:
    """Drop the atoms that others could best replace, as many at once as lowers the cost."""
    count, spared = 1 + best.codes.shape[1] // 16, 0
    while spared < _CANDIDATES_MISSED and spared + count <= best.codes.shape[1] > count:
        trial = _without_cheapest(best, spared, count).reseated().fitted()
        if trial.model.cost() < best.fitted(_SHORT // 4).model.cost():
            best = trial
        elif count > 1:
            count //= 2
        else:
            spared += 1
        count = min(count, max(best.codes.shape[1] - 1, 1))
    return best


def _without_cheapest(network: SparseNetwork, skip: int, count: int) -> SparseNetwork:
    """An atom's worth is the energy of its codes that its nearest stronger atom could not take."""
    atoms = network.variables["atoms"].mean.T
    lengths = np.linalg.norm(atoms, axis=1) + 1e-150
    energies = (network.codes.mean**2).sum(axis=0) * lengths**2
    cosines = atoms @ atoms.T / np.outer(lengths, lengths) * (energies > energies[:, None])
    going = np.argsort(energies * (1 - (cosines**2).max(axis=1)))[skip : skip + count]
    heirs = abs(cosines[going]).argmax(axis=1)
    likeness = cosines[going, heirs]
    return network.without(
        going, heirs, (abs(likeness) > 0.7) * likeness * lengths[going] / lengths[heirs]
    )
