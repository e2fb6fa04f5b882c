"""`ICA`: independent components by infomax."""

import warnings
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import require_number, result_dtype
from pauca._core.summaries import mean_and_sd, standardised
from pauca._core.workers import Workers
from pauca.ica.infomax import Infomax
from pauca.transformer import Transformer

_NEGLIGIBLE = 1e-7  # of the largest singular value; rounding to float32 leaves less


class ICA(Transformer):
    """x = s @ components_ + mean_, with independent sources s of variance 1.

    It maximises the infomax likelihood by Picard's method (Ablin, Cardoso and Gramfort, 2018).
    This is sparse coding with as many atoms as features, and no noise.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as the data have dimensions. Fewer are sought within the leading
        principal axes of the standardised columns.
    extended : bool
        Also allow sources with light tails, such as sine waves. Plain infomax finds sparse ones.
    tol, max_iter
        The fit stops when no entry of the relative gradient exceeds `tol`.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.

    Attributes
    ----------
    components_ : array of shape (components, features)
        What one unit of each source adds to a row, the strongest first. `mixing_` is its transpose.
    unmixing_ : array of shape (components, features)
        `s = (x - mean_) @ unmixing_.T`. scikit-learn's `FastICA` calls this `components_`.
    mean_, n_iter_, converged_
    """

    _KEEPS_FLOAT32 = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        extended: bool = True,
        tol: float = 1e-7,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.extended = extended
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """`X` may have no gaps; `FactorAnalysis(rotation="ica")` takes those, and noise."""
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        rows = self._rows_to_fit(X, least=2)
        with Workers(self.n_jobs) as workers:
            mean, white, whitening, colouring = self._whitened(rows)
            start = check_random_state(self.random_state).standard_normal((len(white),) * 2)
            infomax = Infomax(white, bool(self.extended), workers)
            turn, n_iter, converged = infomax.solve(start, self.tol, self.max_iter)
            sources = turn @ white
        # Each source gets variance 1, and its longer tail upwards.
        tails = np.where(np.vecdot(sources * sources, sources) < 0, -1, 1)
        turn = turn * (tails / np.linalg.norm(turn, axis=1))[:, None]
        components = np.linalg.inv(turn).T @ colouring
        order = np.argsort(-np.linalg.norm(components / abs(components).max(), axis=1))

        validate_data(self, X, skip_check_array=True)
        self.components_, self.unmixing_ = components[order], (turn @ whitening)[order]
        self.mean_, self.n_iter_, self.converged_ = mean, n_iter, converged
        if not self.converged_:
            message = f"The sources had not settled after {n_iter} of {self.max_iter} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The sources."""
        rows = self._new_rows(X)
        return ((rows - self.mean_) @ self.unmixing_.T).astype(result_dtype(rows), copy=False)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The rows that the sources `X` give."""
        check_is_fitted(self)
        return check_array(X) @ self.components_ + self.mean_

    @property
    def mixing_(self) -> np.ndarray:
        return self.components_.T

    def _whitened(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean, uncorrelated signals of variance 1 as rows, and the maps there and back."""
        mean, scales = mean_and_sd(rows, np.ones(len(rows)))
        scales = np.where(scales > 1e-14 * abs(mean), scales, np.inf)  # the rest is rounding
        standard = standardised(rows, mean, scales)
        _, sizes, axes = np.linalg.svd(np.linalg.qr(standard, "r"), full_matrices=False)
        rank = int(np.count_nonzero(sizes > _NEGLIGIBLE * sizes[0]))
        if not rank:
            raise ValueError("No column varies, so there are no sources to find")
        count = rank if self.n_components is None else self.n_components
        require_number(
            count, f"The data span {rank} dimensions, so n_components", 1, rank, Integral
        )
        sds, axes = sizes[:count, None] / np.sqrt(len(rows)), axes[:count]
        colouring = axes * sds * np.where(scales < np.inf, scales, 0)
        return mean, axes / sds @ standard.T, axes / sds / scales, colouring

    def _check_loaded(self) -> None:
        self.inverse_transform(self.mean_[None] @ self.unmixing_.T)
