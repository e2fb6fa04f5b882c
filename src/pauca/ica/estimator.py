"""`ICA`: independent components by infomax, after whitening by principal components."""

import warnings
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import require_number, result_dtype
from pauca._core.summaries import mean_and_sd, standardised
from pauca._core.workers import Workers
from pauca.ica.infomax import Infomax
from pauca.streams.applying import streamable
from pauca.transformer import Transformer

_RANK_TOLERANCE = 1e-7  # of the largest singular value; rounding to float32 leaves less
_MIN_RELATIVE_SD = 1e-14  # of a column's mean; a column that varies less does so only by rounding


class _Whitened(NamedTuple):
    """This holds the leading principal components at variance 1, and the maps there and back."""

    mean: np.ndarray  # (features,)
    signals: np.ndarray  # (components, rows)
    whitening: np.ndarray  # (components, features)
    dewhitening: np.ndarray  # (components, features)


class ICA(Transformer):
    """Independent component analysis, by extended infomax.

    The model is x = s @ components_ + mean_, with independent sources s of variance 1. Its
    likelihood is maximised by the Picard algorithm. This is sparse coding with as many atoms as
    features, and no noise.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as the data have dimensions. Fewer are sought within the leading
        principal axes of the standardised columns.
    extended : bool
        Also allow sources with light tails, such as sine waves. Plain infomax finds sparse ones.
    tol : float
        The fit stops when no entry of the relative gradient exceeds this.
    max_iter : int
        The most steps that the fit takes.
    random_state : int or RandomState, optional
        For the first unmixing matrix.
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.

    Attributes
    ----------
    components_ : array of shape (components, features)
        What one unit of each source adds to a row, the strongest first.
    mixing_ : array of shape (features, components)
        The transpose of `components_`.
    unmixing_ : array of shape (components, features)
        `s = (x - mean_) @ unmixing_.T`. scikit-learn's `FastICA` calls this `components_`.
    mean_ : array of shape (features,)
        The mean of each column.
    n_iter_ : int
        The number of steps taken.
    converged_ : bool
        Whether the fit met `tol`.

    See Also
    --------
    FactorAnalysis : With `rotation="ica"`, it allows noise and missing values.
    SparseCoding : It allows more sources than features.

    References
    ----------
    Lee, Girolami and Sejnowski (1999), "Independent component analysis using an extended infomax
    algorithm for mixed subgaussian and supergaussian sources". Ablin, Cardoso and Gramfort (2018),
    "Faster independent component analysis by preconditioning with Hessian approximations".

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import ICA
    >>> random = np.random.default_rng(0)
    >>> sources = np.c_[random.laplace(size=2000), np.sin(np.arange(2000))]
    >>> found = ICA(random_state=0).fit_transform(sources @ [[2, 1], [1, 1]])
    >>> abs(np.corrcoef(sources.T, found.T)[:2, 2:]).round(1)
    array([[1., 0.],
           [0., 1.]])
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
        """Find the independent components.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
            It may have no gaps; `FactorAnalysis(rotation="ica")` takes those, and noise.
        y : ignored

        Returns
        -------
        self : ICA
        """
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)
        rows = self._rows_to_fit(X, least=2)

        with Workers(self.n_jobs) as workers:
            white = self._whiten(rows)
            n_sources = len(white.signals)
            start = check_random_state(self.random_state).standard_normal((n_sources, n_sources))
            infomax = Infomax(white.signals, bool(self.extended), workers)
            unmixing, n_iter, converged = infomax.solve(start, self.tol, self.max_iter)
            sources = unmixing @ white.signals

        # The likelihood leaves scale, sign and order open. Each source gets variance 1 and a
        # positive skew, and the strongest comes first.
        signs = np.where(np.vecdot(sources * sources, sources) < 0, -1, 1)
        unmixing = unmixing * (signs / np.linalg.norm(unmixing, axis=1))[:, None]
        components = np.linalg.inv(unmixing).T @ white.dewhitening
        order = np.argsort(-np.linalg.norm(components / abs(components).max(), axis=1))

        validate_data(self, X, skip_check_array=True)
        self.components_ = components[order]
        self.unmixing_ = (unmixing @ white.whitening)[order]
        self.mean_ = white.mean
        self.n_iter_ = n_iter
        self.converged_ = converged
        if not self.converged_:
            message = f"The sources had not settled after {n_iter} of {self.max_iter} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @streamable
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each row's sources.

        Parameters
        ----------
        X : array or frame of shape (rows, features)
            A path, or anything else that `pauca.stream` takes, is read a block at a time.

        Returns
        -------
        sources : array of shape (rows, components)
        """
        rows = self._new_rows(X)
        return ((rows - self.mean_) @ self.unmixing_.T).astype(result_dtype(rows), copy=False)

    @streamable
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the rows that these sources give.

        Parameters
        ----------
        X : array of shape (rows, components)
            A path, or anything else that `pauca.stream` takes, is read a block at a time.

        Returns
        -------
        rows : array of shape (rows, features)
        """
        check_is_fitted(self)
        return check_array(X) @ self.components_ + self.mean_

    @property
    def mixing_(self) -> np.ndarray:
        """Return the mixing matrix, of shape (features, components)."""
        return self.components_.T

    def _whiten(self, rows: np.ndarray) -> _Whitened:
        """Return the leading principal components of the standardised columns."""
        mean, sds = mean_and_sd(rows, np.ones(len(rows)))
        varies = sds > _MIN_RELATIVE_SD * abs(mean)
        scales = np.where(varies, sds, np.inf)  # so that a constant column becomes zero
        standard = standardised(rows, mean, scales)

        _, singular_values, axes = np.linalg.svd(np.linalg.qr(standard, "r"), full_matrices=False)
        rank = int(np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0]))
        if not rank:
            raise ValueError("No column varies, so there are no sources to find")
        n_sources = rank if self.n_components is None else self.n_components
        subject = f"The data span {rank} dimensions, so n_components"
        require_number(n_sources, subject, 1, rank, Integral)

        axes = axes[:n_sources]
        axis_sds = singular_values[:n_sources, None] / np.sqrt(len(rows))
        return _Whitened(
            mean=mean,
            signals=axes / axis_sds @ standard.T,
            whitening=axes / axis_sds / scales,
            dewhitening=axes * axis_sds * np.where(scales < np.inf, scales, 0),
        )

    def _check_loaded(self) -> None:
        """Raise an error if the arrays that were read from a file do not fit together."""
        self.inverse_transform(self.mean_[None] @ self.unmixing_.T)
