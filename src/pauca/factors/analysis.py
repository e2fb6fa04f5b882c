"""`FactorAnalysis`: the linear model, with rotations and intervals."""

from numbers import Integral
from typing import Literal

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import check_random_state

from pauca._core.checks import RandomStateLike, require_choice, require_number
from pauca._core.workers import Workers
from pauca.factors import rotations
from pauca.factors.base import FactorModel, row_weights
from pauca.factors.complete_rows import FactorPosterior
from pauca.factors.inference import FittedWeights
from pauca.factors.network import Network, Posteriors
from pauca.factors.search.linear import fit_linear
from pauca.saving.model import Learned
from pauca.tables.cells import TableLike
from pauca.tables.describing import Declarations
from pauca.tables.encoded import EncodedTable

_SWITCHED_OFF = 1e-4  # a factor whose squared loadings add up to less has no direction to rotate
_REFIT_NATS = 1e-3  # gained in a sweep over all rows, which is far within the resampling's noise


class FactorAnalysis(FactorModel):
    """Bayesian factor analysis, with missing and discrete values.

    The model is `x = A s + b + noise`, with variational posteriors over the factors `s` and the
    weights. Automatic relevance determination (ARD) switches off the factors that are not needed.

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
    n_components_ : int
    noise_variance_ : array of shape (outputs,)
        In the data's units, or on the scale of a discrete column's logits.
    column_types_ : dict
        The type of each column.
    cost_ : float
        The negative ELBO in nats, so the evidence is at least `exp(-cost_)`. It compares between
        models that have the same column types.
    cost_history_ : array of shape (n_iter_,)
    n_iter_ : int
        The number of sweeps once the sizes were chosen.
    converged_ : bool

    See Also
    --------
    HNFA, FactorMixture : Nonlinear models.
    Imputer : Fills gaps better, by averaging several models.

    References
    ----------
    Bishop (1999), Variational principal components.

    Examples
    --------
    >>> import numpy as np, pauca
    >>> random = np.random.default_rng(0)
    >>> X = random.standard_normal((500, 2)).repeat(3, axis=1) + random.normal(0, 0.5, (500, 6))
    >>> model = pauca.FactorAnalysis(rotation="varimax").fit(X)
    >>> model.n_components_
    2
    >>> model.loadings_.max(axis=1).round(1)
    array([0.9, 0.9, 0.9, 0.9, 0.9, 0.9])
    """

    _IS_LINEAR = True
    _MOST_SAMPLED_ROWS = 20_000  # a linear search is quick, and more rows show weaker factors

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: Literal["varimax", "promax", "oblimin", "ica"] | None = None,
        method: Literal["bayes", "ml"] = "bayes",
        columns: Declarations | None = None,
        tol: float = 1e-7,
        max_iter: int = 5000,
        random_state: RandomStateLike = None,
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
        X: TableLike,
        level: float = 0.9,
        *,
        n_resamples: int = 100,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return limits for `loadings_`, from refits to Bayesian bootstraps of the training rows.

        The variational posterior over the weights would give intervals that are much too narrow.

        Parameters
        ----------
        X : array or frame of shape (rows, columns)
            The rows that the model was fitted to.
        level : float
            The share of intervals that should cover the true loading.
        n_resamples : int
            The number of refits.
        sample_weight : array of shape (rows,), optional
            As it was in `fit`.

        Returns
        -------
        The lower and the upper limits, each of shape (outputs, factors).
        """
        require_number(level, "level", 0, 0.9999)
        require_number(n_resamples, "n_resamples", 2, kind=Integral)
        table = self._encoded(X)
        table = table._replace(weights=row_weights(sample_weight, len(table.values))).merged()
        seeds = check_random_state(self.random_state).randint(2**31, size=n_resamples)
        tol = max(self.tol, _REFIT_NATS / table.weights.sum())

        def resampled_loadings(which: slice) -> np.ndarray:
            random = np.random.RandomState(seeds[which.start])
            weights = random.gamma(table.weights)  # unlike drawing rows, this loses no level
            resample = table._replace(weights=weights * table.weights.sum() / weights.sum())
            network = self._refitted(resample, start, tol)
            loadings = _on_correlation_scale(network)[0]
            if self.rotation is None:  # any orthogonal rotation is the same model
                return loadings @ scipy.linalg.orthogonal_procrustes(loadings, self.loadings_)[0]
            rotation = self._find_rotation(network, resample, random)
            return rotations.matched(loadings @ np.linalg.inv(rotation).T, self.loadings_)

        with Workers(self.n_jobs) as workers:
            # Gaussian rows are made anew for each resample, and settle at once.
            start = None if table.is_gaussian else self._refitted(table, None, tol).posteriors()
            resampled = list(workers.map(resampled_loadings, n_resamples, 1))
        half_widths = ndtri(0.5 + level / 2) * np.std(resampled, axis=0, ddof=1)
        # A factor that the fit switched off stays off in every refit, which proves nothing.
        half_widths[:, (self.loadings_**2).sum(axis=0) <= _SWITCHED_OFF] = 1
        return self.loadings_ - half_widths, self.loadings_ + half_widths

    def _refitted(self, table: EncodedTable, start: Posteriors | None, tol: float) -> Network:
        """Return a fit to the table, from `start` or else from the model's own weights."""
        table = table.for_linear_model() if table.is_gaussian else table
        if start is None:
            network = self._weights.infer(table, most_rounds=1)
        else:
            network = Network(table, start, self._weights.approximation)
        network.model.fit(self.max_iter, tol)
        return network

    def _tolerance(self) -> float:
        return self.tol / 10 if self.method == "ml" else self.tol

    def _may_transform(self) -> bool:
        return self.method != "ml" and self.rotation != "ica"  # both are defined on the raw values

    def _search(self, table: EncodedTable, random: np.random.RandomState) -> Network:
        require_choice(self.method, "method", ("bayes", "ml"))
        require_choice(self.rotation, "rotation", (None, "varimax", "promax", "oblimin", "ica"))
        table = table.for_linear_model()
        if self.method == "bayes":
            return fit_linear(table, self.n_components)
        return fit_linear(table, self.n_components or fit_linear(table, None).n_factors, "point")

    def _set_attributes(
        self, network: Network, table: EncodedTable, random: np.random.RandomState
    ) -> None:
        loadings, self.uniquenesses_ = _on_correlation_scale(network)
        self._rotation_matrix = self._find_rotation(network, table, random)
        inverse = np.linalg.inv(self._rotation_matrix)
        self.loadings_ = loadings @ inverse.T
        self.factor_correlation_ = self._rotation_matrix.T @ self._rotation_matrix

        weights = network.weights()
        self.components_ = inverse @ weights[:, :-1].T * self._encoder.scales
        self.mean_ = weights[:, -1] * self._encoder.scales + self._encoder.centres

    def _find_rotation(
        self, network: Network, table: EncodedTable, random: np.random.RandomState
    ) -> np.ndarray:
        """Return the matrix that takes the network's factors to those that users see."""
        loadings, uniquenesses = _on_correlation_scale(network)
        rotation = rotations.canonical(loadings, uniquenesses)
        is_on = ((loadings @ rotation) ** 2).sum(axis=0) > _SWITCHED_OFF
        if self.rotation and is_on.sum() > 1:
            axes = rotation[:, is_on]
            if self.rotation == "ica":  # it needs real rows, where the network may have a summary
                rows = table.rows(np.repeat(np.arange(len(table.weights)), _repeats(table.weights)))
                scores = FittedWeights.of(network).infer(rows).variables["factors"].mean
                rotation[:, is_on] = axes @ rotations.ica(scores @ axes, random)
            else:
                rotation[:, is_on] = axes @ getattr(rotations, self.rotation)(loadings @ axes)
        return rotations.sorted_and_signed(loadings, rotation)

    def _shown_factors(self, posterior: FactorPosterior) -> tuple[np.ndarray, np.ndarray]:
        rotation = self._rotation_matrix
        return posterior.mean @ rotation, rotation.T @ posterior.covariance @ rotation

    def _learned(self) -> Learned:
        return super()._learned() | {"rotation": self._rotation_matrix}

    def _restore(self, learned: Learned) -> None:
        super()._restore(learned)
        self._rotation_matrix = learned["rotation"]


def _on_correlation_scale(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return the loadings and uniquenesses, for outputs to which the model gives variance 1."""
    weights = network.weights()[:, :-1]
    noise = network.noise_variances()
    noise[noise == 0] = 1  # an output that is not modelled is all noise
    variances = (weights**2).sum(axis=1) + noise
    return weights / np.sqrt(variances)[:, None], noise / variances


def _repeats(weights: np.ndarray) -> np.ndarray:
    """Return whole numbers in proportion to the weights, about one for each row."""
    return np.diff(np.round(np.cumsum(weights) / weights.mean()), prepend=0).astype(int)
