"""Run a learner in rounds until it stops improving. A fit can be resumed after any round."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pauca._core.order import ShuffledOrder
from pauca._core.workers import Workers
from pauca.saving.checkpoint import Checkpoint
from pauca.saving.model import Learned
from pauca.sparse.arrays import Array
from pauca.sparse.learning.learner import Learner, LearnerConfig
from pauca.sparse.learning.schedule import Batch, Schedule
from pauca.sparse.learning.state import LearnerState
from pauca.sparse.learning.streaming import draw_portions, learn_from_portions, learn_in_parallel
from pauca.streams.runners import Runner
from pauca.streams.source import Source

_WARM_UP_ROUND_STEPS = 12  # then redundant atoms are replaced; new ones need some steps to adapt
_MONITORED_ROWS = 4096  # more give a steadier objective, but are all coded at each check
_SAMPLE_PER_MONITORED_ROW = 4  # at least, so that most of a source's sample is left to learn from
_CHECK_GROWTH = math.sqrt(2)  # of the rows seen from one check to the next: two for each doubling
_SMALL_ERROR = 0.1  # of the variance; a pursuit can cut less for hours after it ceases to matter
_TINY = 1e-300  # keeps a relative fall finite for an objective of zero

# A task's share of a round is measured in rows x atoms x features.
_LEAST_WORK = 2**29  # about 0.05 seconds, below which it does not repay sending
_MOST_WORK = 2**39  # about a minute, which bounds what a failure loses
_MAX_TASKS = 1024  # in a round, as their results are merged one by one


@dataclass
class DictionaryFitState:
    """How far a fit has got, as a checkpoint keeps it."""

    learner: LearnerState
    checks: list[tuple[int, float]] = field(default_factory=list)
    """Each has the rows seen, and the monitored rows' mean objective over the scale squared."""

    def saved(self) -> Learned:
        """Return it as a checkpoint holds it."""
        return {"learner": self.learner.saved(), "checks": self.checks}

    @classmethod
    def from_saved(cls, saved: Learned) -> "DictionaryFitState":
        """Return the state that `saved` describes."""
        return cls(LearnerState.from_saved(saved["learner"]), saved["checks"])

    def improvement(self, schedule: Schedule) -> float:
        """Return the objective's relative fall while the rows seen doubled, or inf if unknown.

        It is the larger of the last two such falls, as one may be small by accident.
        """
        objectives = [objective for seen, objective in self.checks if seen > schedule.warm_up_rows]
        if len(objectives) < 4:
            return np.inf
        doublings = zip(objectives[-4:-2], objectives[-2:], strict=True)
        least = _SMALL_ERROR * schedule.n_features / 2 if schedule.goal.n_nonzero else _TINY
        return max((before - after) / max(before, least) for before, after in doublings)


