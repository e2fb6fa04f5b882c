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
from pauca._core.devices import Device, on_host, workable
from pauca._core.order import Shuffled
from pauca._core.progress import progress
from pauca._core.workers import Workers
from pauca.penalties import Penalty
from pauca.saving.checkpoint import Checkpoint
from pauca.saving.model import Learned
from pauca.sparse.coding import codes_for, total_objective
from pauca.sparse.learning import start
from pauca.sparse.learning.feeds import sample_of
from pauca.sparse.learning.fitting import Fit, Progress
from pauca.sparse.learning.learner import Learner, Rules
from pauca.sparse.learning.schedule import Schedule
from pauca.sparse.learning.sums import Memory
from pauca.sparse.solvers.goal import Goal
from pauca.streams.applying import mean_score, streamable
from pauca.streams.runners import running
from pauca.streams.source import BLOCK_CELLS, SMALL_CELLS, Source, is_streamed
from pauca.transformer import Transformer

MOST_ATOMS = 2**20


class SparseCoding(Transformer):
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
        The one that they were learned with.
    n_iter_ : int
        The number of updates so far.
    converged_ : bool
        Whether `tol` was met. False after `partial_fit`.
    learning_curve_ : array of shape (checks, 2)
        Rows seen during `fit`, and the mean objective of a fixed sample of them at that point.
    """

    _TAKES_GAPS = _KEEPS_FLOAT32 = True
    alpha_: Any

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
        X: Any,
        y: object = None,
        *,
        scheduler: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Learn a dictionary afresh, until it stops improving.

        `X` and `scheduler` may be anything that `pauca.stream` takes, and `X` may be a PyTorch or
        CuPy array. The fit keeps its state in the file `checkpoint`, and resumes from it.
        """
        self._check_parameters()
        kept = Checkpoint(checkpoint, self)
        random = np.random.RandomState(kept.seed)
        source = Source.of(X) if scheduler is not None or is_streamed(X) else None
        with (
            Workers(self.n_jobs) as workers,
            running(scheduler, source, self.n_jobs) as runner,
            progress("Learning", self.verbose) as advance,
        ):
            if source:
                X, rows = source.head, sample_of(source, self.n_components or 0, random, runner)
            else:
                rows = self._rows(X, fresh=True)
            memory, rules, alpha = self._started(rows, workers, random)
            schedule, n_rows = Schedule(rules.goal, *memory.atoms.shape), (source or rows).shape[0]
            if self.dict_init is None:
                schedule = schedule.with_warm_up(self.max_iter, n_rows)
            rest = source if n_rows > rows.shape[0] else None
            fit = Fit(rows, rest, rules, schedule, kept.seed, workers, runner)
            saved = kept.resumed(rows, n_rows)
            state = Progress.from_saved(saved) if saved else Progress(memory)
            state = fit.finished(state, self.max_iter, self.tol, kept, advance)
            self._keep_first(X, rows, alpha, fit.best_atoms(state))
        self._memory, self.n_iter_ = state.memory, state.memory.steps
        self.converged_ = state.gain(schedule) <= self.tol
        unit = memory.scale if self.max_error is None else 1
        self.learning_curve_ = np.array([(seen, each * unit * unit) for seen, each in state.checks])
        if not self._warn_if_silent() and not self.converged_:
            message = f"The dictionary was still improving after max_iter={self.max_iter} updates."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Learn from each of these rows once, carrying on from earlier calls or from `fit`.

        With no `alpha`, the first rows that are not all zero choose it.
        """
        if is_streamed(X):
            source = Source.of(X)
            for part in source.parts(block_rows := source.rows_in(SMALL_CELLS)):
                for block in part.shard.blocks(block_rows):
                    self.partial_fit(block)
            return self
        self._check_parameters()
        fresh = not hasattr(self, "_memory") or self.alpha_ == 0
        rows, random = self._rows(X, fresh), check_random_state(self.random_state)
        with Workers(self.n_jobs) as workers:
            memory, rules, alpha = self._started(rows, workers, random if fresh else None)
            schedule = Schedule(rules.goal, *memory.atoms.shape)
            if schedule.ramps and self.dict_init is None:
                schedule = schedule.with_warm_up()
            learner, n_rows = Learner(memory, rules, workers), rows.shape[0]
            learner.learn(
                rows, Shuffled(n_rows, random), 0, schedule.one_pass(memory.rows_seen, n_rows)
            )
        self._memory, self.n_iter_, self.converged_ = learner.memory(), learner.steps, False
        atoms = self._memory.averaged()
        if fresh:
            self._keep_first(X, rows, alpha, atoms)
        else:
            self.alpha_, self.components_ = alpha, _like(self.components_, start.unit_rows(atoms))
        if learner.rows_seen >= 10 * len(atoms):  # a stream may well start with faint rows
            self._warn_if_silent()
        return self

    @streamable
    def transform(self, X: Any) -> Any:
        """The codes of the rows, as `pauca.encode` finds them."""
        rows, goal = self._rows(X), self._fitted_goal()
        places = self._device(rows), Device.of(X)
        return codes_for(goal, rows, self.components_, self.sparse_output, self.n_jobs, *places)

    @streamable
    def inverse_transform(self, X: ArrayLike | csr_array) -> Any:
        """The rows that the codes `X`, dense or sparse, stand for."""
        check_is_fitted(self)
        atoms, home = self.components_, Device.of(X)
        floats = [np.float64, np.float32]
        codes: Any = home.put(workable(X, "X")) if home else X
        if not (home or (isinstance(X, csr_array) and X.dtype in floats)):
            codes = check_array(X, accept_sparse=True, dtype=floats)
        if codes.ndim != 2 or codes.shape[1] != atoms.shape[0]:
            shapes = tuple(codes.shape), tuple(atoms.shape)
            raise ValueError("Codes of shape {} do not fit atoms of shape {}".format(*shapes))
        return codes @ _like(codes, atoms)

    def score(self, X: Any, y: object = None) -> float:
        """Minus the mean objective, so higher is better. Compare only under the same options."""
        if is_streamed(X):
            return mean_score(self, X)
        rows, goal = self._rows(X), self._fitted_goal()
        total = total_objective(goal, rows, self.components_, self.n_jobs, self._device(rows))
        return -total / rows.shape[0]

    def _started(
        self, X: Any, workers: Workers, random: np.random.RandomState | None
    ) -> tuple[Memory, Rules, Any]:
        """Check the rows and set up learning, afresh if there is `random`. Also returns alpha."""
        peak = start.checked_peak(X, workers)
        if random is None:
            goal, memory = self._fitted_goal(), self._memory
        else:
            if not peak and np.isnan(on_host(X)).all():
                raise ValueError("X holds nothing but gaps, so there is nothing to learn")
            goal, spread = self._goal(), start.spread_of(X)
            if goal.alpha is None and not goal.is_greedy:
                goal = replace(goal, alpha=start.default_alpha(spread, X.shape[1], goal.penalty))
            memory = Memory.blank(self._first_atoms(X, random), spread or goal.alpha or 1.0)
        start.require_range(peak, memory.scale)
        scaled = goal.in_units_of(memory.scale)
        silent = scaled.alpha or scaled.max_error or 0  # about the length that gets no code
        longest = min(max(start.wild_length(X, memory.scale), 10 * silent), 1e18)
        return memory, Rules(scaled, longest, self.positive_atoms, self._device(X)), goal.alpha

    def _keep_first(self, X: Any, rows: Any, alpha: Any, atoms: np.ndarray) -> None:
        """The atoms go where `X` lives, in the dtype of the rows."""
        validate_data(self, X, skip_check_array=True)
        for stale in "recipe_", "learning_curve_":
            self.__dict__.pop(stale, None)
        atoms, home = (
            start.unit_rows(atoms).astype(result_dtype(on_host(rows[:1, :]))),
            Device.of(X),
        )
        self.alpha_, self.components_ = alpha, home.put(atoms) if home else atoms

    def _warn_if_silent(self) -> bool:
        if silent := bool(self.alpha_ or self.max_error) and not self._memory.energies.any():
            name = f"alpha={self.alpha_:g}" if self.alpha_ else f"max_error={self.max_error:g}"
            message = f"Nothing was learned: at {name} every code is zero. Use a smaller one."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return silent

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            require_number(self.n_components, "n_components", 1, MOST_ATOMS, kind=Integral)
        if self._goal().alpha == 0:
            raise ValueError("alpha must be above 0: with no penalty, no atoms are sparser")
        require_number(self.tol, "tol", 0)
        require_number(self.max_iter, "max_iter", 1, kind=Integral)

    def _first_atoms(self, X: Any, random: np.random.RandomState) -> np.ndarray:
        if self.dict_init is not None:
            return start.given_atoms(
                self.dict_init, self.n_components, X.shape[1], self.positive_atoms
            )
        n_atoms = self.n_components or X.shape[1]
        require_number(n_atoms, "n_components", 1, MOST_ATOMS, kind=Integral)
        return start.first_atoms(X, n_atoms, self.positive_atoms, random)

    def _rows(self, X: Any, fresh: bool = False) -> Any:
        rows = unmasked(workable(X, "X"))
        if not fresh:
            check_is_fitted(self)
            skip = Device.of(rows) is not None or is_plain(rows)
            return validate_data(
                self, rows, reset=False, skip_check_array=skip, ensure_all_finite=False
            )
        return (
            rows if Device.of(rows) else check_array(rows, ensure_all_finite=False, estimator=self)
        )

    def _device(self, rows: Any) -> Device | None:
        """Where the work is done, unless by the kernels."""
        return Device.named(self.device) or Device.of(rows)

    def _for_streams(self) -> tuple[Callable[[Any], Any], int]:
        """What `pauca.stream` applies, and to how many cells: enough to repay a Gram matrix."""
        check_is_fitted(self)
        model = copy.copy(self).set_params(sparse_output=True)
        model._sklearn_output_config, model.components_ = (
            {"transform": "default"},
            on_host(self.components_),
        )
        del model._memory
        return model.transform, int(np.clip(8 * model.components_.size, BLOCK_CELLS, SMALL_CELLS))

    def _goal(self) -> Goal:
        return Goal.checked(self.alpha, self.n_nonzero, self.max_error, self.penalty, self.positive)

    def _fitted_goal(self) -> Goal:
        goal = self._goal()
        if goal.alpha is not None or goal.is_greedy:
            return goal
        require_number(self.alpha_, "With no n_nonzero or max_error, alpha", 0)
        return replace(goal, alpha=self.alpha_)

    def _learned(self) -> Learned:
        return self._memory.saved()

    def _restore(self, learned: Learned) -> None:
        self._memory = Memory.from_saved(learned)

    def _check_loaded(self) -> None:
        atoms = as_matrix(on_host(self.components_), "components_")
        require_finite(atoms, "components_")
        self._fitted_goal()
        if atoms.shape != self._memory.checked_shape() or atoms.shape[1] != self.n_features_in_:
            raise ValueError(f"components_ has the wrong shape, {atoms.shape}")


def _like(example: Any, values: Any) -> Any:
    """In the library, place and dtype of the example."""
    home = Device.of(example)
    return (
        home.put(values, example.dtype)
        if home
        else on_host(values).astype(example.dtype, copy=False)
    )
