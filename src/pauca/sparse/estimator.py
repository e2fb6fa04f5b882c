"""`SparseCoding`: dictionary learning as a scikit-learn transformer."""

import copy
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pauca._core.checks import (
    as_matrix,
    is_plain,
    require_finite,
    require_number,
    result_dtype,
    unmasked,
)
from pauca._core.devices import Device, as_float_matrix, on_host
from pauca._core.order import ShuffledOrder
from pauca._core.progress import progress
from pauca._core.workers import Workers
from pauca.penalties import Penalty
from pauca.saving.checkpoint import Checkpoint
from pauca.saving.model import Learned
from pauca.sparse.arrays import Array, Rows
from pauca.sparse.coding import codes_for, total_objective
from pauca.sparse.learning import initialisation
from pauca.sparse.learning.fitting import DictionaryFit, DictionaryFitState
from pauca.sparse.learning.learner import Learner, LearnerConfig
from pauca.sparse.learning.schedule import Schedule
from pauca.sparse.learning.state import LearnerState
from pauca.sparse.learning.streaming import draw_sample
from pauca.sparse.solvers.goal import Goal
from pauca.streams.applying import mean_score, streamable
from pauca.streams.runners import open_runner
from pauca.streams.source import BLOCK_CELLS, SMALL_CELLS, Source, is_streamed
from pauca.transformer import Transformer

_MAX_ATOMS = 2**20  # more is taken for a mistake, before it fills the memory
_ROWS_PER_ATOM_TO_WARN = 10  # a stream may well start with faint rows that get no code
_STREAMED_ROWS_PER_ATOM = 8  # in a block, to repay the Gram matrix that each block makes