@dataclass
class DictionaryFit:
    """One call of `fit`. The (rows, features) `X` is all the data, or a sample of `source`."""

    X: Array
    source: Source | None
    config: LearnerConfig
    schedule: Schedule
    seed: int
    workers: Workers
    runner: Runner

    def __post_init__(self) -> None:
        n_rows = self.X.shape[0]
        self._order = ShuffledOrder(n_rows, np.random.RandomState(self.seed))
        if self.source:  # learning leaves the sample before it reaches its last rows
            self._n_monitored = min(_MONITORED_ROWS, n_rows // _SAMPLE_PER_MONITORED_ROW)
            self._monitored = self._order.starting_at(n_rows - self._n_monitored)
        else:  # rows next to each other in the cycle would all look good just after they were used
            self._n_monitored = min(_MONITORED_ROWS, n_rows)
            self._monitored = self._order.stratified(self._n_monitored)

    def run(
        self,
        state: DictionaryFitState,
        max_steps: int,
        tol: float,
        checkpoint: Checkpoint,
        show_progress: Callable[[float], None],
    ) -> DictionaryFitState:
        """Learn until the improvement is at most `tol` or the steps run out. Return the state."""
        learner = Learner(state.learner, self.config, self.workers)
        warm_up_rows = self.schedule.warm_up_rows
        checks = state.checks
        while learner.steps < max_steps and state.improvement(self.schedule) > tol:
            # The improvement falls as one over time.
            show_progress(max(tol / state.improvement(self.schedule), learner.steps / max_steps))

            next_check = _CHECK_GROWTH * checks[-1][0] if checks else 0
            is_warming_up = learner.rows_seen < warm_up_rows
            learner = self._run_round(learner, next_check, max_steps)
            if is_warming_up:
                learner.replace_redundant_atoms(self.X, self._order)

            can_check = self.config.goal.is_lasso or learner.rows_seen > warm_up_rows
            if (can_check and learner.rows_seen >= next_check) or learner.steps >= max_steps:
                checks = [*checks, (learner.rows_seen, self._mean_objective(learner))]
            state = DictionaryFitState(learner.state(), checks)
            checkpoint.save(state.saved())
        checkpoint.save(state.saved(), final=True)
        return state

    def best_atoms(self, state: DictionaryFitState) -> np.ndarray:
        """Return the (atoms, features) averages, or the last atoms if those do better.

        They may when they are still moving.
        """
        averaged = replace(state.learner, atoms=state.learner.unit_averages(), sums=None)
        objective = self._mean_objective(Learner(averaged, self.config, self.workers))
        if state.checks and objective < state.checks[-1][1]:
            return averaged.atoms
        return state.learner.atoms

    def _mean_objective(self, learner: Learner) -> float:
        """Return the mean objective of the monitored rows."""
        _, objectives = learner.objectives(self.X, self._monitored, self._n_monitored)
        return float(objectives.mean())

    def _run_round(self, learner: Learner, next_check: float, max_steps: int) -> Learner:
        """Take the steps of one round, and return the learner that holds their result."""
        seen = learner.rows_seen
        n_tasks, batches = self._plan_round(seen, next_check, max_steps - learner.steps)
        stop = seen + sum(batch.size for batch in batches)
        random = np.random.RandomState([self.seed, learner.steps])

        if self.source and n_tasks > 1:
            shares = [batch._replace(size=batch.size // n_tasks) for batch in batches]
            tasks = [list(draw_portions(self.source, shares, random)) for _ in range(n_tasks)]
            merged = learn_in_parallel(learner.state(), self.config, tasks, self.runner)
            learner = Learner(merged, self.config, self.workers)
            learner.replace_dead_atoms(self.X, self._order)
        elif self.source and stop > self.X.shape[0] - self._n_monitored:
            portions = draw_portions(self.source, batches, random)
            scale = learner.state().scale
            learn_from_portions(learner, portions, scale, self.workers, replace_dead=True)
        else:
            learner.learn(self.X, self._order, seen, batches)
        return learner

    def _plan_round(self, seen: int, next_check: float, steps_left: int) -> tuple[int, list[Batch]]:
        """Return the next round's number of tasks and its batches, whatever the cluster's size."""
        schedule = self.schedule
        is_warming_up = seen < schedule.warm_up_rows
        work_per_row = schedule.n_atoms * schedule.n_features

        n_tasks = self._count_tasks(seen, next_check)
        if n_tasks > 1:
            next_check = max(next_check, seen + n_tasks * _LEAST_WORK / work_per_row)
        wanted_stop = schedule.warm_up_rows if is_warming_up else next_check
        stop = min(wanted_stop, seen + n_tasks * _MOST_WORK / work_per_row)
        max_steps = min(steps_left, _WARM_UP_ROUND_STEPS) if is_warming_up else steps_left

        batches: list[Batch] = []
        for batch in self._batches(seen, n_tasks):
            batches.append(batch)
            seen += batch.size
            if seen >= stop or len(batches) == max_steps:
                break
        return n_tasks, batches

    def _count_tasks(self, seen: int, next_check: float) -> int:
        """Return the power of 2 tasks into which the next round splits: 1 without a cluster."""
        if not (self.source and self.runner.is_cluster):
            return 1
        schedule = self.schedule
        is_warming_up = seen < schedule.warm_up_rows
        round_rows = next_check - seen
        if is_warming_up:
            round_rows = _WARM_UP_ROUND_STEPS * next(self._batches(seen, 1)).size
        worthwhile = round_rows * (schedule.n_atoms * schedule.n_features) / _LEAST_WORK
        if is_warming_up and worthwhile < 2:
            return 1

        # A task's window must be as wide as the first one, or its atoms would be too noisy.
        most = min(schedule.window(seen) / schedule.window(0), worthwhile, _MAX_TASKS)
        return 2 ** int(math.log2(max(most, 2)))

    def _batches(self, seen: int, n_tasks: int) -> Iterator[Batch]:
        """Return the endless batches that follow `seen` rows."""
        if self.source:
            return self.schedule.batches(seen, len(self.source), n_tasks)
        return self.schedule.array_batches(seen, self.X.shape[0])
