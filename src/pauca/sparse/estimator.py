"""`SparseCoding`: dictionary learning as a scikit-learn transformer."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca.kernels.dense import readable
from pauca.penalties import Penalty
from pauca.rows.checks import as_matrix, require_finite, require_number, result_dtype, unmasked
from pauca.rows.progress import progress
from pauca.rows.workers import Workers
from pauca.saving.model import Savable
from pauca.sparse.coding import codes_for, row_objectives, solver_for
from pauca.sparse.goal import Goal
from pauca.sparse.learning import Learner, Memory
from pauca.sparse.start import default_alpha, first_atoms, peak_of, spread_of, unit_rows

MOST_ATOMS = 32768  # their running sums then take 4 GB
_WIDEST_RANGE = 1e15  # beyond this many spreads, a value's square overflows the sums


class SparseCoding(Savable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn unit atoms such that each row is nearly a sum of few of them.

    It minimises the mean of `|x - a @ D|^2 / 2 + alpha * sum(penalty(a))` over the codes `a` and
    the dictionary `D`. Under `n_nonzero` it minimises the error, as K-SVD does, and under
    `max_error` the number of atoms. Rows are not centred, and NaN is missing.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms, which may exceed the number of features. By default there are as
        many as `dict_init` has, or else as there are features.
    alpha, n_nonzero, max_error, penalty, positive
        As for `pauca.encode`, for learning and coding alike. With none of the first three,
        `alpha` is chosen from the data's spread.
    positive_atoms : bool
        Allow only atoms that have no negative entry.
    sparse_output : bool
        Make `transform` return a `scipy.sparse.csr_array`.
    dict_init : array of shape (n_components, features), optional
        The atoms to start from. By default they are rows of the data.
    tol : float
        `fit` stops once doubling the rows seen lowers the objective by less than this share.
    max_iter : int
        The most updates of the dictionary that `fit` makes.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.
    verbose : bool
        Show a progress bar in `fit`.

    Attributes
    ----------
    components_ : array of shape (n_components, features)
        The atoms, each of length 1.
    alpha_ : float or None
        The one that they were learned with.
    n_iter_ : int
        The number of updates so far.
    converged_ : bool
        Whether `tol` was met. False after `partial_fit`.
    learning_curve_ : array of shape (checks, 2)
        Rows seen during `fit`, and the mean objective of a fixed sample of them at that point.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float | None = None,
        n_nonzero: int | None = None,
        max_error: float | None = None,
        penalty: str | Penalty = "l1",
        positive: bool = False,
        positive_atoms: bool = False,
        sparse_output: bool = False,
        dict_init: ArrayLike | None = None,
        tol: float = 4e-3,
        max_iter: int = 10_000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_nonzero = n_nonzero
        self.max_error = max_error
        self.penalty = penalty
        self.positive = positive
        self.positive_atoms = positive_atoms
        self.sparse_output = sparse_output
        self.dict_init = dict_init
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn a dictionary afresh, until it stops improving."""
        checks = []
        with Workers(self.n_jobs) as workers, progress("Learning", self.verbose) as advance:
            learner, alpha, dtype = self._learner(X, workers, fresh=True)
            for check in learner.improve(self.max_iter, warm_up=self.dict_init is None):
                checks.append(check)
                if check.gain <= self.tol:
                    break
                advance(self.tol / check.gain)  # the gain falls about as one over the time spent
        self._keep(X, learner, alpha, dtype, fresh=True)
        self.converged_ = checks[-1].gain <= self.tol
        scale = self._memory.scale if self.max_error is None else 1
        self.learning_curve_ = np.array(
            [(c.rows_seen, c.objective * scale * scale) for c in checks]
        )
        if (alpha or self.max_error) and not self._memory.code_code.any():
            name = f"alpha={alpha:g}" if alpha else f"max_error={self.max_error:g}"
            warnings.warn(
                f"Nothing was learned: at {name} every code is zero. Use a smaller one.",
                ConvergenceWarning,
                stacklevel=2,
            )
        elif not self.converged_:
            warnings.warn(
                f"The dictionary was still improving after max_iter={self.max_iter} updates.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from each of these rows once, carrying on from earlier calls or from `fit`.

        With no `alpha`, the first rows that are not all zero choose it.
        """
        fresh = not hasattr(self, "_memory") or self.alpha_ == 0
        with Workers(self.n_jobs) as workers:
            learner, alpha, dtype = self._learner(X, workers, fresh)
            learner.pass_once()
        self._keep(X, learner, alpha, dtype, fresh)
        self.converged_ = False
        return self

    def transform(self, X: ArrayLike) -> np.ndarray | csr_array:
        """The codes of the rows, as `pauca.encode` finds them."""
        X = self._rows(X)
        return codes_for(self._fitted_goal(), X, self.components_, self.sparse_output, self.n_jobs)

    def inverse_transform(self, X: ArrayLike | csr_array) -> np.ndarray:
        """The rows that the codes `X`, dense or sparse, stand for."""
        check_is_fitted(self)
        codes = check_array(X, accept_sparse=True, dtype=[np.float64, np.float32])
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"Codes of shape {codes.shape} do not fit atoms of shape {self.components_.shape}"
            )
        return codes @ self.components_.astype(codes.dtype, copy=False)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the mean objective, so higher is better. Compare only under the same options."""
        X, goal, atoms = self._rows(X), self._fitted_goal(), readable(self.components_)

        def step(rows: slice) -> float:
            require_finite(X[rows], "X", rows.start, allow_nan=True)
            return row_objectives(
                goal, X[rows].astype(np.float64, "C"), coder(X[rows]), atoms
            ).sum()

        with Workers(self.n_jobs) as workers:
            coder = solver_for(goal)(atoms, goal, len(X), workers)
            return -float(workers.add(step, len(X), coder.block_rows(len(X)))) / len(X)

    def _learner(self, X: Any, workers: Workers, fresh: bool) -> tuple[Learner, Any, Any]:
        """Check everything and set up learning, leaving the model as it was."""
        self._check_parameters()
        X = (
            check_array(unmasked(X), ensure_all_finite=False, estimator=self)
            if fresh
            else self._rows(X)
        )
        peak = _peak(X, workers)
        if fresh and not peak and np.isnan(X).all():
            raise ValueError("X holds nothing but gaps, so there is nothing to learn")
        random = check_random_state(self.random_state)
        if fresh:
            goal, spread = self._goal(), spread_of(X)
            if goal.alpha is None and not goal.is_greedy:
                goal = replace(goal, alpha=default_alpha(spread, X.shape[1], goal.penalty))
            atoms, dtype = self._first_atoms(X, random), result_dtype(X)
            memory = Memory.blank(atoms.shape, spread or goal.alpha or 1.0)
        else:
            goal, memory = self._fitted_goal(), self._memory
            atoms, dtype = self.components_, self.components_.dtype
        if peak > _WIDEST_RANGE * memory.scale:
            raise ValueError(
                f"X holds a value of size {peak:.3g}, but usual ones are near {memory.scale:.3g}; "
                "remove such rows, as nothing can be learned beside them"
            )
        learner = Learner(atoms, memory, X, goal, self.positive_atoms, random, workers)
        return learner, goal.alpha, dtype

    def _keep(self, X: Any, learner: Learner, alpha: Any, dtype: Any, fresh: bool) -> None:
        if fresh:
            validate_data(self, X, skip_check_array=True)
            for stale in "recipe_", "learning_curve_":
                if hasattr(self, stale):
                    delattr(self, stale)
        atoms, self._memory = learner.result()
        self.components_ = unit_rows(atoms).astype(dtype)
        self.alpha_, self.n_iter_ = alpha, self._memory.steps

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, MOST_ATOMS, kind=Integral)
        if self._goal().alpha == 0:
            raise ValueError("alpha must be above 0: with no penalty, no atoms are sparser")
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)

    def _first_atoms(self, X: np.ndarray, random: np.random.RandomState) -> np.ndarray:
        if self.dict_init is None:
            n_atoms = self.n_components or X.shape[1]
            require_number(n_atoms, "n_components", 1, MOST_ATOMS, kind=Integral)
            return first_atoms(X, n_atoms, self.positive_atoms, random)
        atoms = as_matrix(self.dict_init, "dict_init")
        shape = (self.n_components or max(len(atoms), 1), X.shape[1])
        if atoms.shape != shape:
            raise ValueError(f"dict_init has shape {atoms.shape}, but {shape} is needed")
        require_finite(atoms, "dict_init")
        if not atoms.any(axis=1).all():
            raise ValueError(f"dict_init[{np.argmin(atoms.any(axis=1))}] is all zeros")
        if self.positive_atoms and atoms.min() < 0:
            raise ValueError("dict_init has negative entries; drop it or positive_atoms")
        return unit_rows(atoms)

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, unmasked(X), reset=False, ensure_all_finite=False)

    def _goal(self) -> Goal:
        return Goal.checked(self.alpha, self.n_nonzero, self.max_error, self.penalty, self.positive)

    def _fitted_goal(self) -> Goal:
        goal = self._goal()
        if goal.alpha is not None or goal.is_greedy:
            return goal
        require_number(self.alpha_, "With no n_nonzero or max_error, alpha", 0)
        return replace(goal, alpha=self.alpha_)

    def _check_loaded(self) -> None:
        atoms = as_matrix(self.components_, "components_")
        require_finite(atoms, "components_")
        self._fitted_goal()
        if atoms.shape != (len(self._memory.uses), self.n_features_in_):
            raise ValueError(f"components_ has the wrong shape, {atoms.shape}")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _peak(X: np.ndarray, workers: Workers) -> float:
    """The largest magnitude in `X`, which may have gaps but no infinity."""

    def step(rows: slice) -> float:
        peak = peak_of(X[rows])
        if not np.isfinite(peak):
            require_finite(X[rows], "X", rows.start, allow_nan=True)
        return peak

    return max(workers.map(step, len(X), max(1, 2**18 // X.shape[1])))
