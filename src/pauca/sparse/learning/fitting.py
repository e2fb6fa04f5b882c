"""Run a learner in rounds until it stops improving. A fit can be resumed after any round."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pauca._core.order import Shuffled
from pauca._core.workers import Workers
from pauca.saving.checkpoint import Checkpoint
from pauca.saving.model import Learned
from pauca.sparse.learning.feeds import learn_from, learned_apart, portions
from pauca.sparse.learning.learner import Learner, Rules
from pauca.sparse.learning.schedule import Batch, Schedule
from pauca.sparse.learning.sums import Memory
from pauca.streams.runners import Runner
from pauca.streams.source import Source

_WARM_UP_ROUND = 12  # steps, after which atoms are recycled
_WATCHED_ROWS = 4096
_MOST_TASKS = 1024
_SMALL_ERROR = 0.1  # of the variance

# A task's share of a round, in rows x atoms x features: from 0.05 seconds to a minute.
_LEAST_WORK, _MOST_WORK = 2**29, 2**39


@dataclass
class Progress:
    memory: Memory
    checks: list[tuple[int, float]] = field(default_factory=list)
    """Rows seen, and the watched rows' mean objective in units of the scale squared."""

    def saved(self) -> Learned:
        """Return it as a checkpoint holds it."""
        return {"learner": self.memory.saved(), "checks": self.checks}

    @classmethod
    def from_saved(cls, saved: Learned) -> "Progress":
        """Undo `saved`."""
        return cls(Memory.from_saved(saved["learner"]), saved["checks"])

    def gain(self, schedule: Schedule) -> float:
        """The relative fall while the rows doubled. Of the last two, as one may be luck."""
        objectives = [objective for seen, objective in self.checks if seen > schedule.warm_rows]
        if len(objectives) < 4:
            return np.inf
        pairs = zip(objectives[-4:-2], objectives[-2:], strict=True)
        # A pursuit's error can go on shrinking for hours after it has ceased to matter.
        least = _SMALL_ERROR * schedule.n_features / 2 if schedule.goal.n_nonzero else 1e-300
        return max((before - after) / max(before, least) for before, after in pairs)


@dataclass
class Fit:
    """`X` has all the rows, unless there is a `source`, of which it is then a sample."""

    X: Any
    source: Source | None
    rules: Rules
    schedule: Schedule
    seed: int
    workers: Workers
    runner: Runner

    def __post_init__(self) -> None:
        n_rows = self.X.shape[0]
        self._order = Shuffled(n_rows, np.random.RandomState(self.seed))
        self._n_watched = min(_WATCHED_ROWS, n_rows // 4 if self.source else n_rows)
        if self.source:  # learning leaves the sample before it reaches them
            self._watched = self._order.following(n_rows - self._n_watched)
        else:  # rows next to each other in the cycle would all look good just after their turn
            self._watched = self._order.spread(self._n_watched)

    def finished(
        self,
        progress: Progress,
        max_steps: int,
        tol: float,
        kept: Checkpoint,
        advance: Callable[[float], None],
    ) -> Progress:
        """There is a check each time that the rows seen grow by the square root of 2."""
        learner, checks = Learner(progress.memory, self.rules, self.workers), progress.checks
        while learner.steps < max_steps and (gain := progress.gain(self.schedule)) > tol:
            advance(max(tol / gain, learner.steps / max_steps))  # the gain falls as one over time
            due = math.sqrt(2) * checks[-1][0] if checks else 0
            warm = learner.rows_seen < self.schedule.warm_rows
            learner = self._round(learner, due, max_steps)
            if warm:
                learner.recycle(self.X, self._order)
            shown = self.rules.goal.is_lasso or learner.rows_seen > self.schedule.warm_rows
            if (shown and learner.rows_seen >= due) or learner.steps >= max_steps:
                checks = [*checks, (learner.rows_seen, self._objective(learner))]
            progress = Progress(learner.memory(), checks)
            kept.keep(progress.saved())
        kept.keep(progress.saved(), final=True)
        return progress

    def best_atoms(self, progress: Progress) -> np.ndarray:
        """The average, unless the last atoms do better, as they may when they are still moving."""
        memory = progress.memory
        averaged = replace(memory, atoms=memory.averaged(), sums=None)
        objective = self._objective(Learner(averaged, self.rules, self.workers))
        return (
            averaged if progress.checks and objective < progress.checks[-1][1] else memory
        ).atoms

    def _objective(self, learner: Learner) -> float:
        return float(learner.objectives(self.X, self._watched, self._n_watched)[1].mean())

    def _round(self, learner: Learner, due: float, max_steps: int) -> Learner:
        seen, steps_left = learner.rows_seen, max_steps - learner.steps
        n_tasks, batches = self._plan(seen, due, steps_left)
        stop = seen + sum(batch.size for batch in batches)
        random = np.random.RandomState([self.seed, learner.steps])
        if self.source and n_tasks > 1:
            own = [batch._replace(size=batch.size // n_tasks) for batch in batches]
            jobs = [list(portions(self.source, own, random)) for _ in range(n_tasks)]
            memory = learned_apart(learner.memory(), self.rules, jobs, self.runner)
            learner = Learner(memory, self.rules, self.workers)
            learner.revive_dead(self.X, self._order)
        elif self.source and stop > self.X.shape[0] - self._n_watched:
            drawn = portions(self.source, batches, random)
            learn_from(learner, drawn, learner.memory().scale, self.workers, revive=True)
        else:
            learner.learn(self.X, self._order, seen, batches)
        return learner

    def _plan(self, seen: int, due: float, steps_left: int) -> tuple[int, list[Batch]]:
        """The next round's number of tasks, and its batches, whatever the cluster's size."""
        schedule, warm = self.schedule, seen < self.schedule.warm_rows
        per_row = schedule.n_atoms * schedule.n_features
        n_tasks = 1
        if self.source and self.runner.is_cluster:
            wanted = _WARM_UP_ROUND * next(self._batches(seen, 1)).size if warm else due - seen
            affordable = wanted * per_row / _LEAST_WORK
            # A task's window must be as wide as the first one, or its atoms would be too noisy.
            most = min(schedule.window(seen) / schedule.window(0), affordable, _MOST_TASKS)
            n_tasks = 1 if warm and affordable < 2 else 2 ** int(math.log2(max(most, 2)))
            due = max(due, seen + n_tasks * _LEAST_WORK / per_row) if n_tasks > 1 else due
        stop = min(schedule.warm_rows if warm else due, seen + n_tasks * _MOST_WORK / per_row)
        batches: list[Batch] = []
        for batch in self._batches(seen, n_tasks):
            batches.append(batch)
            seen += batch.size
            if seen >= stop or len(batches) == min(steps_left, _WARM_UP_ROUND if warm else np.inf):
                break
        return n_tasks, batches

    def _batches(self, seen: int, n_tasks: int) -> Iterator[Batch]:
        if self.source:
            return self.schedule.batches(seen, len(self.source), n_tasks)
        return self.schedule.batches_of(seen, self.X.shape[0])
