"""`BayesianSparseCoding`: a sparse code that sets its own trade-off."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import require_finite, require_number
from pauca._core.workers import Workers
from pauca.blocks.estimate import Estimate
from pauca.saving.model import Learned
from pauca.sparse.arrays import Rows
from pauca.sparse.bayesian.network import SpikeAndSlabNetwork, unshrunk_lasso
from pauca.sparse.bayesian.search import LEAST_NORM, fit_and_prune
from pauca.sparse.estimator import SparseCoding
from pauca.sparse.learning.initialisation import robust_scale
from pauca.streams.applying import mean_score, streamable
from pauca.streams.source import is_streamed
from pauca.transformer import Transformer

_MAX_ATOMS = 1024  # a sweep's time grows with their square
_DEFAULT_ATOMS_PER_FEATURE = 2  # overcomplete, as the search only removes atoms
_MAX_CODE_CELLS = 2**21  # rows x atoms in one network, which bounds its time and memory
_MAX_GRAM_CELLS = 2**25  # rows x atoms^2, as with gaps each row has a Gram matrix of its own
_BLOCKS_PER_NETWORK = 16  # new rows go in blocks this much smaller, as each thread holds one
_MAX_BLOCK_ROWS = 1024  # so that there are enough blocks to share out
_SWEEPS_FOR_NEW_ROWS = 15  # the same for all rows, so that none depends on another
_FAR_FROM_ORIGIN = 3  # standard deviations; nearer rows are left as they are, as codes explain it


class BayesianSparseCoding(Transformer):
    """Learn a sparse code with a spike-and-slab prior, by variational Bayes.

    The model is `x = a @ D + noise`, where each code is zero or Gaussian, with posteriors over all.
    The noise level, each atom's probability of use, and the number of atoms are learned, so there
    is no `alpha` to choose. The fit starts from `SparseCoding`. NaN is missing.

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
        The seed for the first atoms, and for the sample of rows if not all are fitted.
    n_jobs : int, optional
        Threads for the start and for new rows; every core by default.

    Attributes
    ----------
    components_ : array of shape (n_components_, features)
        The atoms in use, each of length 1.
    n_components_ : int
        The number of atoms that were kept.
    mean_ : array of shape (features,)
        What is taken off each row: zero, unless the rows lie over three standard deviations from
        the origin.
    usage_ : array of shape (n_components_,)
        The probability that a row uses each atom.
    noise_variance_ : float
        The variance of the noise, in the data's units.
    cost_ : float
        Minus the evidence lower bound (ELBO) of the fitted rows, in nats. Their evidence is at
        least `exp(-cost_)`.
    cost_history_ : array of shape (n_iter_,)
        The cost after each sweep.
    n_rows_ : int
        The number of rows that were fitted. That is all of them, unless rows x atoms exceeds
        2 million or, with gaps, rows x atoms^2 exceeds 32 million.
    n_iter_ : int
        The number of sweeps.
    converged_ : bool
        Whether `tol` was met.

    See Also
    --------
    SparseCoding : Much faster and for data of any size, but it gives only point estimates.

    References
    ----------
    Titsias and Lazaro-Gredilla (2011), "Spike and slab variational inference for multi-task and
    multiple kernel learning".

    Examples
    --------
    >>> # Four atoms make these rows, with noise of standard deviation 0.1.
    >>> random = np.random.RandomState(0)
    >>> codes = random.normal(size=(500, 4)) * (random.rand(500, 4) < 0.3)
    >>> X = codes @ random.normal(size=(4, 8)) + 0.1 * random.normal(size=(500, 8))
    >>> model = BayesianSparseCoding(6, random_state=0).fit(X)
    >>> model.n_components_, round(model.noise_variance_**0.5, 2)
    (4, 0.1)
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
        """Learn the atoms, their number and the noise level.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
            The rows, which must be in memory.
        y : ignored

        Returns
        -------
        self : BayesianSparseCoding
        """
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        rows = self._rows_to_fit(X)
        n_atoms = self.n_components
        if n_atoms is None:
            n_atoms = min(_DEFAULT_ATOMS_PER_FEATURE * rows.shape[1], _MAX_ATOMS)
        require_number(n_atoms, "n_components", 1, _MAX_ATOMS, Integral)

        scale = robust_scale(rows)
        if not scale:
            raise ValueError("X holds nothing but zeros and gaps, so there is nothing to learn")
        mean = _offset(rows, scale)

        with Workers(self.n_jobs), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a rough start will do
            network = fit_and_prune(self._first_network(rows - mean, scale, n_atoms))
            network.model.fit(self.max_iter, self.tol)

        validate_data(self, X, skip_check_array=True)
        self._set_fitted_attributes(network, mean, scale)
        if not self.converged_:
            message = f"The cost was still falling after max_iter={self.max_iter} sweeps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @streamable
    def transform(self, X: Rows, return_std: bool = False) -> Rows:
        """Return the posterior means of the codes.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, or anything that `pauca.stream` takes.
        return_std : bool
            Return the codes' posterior standard deviations too.

        Returns
        -------
        codes : array of shape (rows, n_components_)
        std : array of shape (rows, n_components_)
            It is returned only with `return_std`.
        """

        def moments(network: SpikeAndSlabNetwork) -> np.ndarray:
            wanted = [network.codes.mean]
            if return_std:
                wanted.append(np.sqrt(network.code_variances()))
            return np.stack(wanted, axis=1) * self._scale * self._atom_norms

        results = self._infer(X, moments).swapaxes(0, 1).copy()
        return tuple(results) if return_std else results[0]

    @streamable
    def use_probabilities(self, X: Rows) -> Rows:
        """Return the posterior inclusion probabilities: that each row uses each atom.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, or anything that `pauca.stream` takes.

        Returns
        -------
        probabilities : array of shape (rows, n_components_)
        """
        return self._infer(X, SpikeAndSlabNetwork.inclusion_probabilities)

    @streamable
    def inverse_transform(self, X: Rows) -> Rows:
        """Return the rows that codes stand for.

        Parameters
        ----------
        X : array of shape (rows, n_components_)
            The codes, or anything that `pauca.stream` takes.

        Returns
        -------
        rows : array of shape (rows, features)
        """
        check_is_fitted(self)
        return check_array(X) @ self.components_ + self.mean_

    @streamable
    def score_samples(self, X: Rows) -> Rows:
        """Return a lower bound on the log-density of each row's observed cells.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, or anything that `pauca.stream` takes.

        Returns
        -------
        scores : array of shape (rows,)
            Each row's ELBO, in nats.
        """

        def scores(network: SpikeAndSlabNetwork) -> np.ndarray:
            n_observed = (~np.isnan(network.X)).sum(axis=1)
            return -network.model.row_costs() - np.log(self._scale) * n_observed

        return self._infer(X, scores)

    def score(self, X: Rows, y: object = None) -> float:
        """Return the mean of `score_samples`, so higher is better.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, or anything that `pauca.stream` takes.
        y : ignored

        Returns
        -------
        score : float
            The mean ELBO, in nats a row.
        """
        if is_streamed(X):
            return mean_score(self, X)
        return float(self.score_samples(X).mean())

    def _first_network(self, rows: np.ndarray, scale: float, n_atoms: int) -> SpikeAndSlabNetwork:
        """Return a network that starts from `SparseCoding`, on as many scaled rows as it holds."""
        random = check_random_state(self.random_state)
        start = SparseCoding(n_atoms, random_state=random, n_jobs=self.n_jobs).fit(rows)

        max_rows = _max_network_rows(rows, n_atoms)
        if len(rows) > max_rows:
            rows = rows[random.choice(len(rows), max_rows, replace=False)]
        rows = rows / scale
        codes = unshrunk_lasso(rows, start.components_, start.alpha_ / scale)
        return SpikeAndSlabNetwork.from_dictionary(rows, start.components_, codes)

    def _set_fitted_attributes(
        self, network: SpikeAndSlabNetwork, mean: np.ndarray, scale: float
    ) -> None:
        """Keep what a network has learned from `(X - mean) / scale`, in the units of `X`."""
        self._scale = scale
        self._posteriors = network.posteriors()
        atoms = self._posteriors["atoms"].mean
        self._atom_norms = np.linalg.norm(atoms, axis=0).clip(LEAST_NORM)

        self.components_ = (atoms / self._atom_norms).T
        self.usage_ = network.inclusion_probabilities().mean(axis=0)
        self.mean_ = mean
        self.n_components_ = len(self.components_)
        self.n_rows_ = len(network.X)
        self.noise_variance_ = float(scale**2 / network.variables["noise"].moments().exp[0])

        n_observed = np.count_nonzero(~np.isnan(network.X))
        self.cost_history_ = np.array(network.model.history) + np.log(scale) * n_observed
        self.cost_ = float(self.cost_history_[-1])
        self.n_iter_ = len(self.cost_history_)
        self.converged_ = network.model.converged

    def _infer(
        self, X: ArrayLike, result: Callable[[SpikeAndSlabNetwork], np.ndarray]
    ) -> np.ndarray:
        """Infer the codes of new rows a block at a time, and join each block's `result`."""
        rows = self._new_rows(X)

        def infer_block(part: slice) -> np.ndarray:
            block = (rows[part] - self.mean_) / self._scale
            network = SpikeAndSlabNetwork(block, self._posteriors, 0.0)
            network.reinitialise_rows(_SWEEPS_FOR_NEW_ROWS)
            return result(network)

        max_rows = _max_network_rows(rows, self.n_components_)
        block_rows = min(1 + max_rows // _BLOCKS_PER_NETWORK, _MAX_BLOCK_ROWS)
        with Workers(self.n_jobs) as workers:
            return np.concatenate(list(workers.map(infer_block, len(rows), block_rows)))

    def _learned(self) -> Learned:
        return {
            "scale": self._scale,
            "atom_norms": self._atom_norms,
            "means": {name: each.mean for name, each in self._posteriors.items()},
            "variances": {name: each.variance for name, each in self._posteriors.items()},
        }

    def _restore(self, learned: Learned) -> None:
        self._scale = learned["scale"]
        self._atom_norms = learned["atom_norms"]
        means, variances = learned["means"], learned["variances"]
        self._posteriors = {name: Estimate(means[name], variances[name]) for name in means}

    def _check_loaded(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # about feature names
            require_finite(self.transform(np.zeros((1, self.n_features_in_))), "its codes")


def _offset(rows: np.ndarray, scale: float) -> np.ndarray:
    """Return the (features,) means of the columns if they are far from zero, and else zeros."""
    n_observed = (~np.isnan(rows)).sum(axis=0)
    means = np.nansum(rows, axis=0) / np.maximum(n_observed, 1)
    is_far = np.mean((means / scale) ** 2) > _FAR_FROM_ORIGIN**2
    return means if is_far else 0 * means


def _max_network_rows(rows: np.ndarray, n_atoms: int) -> int:
    """Return the most rows like these that one network may hold."""
    max_rows = _MAX_CODE_CELLS // n_atoms
    if np.isnan(rows).any():
        return min(max_rows, _MAX_GRAM_CELLS // n_atoms**2)
    return max_rows
