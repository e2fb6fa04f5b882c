"""Sparse coding with a spike-and-slab prior, as a declaration over the variational blocks.

A row is `x = a @ D + noise`. Each code is zero, or with its atom's own probability a Gaussian with
that atom's own precision. The posterior is a mean-field one in which each code keeps its spike and
its slab together (Titsias and Lazaro-Gredilla, 2011).
"""

from typing import Any

import numpy as np
from scipy.special import expit

from pauca.blocks import Gaussian, Model, Regression, SpikeAndSlab
from pauca.blocks.estimate import Estimate
from pauca.blocks.matrices import diagonal, invert
from pauca.blocks.spike_and_slab import SlabPosterior
from pauca.sparse.coding import encode

Posteriors = dict[str, Estimate]
"""The posteriors that all rows share, with the atoms along the last axis.

"atoms" is (features, atoms). "odds" has each atom's log-odds of use, and "strength" the
log-precision of its slab. "noise" is the log-precision of the noise.
"""

_BROAD_LOG_PRECISION = -np.log(9)  # priors on logarithms have a standard deviation of 3
_PRIOR_LOG_ODDS = -2.0  # about one row in eight uses an atom
_PRIOR_NOISE_LOG_PRECISION = 2.0  # about a seventh of the variance is noise
_MAX_NOISE_LOG_PRECISION = 25.0  # data without noise would raise it for ever

_PSEUDOCOUNT = 0.5  # gives an unused atom finite first odds and a finite first precision
_FIRST_ATOM_VARIANCE = 1e-4  # over the number of rows: small, so the first sweep trusts the atoms
_LEAST_NOISE_VARIANCE = 1e-10  # keeps the first log-precision finite after an exact fit

_SEARCH_TOL = 1e-4  # nats a row; the fits that choose the atoms need only rank them
_RESTART_SWEEPS = 6  # enough to rank a row's starts, and few as every trial repeats them
_FADED_NORM = 1e-3  # the length below which an atom gets no code to start from
_RESTART_ALPHA = 1.5  # in standard deviations of the noise: low, as sweeps drop atoms more easily
_RESTART_ATOMS = 1.5  # times as many as a row is expected to use, for the same reason
_HANDED_OVER_PROBABILITY = 0.3  # a removed atom's less likely codes are simply dropped
_MAX_CORRELATED_ATOMS = 32  # each row inverts a matrix of this size for its variances