class SparseCoding(Transformer):
    """Learn a dictionary of unit atoms, such that each row is nearly a sum of few of them.

    It minimises the mean of `|x - a @ D|^2 / 2 + alpha * sum(penalty(a))` over the codes `a` and
    the dictionary `D`, by online dictionary learning. Under `n_nonzero` it minimises the error, as
    K-SVD does, and under `max_error` the number of atoms. Rows are not centred, and NaN is missing.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms, which may exceed the number of features. By default there are as
        many as `dict_init` has, or else as there are features.
    alpha : float, optional
        The weight of the penalty; a larger one gives sparser codes. Give at most one of `alpha`,
        `n_nonzero` and `max_error`. With none, `alpha` is chosen from the data's scale.
    n_nonzero : int, optional
        Code each row with up to this many atoms, by greedy pursuit.
    max_error : float, optional
        Code each row by greedy pursuit, until the norm of `x - a @ D` is at most this.
    penalty : "l1" or an object of `pauca.penalties`
        The penalty that `alpha` weighs.
    positive : bool
        Allow only codes that are not negative.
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
        The seed for the first atoms and for the order of the rows.
    n_jobs : int, optional
        The number of threads; every core by default. It does not change the result.
    device : str, optional
        A PyTorch device such as "cuda", to which rows go a block at a time. By default the work is
        done where `X` is.
    verbose : bool
        Show a progress bar in `fit`.

    Attributes
    ----------
    components_ : array of shape (n_components, features)
        The atoms, each of length 1.
    alpha_ : float or None
        The alpha that they were learned with, which is None under `n_nonzero` or `max_error`.
    n_iter_ : int
        The number of updates so far.
    converged_ : bool
        Whether `tol` was met. It is False after `partial_fit`.
    learning_curve_ : array of shape (checks, 2)
        Rows seen during `fit`, and the mean objective of a fixed sample of them at that point.

    See Also
    --------
    encode : Finds the codes on a given dictionary.
    BayesianSparseCoding : Learns the noise level and the number of atoms too.

    References
    ----------
    Mairal, Bach, Ponce and Sapiro (2010), "Online learning for matrix factorization and sparse
    coding".

    Aharon, Elad and Bruckstein (2006), "K-SVD: an algorithm for designing overcomplete dictionaries
    for sparse representation".

    Examples
    --------
    >>> # Each row is a multiple of one of three atoms in the plane, which the fit finds.
    >>> random = np.random.RandomState(0)
    >>> atoms = np.array([[1.0, 0.0], [0.6, 0.8], [-0.8, 0.6]])
    >>> X = random.normal(size=(300, 1)) * atoms[random.randint(3, size=300)]
    >>> model = SparseCoding(3, n_nonzero=1, random_state=0).fit(X)
    >>> sorted(abs(model.components_).round(2).tolist())
    [[0.6, 0.8], [0.8, 0.6], [1.0, 0.0]]
    >>> model.transform(X).shape
    (300, 3)
    """

    _TAKES_GAPS = True
    _KEEPS_FLOAT32 = True
    alpha_: Any  # a float, or None under a greedy goal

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
        device: str | None = None,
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
        self.device = device
        self.verbose = verbose

    def fit(
        self,
        X: Rows,
        y: object = None,
        *,
        scheduler: object = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Learn a dictionary afresh, until it stops improving.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows. They may be a PyTorch or CuPy array, or anything that `pauca.stream` takes.
        y : ignored
        scheduler : str, or a Dask client or cluster, optional
            The Dask scheduler whose workers share the learning, as for `pauca.stream`.
        checkpoint : path, optional
            A file in which the fit keeps its state, and from which it resumes.

        Returns
        -------
        self : SparseCoding
        """
        self._check_parameters()
        keeper = Checkpoint(checkpoint, self)
        random = np.random.RandomState(keeper.seed)
        source = Source.of(X) if scheduler is not None or is_streamed(X) else None
        with (
            Workers(self.n_jobs) as workers,
            open_runner(scheduler, source, self.n_jobs) as runner,
            progress("Learning", self.verbose) as show_progress,
        ):
            if source:
                X = source.head
                rows = draw_sample(source, self.n_components or 0, random, runner)
            else:
                rows = self._checked_rows(X, fresh=True)
            n_rows = (source or rows).shape[0]
            larger_source = source if n_rows > rows.shape[0] else None

            initial, config, alpha = self._prepare_learning(rows, workers, random)
            schedule = Schedule(config.goal, *initial.atoms.shape)
            if self.dict_init is None:
                schedule = schedule.with_warm_up(self.max_iter, n_rows)
            fit = DictionaryFit(rows, larger_source, config, schedule, keeper.seed, workers, runner)

            saved = keeper.load(rows, n_rows)
            state = DictionaryFitState.from_saved(saved) if saved else DictionaryFitState(initial)
            state = fit.run(state, self.max_iter, self.tol, keeper, show_progress)
            self._set_new_dictionary(X, rows, alpha, fit.best_atoms(state))

        self._learner_state = state.learner
        self.n_iter_ = state.learner.steps
        self.converged_ = state.improvement(schedule) <= self.tol
        unit = initial.scale if self.max_error is None else 1  # a number of atoms has no units
        self.learning_curve_ = np.array([(seen, each * unit * unit) for seen, each in state.checks])

        if self._every_code_is_zero():
            self._warn_of_zero_codes()
        elif not self.converged_:
            message = f"The dictionary was still improving after max_iter={self.max_iter} updates."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Rows, y: object = None) -> Self:
        """Learn from each of these rows once, carrying on from earlier calls or from `fit`.

        With no `alpha`, the first rows that are not all zero choose it.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, in any form that `fit` takes.
        y : ignored

        Returns
        -------
        self : SparseCoding
        """
        if is_streamed(X):
            source = Source.of(X)
            block_rows = source.rows_in(SMALL_CELLS)
            for part in source.parts(block_rows):
                for block in part.shard.blocks(block_rows):
                    self.partial_fit(block)
            return self

        self._check_parameters()
        fresh = not hasattr(self, "_learner_state") or self.alpha_ == 0
        rows = self._checked_rows(X, fresh)
        n_rows = rows.shape[0]
        random = check_random_state(self.random_state)
        with Workers(self.n_jobs) as workers:
            state, config, alpha = self._prepare_learning(rows, workers, random if fresh else None)
            schedule = Schedule(config.goal, *state.atoms.shape)
            if schedule.is_long_pursuit and self.dict_init is None:
                schedule = schedule.with_warm_up()
            learner = Learner(state, config, workers)
            batches = schedule.one_pass(state.rows_seen, n_rows)
            learner.learn(rows, ShuffledOrder(n_rows, random), 0, batches)

        self._learner_state = learner.state()
        self.n_iter_ = learner.steps
        self.converged_ = False
        atoms = self._learner_state.unit_averages()
        if fresh:
            self._set_new_dictionary(X, rows, alpha, atoms)
        else:
            self.alpha_ = alpha
            self.components_ = _converted_like(self.components_, initialisation.unit_rows(atoms))

        if learner.rows_seen >= _ROWS_PER_ATOM_TO_WARN * len(atoms) and self._every_code_is_zero():
            self._warn_of_zero_codes()
        return self

    @streamable
    def transform(self, X: Rows) -> Rows:
        """Return the codes of the rows, as `pauca.encode` finds them.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, in any form that `fit` takes.

        Returns
        -------
        codes : array of shape (rows, n_components)
            They are a `scipy.sparse.csr_array` under `sparse_output`.
        """
        rows = self._checked_rows(X)
        return codes_for(
            self._fitted_goal(),
            rows,
            self.components_,
            self.sparse_output,
            self.n_jobs,
            device=self._working_device(rows),
            output_device=Device.of(X),
        )

    @streamable
    def inverse_transform(self, X: Rows) -> Rows:
        """Return the rows that codes stand for.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_components)
            The codes, or anything that `pauca.stream` takes.

        Returns
        -------
        rows : array of shape (rows, features)
        """
        check_is_fitted(self)
        floats = [np.float64, np.float32]
        if device := Device.of(X):
            codes = device.put(as_float_matrix(X, "X"))
        elif isinstance(X, csr_array) and X.dtype in floats:
            codes = X
        else:
            codes = check_array(X, accept_sparse=True, dtype=floats)

        atoms = self.components_
        if codes.ndim != 2 or codes.shape[1] != atoms.shape[0]:
            shapes = tuple(codes.shape), tuple(atoms.shape)
            raise ValueError("Codes of shape {} do not fit atoms of shape {}".format(*shapes))
        return codes @ _converted_like(codes, atoms)

    def score(self, X: Rows, y: object = None) -> float:
        """Return minus the mean objective, so higher is better.

        Parameters
        ----------
        X : array of shape (rows, features)
            The rows, in any form that `fit` takes.
        y : ignored

        Returns
        -------
        score : float
            It can be compared only between models that have the same options for their codes.
        """
        if is_streamed(X):
            return mean_score(self, X)
        rows = self._checked_rows(X)
        goal = self._fitted_goal()
        device = self._working_device(rows)
        return -total_objective(goal, rows, self.components_, self.n_jobs, device) / rows.shape[0]

    def _prepare_learning(
        self, X: Array, workers: Workers, random: np.random.RandomState | None
    ) -> tuple[LearnerState, LearnerConfig, float | None]:
        """Check the rows, and return the state and settings to learn from them, with their alpha.

        With `random` the state is a new one, and otherwise it is the model's own.
        """
        peak = initialisation.checked_largest_magnitude(X, workers)
        if random is None:
            goal = self._fitted_goal()
            state = self._learner_state
        else:
            if not peak and np.isnan(on_host(X)).all():
                raise ValueError("X holds nothing but gaps, so there is nothing to learn")
            goal = self._goal()
            scale = initialisation.robust_scale(X)
            if goal.alpha is None and not goal.is_greedy:
                goal = replace(
                    goal, alpha=initialisation.default_alpha(scale, X.shape[1], goal.penalty)
                )
            state = LearnerState.initial(self._first_atoms(X, random), scale or goal.alpha or 1.0)
        initialisation.require_range(peak, state.scale)

        scaled_goal = goal.in_units_of(state.scale)
        config = LearnerConfig(
            goal=scaled_goal,
            max_row_norm=initialisation.max_row_norm(X, state.scale, scaled_goal),
            positive_atoms=self.positive_atoms,
            device=self._working_device(X),
        )
        return state, config, goal.alpha

    def _set_new_dictionary(
        self, X: Rows, rows: Array, alpha: float | None, atoms: np.ndarray
    ) -> None:
        """Forget any earlier fit, and keep the atoms on the device of `X` in the rows' dtype."""
        validate_data(self, X, skip_check_array=True)
        for stale in "recipe_", "learning_curve_":
            self.__dict__.pop(stale, None)

        atoms = initialisation.unit_rows(atoms).astype(result_dtype(on_host(rows[:1, :])))
        device = Device.of(X)
        self.alpha_ = alpha
        self.components_ = device.put(atoms) if device else atoms

    def _every_code_is_zero(self) -> bool:
        """Return whether `alpha` or `max_error` is so large that no recent row used an atom."""
        return bool(self.alpha_ or self.max_error) and not self._learner_state.energies.any()

    def _warn_of_zero_codes(self) -> None:
        """Warn the caller of a public method that nothing was learned."""
        option = f"alpha={self.alpha_:g}" if self.alpha_ else f"max_error={self.max_error:g}"
        message = f"Nothing was learned: at {option} every code is zero. Use a smaller one."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _check_parameters(self) -> None:
        """Raise a ValueError if a parameter does not allow learning."""
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, _MAX_ATOMS, kind=Integral)
        if self._goal().alpha == 0:
            raise ValueError("alpha must be above 0: with no penalty, no atoms are sparser")
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)

    def _first_atoms(self, X: Array, random: np.random.RandomState) -> np.ndarray:
        """Return the (atoms, features) unit atoms from which learning starts."""
        if self.dict_init is not None:
            return initialisation.given_atoms(
                self.dict_init, self.n_components, X.shape[1], self.positive_atoms
            )
        n_atoms = self.n_components or X.shape[1]
        require_number(n_atoms, "n_components", 1, _MAX_ATOMS, kind=Integral)
        return initialisation.sampled_atoms(X, n_atoms, self.positive_atoms, random)

    def _checked_rows(self, X: Rows, fresh: bool = False) -> Array:
        """Return `X` as a matrix, which must have the fitted columns unless the fit is `fresh`."""
        rows = unmasked(as_float_matrix(X, "X"))
        on_device = Device.of(rows) is not None
        if fresh:
            return rows if on_device else check_array(rows, ensure_all_finite=False, estimator=self)

        check_is_fitted(self)
        skip = on_device or is_plain(rows)
        return validate_data(
            self, rows, reset=False, skip_check_array=skip, ensure_all_finite=False
        )

    def _working_device(self, rows: Array) -> Device | None:
        """Return the device on which the work is done, or None if the kernels do it."""
        return Device.named(self.device) or Device.of(rows)

    def _for_streams(self) -> tuple[Callable[[Rows], csr_array], int]:
        """Return the function that `pauca.stream` applies, and the cells in each of its blocks."""
        check_is_fitted(self)
        model = copy.copy(self).set_params(sparse_output=True)
        model._sklearn_output_config = {"transform": "default"}
        model.components_ = on_host(self.components_)
        del model._learner_state  # it is large, and the copy may be sent to a cluster

        cells = np.clip(_STREAMED_ROWS_PER_ATOM * model.components_.size, BLOCK_CELLS, SMALL_CELLS)
        return model.transform, int(cells)

    def _goal(self) -> Goal:
        """Return the goal that the parameters state, which may leave alpha open."""
        return Goal.checked(self.alpha, self.n_nonzero, self.max_error, self.penalty, self.positive)

    def _fitted_goal(self) -> Goal:
        """Return the goal, with `alpha_` if the parameters leave alpha open."""
        goal = self._goal()
        if goal.alpha is not None or goal.is_greedy:
            return goal
        require_number(self.alpha_, "With no n_nonzero or max_error, alpha", 0)
        return replace(goal, alpha=self.alpha_)

    def _learned(self) -> Learned:
        return self._learner_state.saved()

    def _restore(self, learned: Learned) -> None:
        self._learner_state = LearnerState.from_saved(learned)

    def _check_loaded(self) -> None:
        atoms = as_matrix(on_host(self.components_), "components_")
        require_finite(atoms, "components_")
        self._fitted_goal()
        learned_shape = self._learner_state.checked_shape()
        if atoms.shape != learned_shape or atoms.shape[1] != self.n_features_in_:
            raise ValueError(f"components_ has the wrong shape, {atoms.shape}")


def _converted_like(example: Array, values: Array) -> Array:
    """Return the values in the library, device and dtype of the example."""
    if device := Device.of(example):
        return device.put(values, example.dtype)
    return on_host(values).astype(example.dtype, copy=False)
