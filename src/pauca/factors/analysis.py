"""`FactorAnalysis`: the linear model, with rotations and intervals."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import check_random_state

from pauca._core.checks import require_choice, require_number
from pauca._core.workers import Workers
from pauca.factors import rotations
from pauca.factors.base import FactorModel, row_weights
from pauca.factors.complete_rows import Posterior
from pauca.factors.inference import Fitted
from pauca.factors.network import Network, State
from pauca.factors.search.linear import fit_linear
from pauca.factors.table import Table

_SILENT = 1e-4  # a factor whose squared loadings add up to less has no direction to turn


class FactorAnalysis(FactorModel):
    """x = A s + b + noise, with posteriors over the factors s and the weights.

    Parameters
    ----------
    n_components : int, optional
        The number of factors. By default the evidence chooses it, from 1 to 100.
    rotation : {"varimax", "promax", "oblimin", "ica"}, optional
        The first three simplify the loadings, and "ica" separates independent sources.
    method : {"bayes", "ml"}
        "ml" gives maximum-likelihood weights. Its cost is then minus the log-likelihood.
    columns : dict, optional
        Types that replace the inferred ones, by column name or number: "continuous", "skewed",
        "positive", "count", "binary", "ordinal", a list of levels in order, "categorical",
        `pauca.Binomial(trials)` or "ignored".
    tol : float
        Fitting stops when a sweep gains fewer nats a row than this, or for "ml", whose optimum
        can lie along a flat ridge, a tenth of it. Above 1e-7, a plateau can pass for the end.
    max_iter : int
        The most sweeps, once the size is chosen.
    random_state : int or RandomState, optional
        For "ica", `sample` and `loadings_interval`. The fit itself is not random.
    n_jobs : int, optional
        Threads for new rows and for `loadings_interval`; every core by default.

    Attributes
    ----------
    components_ : array of shape (factors, outputs)
        A, in the data's units. There is one output for each column, or for each level of a
        categorical one. Binary and categorical outputs are in logits, and those of skewed,
        counted and ordinal columns on their hidden scales. `mean_` is b.
    loadings_ : array of shape (outputs, factors)
    uniquenesses_ : array of shape (outputs,)
    factor_correlation_ : array of shape (factors, factors)
        These three are on the correlation scale. After an oblique rotation, `loadings_` is the
        pattern matrix, and the communalities are still `1 - uniquenesses_`.
    noise_variance_ : array of shape (outputs,)
    n_components_, column_types_, n_iter_, converged_
    cost_, cost_history_
        In nats; the evidence is at least `exp(-cost_)`.
    """

    _IS_LINEAR, _MOST_SAMPLED_ROWS = True, 20_000

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: Literal["varimax", "promax", "oblimin", "ica"] | None = None,
        method: Literal["bayes", "ml"] = "bayes",
        columns: Mapping[Any, Any] | None = None,
        tol: float = 1e-7,
        max_iter: int = 5000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.method = method
        self.columns = columns
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def loadings_interval(
        self,
        X: Any,
        level: float = 0.9,
        *,
        n_resamples: int = 100,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper limits for `loadings_`, from refits to resamples of the training rows.

        The posterior over the weights would give intervals that are much too narrow.
        """
        require_number(level, "level", 0, 0.9999)
        require_number(n_resamples, "n_resamples", 2, kind=Integral)
        table = self._table(X)
        table = table._replace(weights=row_weights(sample_weight, len(table.values))).merged()
        seeds = check_random_state(self.random_state).randint(2**31, size=n_resamples)

        def refitted(rows: Table, start: State | None = None) -> Network:
            rows = rows.for_linear_model() if rows.is_gaussian else rows
            if start is None:
                network = self._fitted.infer(rows, most_rounds=1)
            else:
                network = Network(rows, start, self._fitted.posterior)
            network.model.fit(self.max_iter, max(self.tol, 1e-3 / table.weights.sum()))
            return network

        def refit(which: slice) -> np.ndarray:
            random = np.random.RandomState(seeds[which.start])
            weights = random.gamma(table.weights)  # the Bayesian bootstrap, which loses no level
            resample = table._replace(weights=weights * table.weights.sum() / weights.sum())
            network = refitted(resample, start)
            loadings = _standardised(network)[0]
            if self.rotation is None:  # any orthogonal turn is the same model
                return loadings @ scipy.linalg.orthogonal_procrustes(loadings, self.loadings_)[0]
            turn = self._rotation(network, resample, random)
            return rotations.matched(loadings @ np.linalg.inv(turn).T, self.loadings_)

        with Workers(self.n_jobs) as workers:
            # Gaussian rows are made anew for each resample, and settle at once.
            start = None if table.is_gaussian else refitted(table).state()
            reach = ndtri(0.5 + level / 2) * np.std(
                list(workers.map(refit, n_resamples, 1)), axis=0, ddof=1
            )
        # A factor that the fit switched off stays off in every refit, which proves nothing.
        reach[:, (self.loadings_**2).sum(axis=0) <= _SILENT] = 1
        return self.loadings_ - reach, self.loadings_ + reach

    def _tolerance(self) -> float:
        return self.tol / 10 if self.method == "ml" else self.tol

    def _rescales(self) -> bool:
        return self.method != "ml" and self.rotation != "ica"  # both are defined on the raw values

    def _search(self, table: Table, random: np.random.RandomState) -> Network:
        require_choice(self.method, "method", ("bayes", "ml"))
        require_choice(self.rotation, "rotation", (None, "varimax", "promax", "oblimin", "ica"))
        table = table.for_linear_model()
        if self.method == "bayes":
            return fit_linear(table, self.n_components)
        return fit_linear(table, self.n_components or fit_linear(table, None).n_factors, "point")

    def _describe(self, network: Network, table: Table, random: np.random.RandomState) -> None:
        loadings, self.uniquenesses_ = _standardised(network)
        self._turn = self._rotation(network, table, random)
        undo, weights, scales = np.linalg.inv(self._turn), network.weights(), self._layout.scales
        self.loadings_, self.factor_correlation_ = loadings @ undo.T, self._turn.T @ self._turn
        self.components_ = undo @ weights[:, :-1].T * scales
        self.mean_ = weights[:, -1] * scales + self._layout.centres

    def _rotation(
        self, network: Network, table: Table, random: np.random.RandomState
    ) -> np.ndarray:
        loadings, uniquenesses = _standardised(network)
        turn = rotations.canonical(loadings, uniquenesses)
        live = ((loadings @ turn) ** 2).sum(axis=0) > _SILENT
        if self.rotation and live.sum() > 1:
            axes = turn[:, live]
            if self.rotation == "ica":  # it needs real rows, where the network may have stand-ins
                rows = table.rows(np.repeat(np.arange(len(table.weights)), _repeats(table.weights)))
                scores = Fitted.of(network).infer(rows).variables["factors"].mean
                turn[:, live] = axes @ rotations.ica(scores @ axes, random)
            else:
                turn[:, live] = axes @ getattr(rotations, self.rotation)(loadings @ axes)
        return rotations.tidied(loadings, turn)

    def _factors(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
        return posterior.mean @ self._turn, self._turn.T @ posterior.cov @ self._turn


def _standardised(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Loadings and uniquenesses, for outputs to which the model gives variance 1."""
    weights, noise = network.weights()[:, :-1], network.noise()
    noise[noise == 0] = 1
    variances = (weights**2).sum(axis=1) + noise
    return weights / np.sqrt(variances)[:, None], noise / variances


def _repeats(weights: np.ndarray) -> np.ndarray:
    """Whole numbers in proportion to the weights, about one for each row."""
    return np.diff(np.round(np.cumsum(weights) / weights.mean()), prepend=0).astype(int)