class SpikeAndSlabNetwork:
    """The model of the (rows, features) `X`, whose cells have about variance 1.

    `posteriors` starts what the rows share. `codes` starts their own, and is (rows, atoms) or 0.
    """

    def __init__(self, X: np.ndarray, posteriors: Posteriors, codes: np.ndarray | float) -> None:
        self.X = X
        self.variables: dict[str, Gaussian] = {}
        n_features, n_atoms = posteriors["atoms"].mean.shape

        def shared(
            name: str, shape: int | tuple[int, int], *prior: float, **options: Any
        ) -> Gaussian:
            """Declare a variable whose prior has this mean and log-precision."""
            mean, variance = posteriors[name]
            self.variables[name] = Gaussian(
                shape, *prior, start=mean, start_spread=variance, **options
            )
            return self.variables[name]

        atoms = shared("atoms", (n_features, n_atoms), 0.0, np.log(n_features))
        log_odds = shared("odds", n_atoms, _PRIOR_LOG_ODDS, _BROAD_LOG_PRECISION)
        log_precisions = shared("strength", n_atoms, -np.log(n_features) / 2, _BROAD_LOG_PRECISION)
        noise = shared(
            "noise",
            1,
            _PRIOR_NOISE_LOG_PRECISION,
            _BROAD_LOG_PRECISION,
            ceiling=_MAX_NOISE_LOG_PRECISION,
        )
        self.codes = SpikeAndSlab(n_atoms, log_odds, log_precisions, rows=len(X), start=codes)
        self.model = Model(Regression(X, self.codes, atoms, noise))

    @classmethod
    def from_dictionary(
        cls, X: np.ndarray, atoms: np.ndarray, codes: np.ndarray
    ) -> "SpikeAndSlabNetwork":
        """Return a network that starts from (atoms, features) unit atoms and the rows' codes."""
        use_counts = np.count_nonzero(codes, axis=0) + _PSEUDOCOUNT
        energies = (codes**2).sum(axis=0) + _PSEUDOCOUNT
        noise_variance = np.nanmean((X - codes @ atoms) ** 2) + _LEAST_NOISE_VARIANCE
        posteriors = {
            "atoms": Estimate(atoms.T, np.array(_FIRST_ATOM_VARIANCE / len(X))),
            "odds": Estimate(np.log(use_counts / (len(X) + 2 * _PSEUDOCOUNT - use_counts))),
            "strength": Estimate(np.log(use_counts / energies)),
            "noise": Estimate(-np.log([noise_variance])),
        }
        return cls(X, posteriors, codes)

    @property
    def n_atoms(self) -> int:
        """Return the number of atoms."""
        return self.codes.shape[1]

    def posteriors(self) -> Posteriors:
        """Return the present posteriors of the variables that all rows share."""
        return {name: Estimate(*each.posterior[:2]) for name, each in self.variables.items()}

    def inclusion_probabilities(self) -> np.ndarray:
        """Return the (rows, atoms) posterior probabilities that a code is not zero."""
        probabilities, _, _ = self.codes.posterior
        return probabilities

    def fit(self, max_sweeps: int) -> None:
        """Update all posteriors, for at most this many sweeps."""
        self.model.fit(max_sweeps, _SEARCH_TOL)

    def without_atoms(
        self, removed: np.ndarray, neighbours: np.ndarray, shares: np.ndarray
    ) -> "SpikeAndSlabNetwork":
        """Return a smaller network. Each removed atom hands a share of its codes to a neighbour."""
        probabilities, means, variances = (each.copy() for each in self.codes.posterior)
        for atom, neighbour, share in zip(removed, neighbours, shares, strict=True):
            rows = (probabilities[:, atom] > _HANDED_OVER_PROBABILITY) & (share != 0)
            own_codes = probabilities[rows, neighbour] * means[rows, neighbour]
            means[rows, neighbour] = own_codes + share * means[rows, atom]
            probabilities[rows, neighbour] = 1

        def kept(values: np.ndarray) -> np.ndarray:
            return np.delete(values, removed, -1)

        posteriors = self.posteriors()
        for name in "atoms", "odds", "strength":
            posteriors[name] = Estimate(*map(kept, posteriors[name]))
        smaller = SpikeAndSlabNetwork(self.X, posteriors, 0.0)
        smaller.model.assign(
            smaller.codes, SlabPosterior(kept(probabilities), kept(means), kept(variances))
        )
        return smaller

    def reinitialise_rows(self, n_sweeps: int = _RESTART_SWEEPS) -> None:
        """Start each row afresh, by the lasso and by pursuit, and keep the best of the three.

        A row's posterior has many local optima, which sweeps alone do not leave.
        """
        posteriors = self.posteriors()
        best = self.codes.posterior
        best_costs = self.model.row_costs()
        for codes in _starting_codes(self.X, posteriors):
            trial = SpikeAndSlabNetwork(self.X, posteriors, codes)
            for _ in range(n_sweeps):
                trial.model.sweep([trial.codes])

            costs = trial.model.row_costs()
            is_better = (costs < best_costs)[:, None]
            pairs = zip(trial.codes.posterior, best, strict=True)
            best = SlabPosterior(*(np.where(is_better, tried, held) for tried, held in pairs))
            best_costs = np.minimum(best_costs, costs)
        self.model.assign(self.codes, best)

    def code_variances(self) -> np.ndarray:
        """Return the (rows, atoms) variances of the codes.

        They allow for the overlaps of a row's likeliest atoms, which a mean field leaves out.
        """
        probabilities, means, variances = self.codes.posterior
        count = min(self.n_atoms, _MAX_CORRELATED_ATOMS)
        likeliest = np.argsort(-probabilities, axis=1)[:, :count]
        cells = np.arange(len(probabilities))[:, None], likeliest

        weights = probabilities[cells][..., None] * ~np.isnan(self.X)[:, None]
        atoms = self.variables["atoms"].mean.T[likeliest] * weights
        precisions = atoms @ atoms.mT * self.variables["noise"].moments().exp
        diagonal(precisions)[...] = 1 / variances[cells]

        variances = variances.copy()
        variances[cells] = diagonal(invert(precisions)[0])
        return probabilities * (variances + (1 - probabilities) * means**2)


def unshrunk_lasso(X: np.ndarray, atoms: np.ndarray, alpha: float) -> np.ndarray:
    """Return the (rows, atoms) lasso codes on unit atoms, with most of the shrinkage undone."""
    codes = encode(X, atoms, alpha=alpha, n_jobs=1)
    return codes + alpha * np.sign(codes)


def _starting_codes(X: np.ndarray, posteriors: Posteriors) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, atoms) codes of the lasso and of pursuit, on the atoms' means."""
    atoms = posteriors["atoms"].mean.T
    norms = np.linalg.norm(atoms, axis=1)
    atoms = atoms * (norms > _FADED_NORM)[:, None]
    norms = norms.clip(_FADED_NORM)

    noise_deviation = np.exp(-posteriors["noise"].mean[0] / 2)
    lasso_codes = unshrunk_lasso(X, atoms / norms[:, None], _RESTART_ALPHA * noise_deviation)

    expected_atoms = expit(posteriors["odds"].mean).sum()
    n_nonzero = 1 + int(_RESTART_ATOMS * expected_atoms)
    return lasso_codes / norms, encode(X, atoms, n_nonzero=n_nonzero, n_jobs=1)
