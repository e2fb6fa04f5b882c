"""`BayesianSparseCoding`: a sparse code that sets its own trade-off."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import require_finite, require_number
from pauca._core.workers import Workers
from pauca.blocks.estimate import Estimate
from pauca.saving.model import Learned
from pauca.sparse.bayesian.network import SparseNetwork, pruned, started, unshrunk_lasso
from pauca.sparse.estimator import SparseCoding
from pauca.sparse.learning.start import spread_of
from pauca.transformer import Transformer

MOST_ATOMS = 1024
_FITTED_CELLS = 2**21  # rows x atoms; with gaps, each row also takes atoms^2 numbers
_GAPPY_CELLS = 2**25
_SWEEPS_A_ROW = 15
_FAR = 3  # spreads


class BayesianSparseCoding(Transformer):
    """x = a @ D + noise, where each code is zero or Gaussian, with posteriors over all.

    The noise level, each atom's chance of use, and the number of atoms are learned. The fit starts
    from `SparseCoding`. NaN is missing.

    Parameters
    ----------
    n_components : int, optional
        The most atoms, up to 1,024; by default twice the features. Those that do not repay their
        cost are dropped.
    tol : float
        Fitting stops when a sweep gains fewer nats a row than this.
    max_iter : int
        The most sweeps, once the atoms are chosen.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads for the start and for new rows; every core by default.

    Attributes
    ----------
    components_ : array of shape (n_components_, features)
        The atoms in use, each of length 1.
    mean_ : array of shape (features,)
        What is taken off each row: zero, unless the rows lie over three spreads from the origin.
    usage_ : array of shape (n_components_,)
        The chance that a row uses each.
    noise_variance_ : float
        In the data's units.
    cost_, cost_history_
        In nats, for the `n_rows_` rows that were fitted; the evidence is at least `exp(-cost_)`.
        Those are all, unless rows x atoms exceeds 2 million or, with gaps, rows x atoms^2 32.
    n_components_, n_iter_, converged_
    """

    _TAKES_GAPS = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        rows = self._rows_to_fit(X)
        n_atoms = (
            min(2 * rows.shape[1], MOST_ATOMS) if self.n_components is None else self.n_components
        )
        require_number(n_atoms, "n_components", 1, MOST_ATOMS, Integral)
        scale, random = spread_of(rows), check_random_state(self.random_state)
        if not scale:
            raise ValueError("X holds nothing but zeros and gaps, so there is nothing to learn")
        mean = np.nansum(rows, axis=0) / np.maximum((rows == rows).sum(axis=0), 1)
        mean *= np.mean((mean / scale) ** 2) > _FAR**2
        rows = rows - mean
        with Workers(self.n_jobs), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a rough start will do
            start = SparseCoding(n_atoms, random_state=random, n_jobs=self.n_jobs).fit(rows)
            most = self._rows_at_once(rows, n_atoms)
            rows = (
                rows if len(rows) <= most else rows[random.choice(len(rows), most, False)]
            ) / scale
            codes = unshrunk_lasso(rows, start.components_, start.alpha_ / scale)
            network = pruned(
                started(rows, start.components_, codes).fitted(20).reseated().fitted(20)
            )
            model = network.model.fit(self.max_iter, self.tol)

        validate_data(self, X, skip_check_array=True)
        state, chances = network.state(), network.codes.posterior.chance
        self._scale, self._state = scale, state
        self._lengths = np.linalg.norm(state["atoms"].mean, axis=0).clip(1e-150)
        self.components_, self.usage_ = (
            (state["atoms"].mean / self._lengths).T,
            chances.mean(axis=0),
        )
        self.mean_ = mean
        self.n_components_, self.n_rows_ = len(self.components_), len(rows)
        self.noise_variance_ = float(scale**2 / network.variables["noise"].moments().exp[0])
        self.cost_history_ = np.array(model.history) + np.log(scale) * np.count_nonzero(
            rows == rows
        )
        self.cost_, self.n_iter_ = float(self.cost_history_[-1]), len(model.history)
        self.converged_ = model.converged
        if not self.converged_:
            message = f"The cost was still falling after max_iter={self.max_iter} sweeps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The posterior means of the codes, and with `return_std` their standard deviations."""

        def moments(network: SparseNetwork) -> np.ndarray:
            sds = [np.sqrt(network.code_variances())] if return_std else []
            return np.stack([network.codes.mean, *sds], axis=1) * self._scale * self._lengths

        codes, *sds = self._for_rows(X, moments).swapaxes(0, 1).copy()
        return (codes, *sds) if return_std else codes

    def use_probabilities(self, X: ArrayLike) -> np.ndarray:
        """The probability that each row uses each atom."""
        return self._for_rows(X, lambda network: network.codes.posterior.chance)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The rows that the codes `X` stand for."""
        check_is_fitted(self)
        return check_array(X) @ self.components_ + self.mean_

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """A lower bound on the log-density of each row's known cells."""

        def scores(network: SparseNetwork) -> np.ndarray:
            return -network.model.row_costs() - np.log(self._scale) * (~np.isnan(network.X)).sum(1)

        return self._for_rows(X, scores)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _for_rows(self, X: ArrayLike, result: Callable[[SparseNetwork], np.ndarray]) -> np.ndarray:
        """All rows take the same number of sweeps, so none depends on another."""
        rows = self._new_rows(X)

        def step(part: slice) -> np.ndarray:
            block = (rows[part] - self.mean_) / self._scale
            return result(SparseNetwork(block, self._state, 0.0).reseated(_SWEEPS_A_ROW))

        with Workers(self.n_jobs) as workers:
            block_rows = min(1 + self._rows_at_once(rows, self.n_components_) // 16, 1024)
            return np.concatenate(list(workers.map(step, len(rows), block_rows)))

    @staticmethod
    def _rows_at_once(rows: np.ndarray, n_atoms: int) -> int:
        gappy = np.isnan(rows).any()
        return min(_FITTED_CELLS // n_atoms, _GAPPY_CELLS // n_atoms**2 if gappy else _FITTED_CELLS)

    def _learned(self) -> Learned:
        return {
            "scale": self._scale,
            "atom_norms": self._lengths,
            "means": {name: each.mean for name, each in self._state.items()},
            "variances": {name: each.variance for name, each in self._state.items()},
        }

    def _restore(self, learned: Learned) -> None:
        self._scale = learned["scale"]
        self._lengths = learned["atom_norms"]
        means, variances = learned["means"], learned["variances"]
        self._state = {name: Estimate(means[name], variances[name]) for name in means}

    def _check_loaded(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # about feature names
            require_finite(self.transform(np.zeros((1, self.n_features_in_))), "its codes")
