"""Which batches dictionary learning takes. All follows from the shapes and the rows seen so far.

The running sums remember a window of recent rows that widens with the rows seen. Early steps are
therefore small, frequent and bold, and later ones average the noise away. A warm-up eases the goal
at first, which is a continuation method.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from pauca.sparse.learning.initialisation import default_alpha
from pauca.sparse.solvers.goal import Goal

# These were chosen on the benchmarks. A narrower window moves the atoms faster, but more noisily.
_FIRST_WINDOW = 6  # rows for each atom, or half as many for a long pursuit
_MIN_WINDOW_ATOMS = 128  # a smaller dictionary gets the window of this many atoms
_SEEN_PER_WINDOW_ROW = 28  # the window widens by one row for every so many seen
_BATCHES_PER_WINDOW = 4  # more give fresher atoms, but each pays for an update
_AVERAGED_SHARE = 0.15  # of the rows seen, over which the atoms are averaged

# So were these. A longer warm-up escapes more poor optima, but puts off the real goal.
_WARM_UP_STEPS = 96
_LONG_PURSUIT_WARM_UP_STEPS = 128
_WARM_UP_SHARE = 0.5  # at most, of all the steps that are allowed
_LONG_PURSUIT_WARM_UP_SHARE = 0.75  # likewise
_LONG_PURSUIT_ATOMS = 9  # a pursuit of at least this many is long
_SHORT_PURSUIT_ATOMS = 4  # and starts with this many
_ALPHA_EASING_RATE = 1.7  # alpha falls to the goal's over the last 1 / 1.7 of the warm-up

_MAX_BATCH_CELLS = 2**22  # bounds the memory for a batch's rows
_ENDLESS_STEPS = 10**9  # for a stream, which has no limit


class Batch(NamedTuple):
    """The plan for one step."""

    size: int  # in rows
    decay: float  # the forgetting factor: the share of the running sums that outlasts it
    averaging_weight: float  # the share that its atoms get in the average
    goal: Goal


@dataclass(frozen=True)
class Schedule:
    """The batches for one dictionary. `goal` is for rows that were divided by their scale."""

    goal: Goal
    n_atoms: int
    n_features: int
    warm_up_rows: int = 0

    def with_warm_up(self, max_steps: int = _ENDLESS_STEPS, n_rows: float = np.inf) -> "Schedule":
        """Return the schedule with a warm-up that fits in `max_steps`, for data of `n_rows`."""
        if self.is_long_pursuit:
            steps = min(_LONG_PURSUIT_WARM_UP_STEPS, int(_LONG_PURSUIT_WARM_UP_SHARE * max_steps))
        else:
            steps = min(_WARM_UP_STEPS, int(_WARM_UP_SHARE * max_steps))
        batches = islice(self.array_batches(0, n_rows), steps)
        return replace(self, warm_up_rows=sum(each.size for each in batches))

    @property
    def is_long_pursuit(self) -> bool:
        """Return whether each row takes so many atoms that learning should start with fewer."""
        return (self.goal.n_nonzero or 0) >= _LONG_PURSUIT_ATOMS

    def window(self, seen: int) -> int:
        """Return how many recent rows the running sums remember, after `seen` rows."""
        n_atoms = self.n_atoms // 2 if self.is_long_pursuit else self.n_atoms
        first = _FIRST_WINDOW * max(n_atoms, _MIN_WINDOW_ATOMS)
        return first + seen // _SEEN_PER_WINDOW_ROW

    def batches(self, seen: int, n_rows: int | None = None, n_tasks: int = 1) -> Iterator[Batch]:
        """Yield batches without end, which split evenly into `n_tasks`.

        The window holds at most `n_rows`.
        """
        max_size = n_tasks * max(1, _MAX_BATCH_CELLS // self.n_features)
        per_window = _BATCHES_PER_WINDOW // min(n_tasks, 2)  # every task pays for each update
        while True:
            window = min(self.window(seen), n_rows or self.window(seen))
            size = n_tasks * max(1, min(window // per_window, max_size) // n_tasks)
            yield self._batch(seen, size, window)
            seen += size

    def array_batches(self, seen: int, n_rows: Any) -> Iterator[Batch]:
        """Yield batches without end for an array of `n_rows`, which may be infinite.

        Once the window would hold all of it, older codes would only lag, so each batch is all rows.
        """
        for batch in self.batches(seen):
            if self.window(seen) >= n_rows:
                break
            yield batch
            seen += batch.size
        for start in count(seen, n_rows):
            yield Batch(n_rows, decay=0.0, averaging_weight=1.0, goal=self._eased_goal(start))

    def one_pass(self, seen: int, n_rows: int) -> Iterator[Batch]:
        """Yield batches that take exactly `n_rows` in all."""
        stop = seen + n_rows
        for batch in self.batches(seen):
            if seen == stop:
                return
            size = min(batch.size, stop - seen)
            yield self._batch(seen, size, self.window(seen))
            seen += size

    def _batch(self, seen: int, size: int, window: int) -> Batch:
        """Return the batch of `size` rows that follows `seen` rows."""
        decay = max(0.0, 1 - size / window)
        averaging_weight = min(1.0, size / (_AVERAGED_SHARE * (seen + size)))
        return Batch(size, decay, averaging_weight, self._eased_goal(seen))

    def _eased_goal(self, seen: int) -> Goal:
        """Return the goal after `seen` rows, which during the warm-up gives sparser codes.

        Atoms move much faster, and stick less, while codes are sparser. So a long pursuit starts
        short, and all else as a lasso with at least the default alpha.
        """
        goal = self.goal
        if seen >= self.warm_up_rows:
            return goal

        done = seen / self.warm_up_rows
        if goal.n_nonzero and self.is_long_pursuit:
            growth = (goal.n_nonzero / _SHORT_PURSUIT_ATOMS) ** done
            return replace(goal, n_nonzero=int(_SHORT_PURSUIT_ATOMS * growth))

        alpha = default_alpha(1.0, self.n_features)
        if not goal.is_lasso:
            return Goal(alpha, positive=goal.positive)
        share = min(1, _ALPHA_EASING_RATE * (1 - done))
        return replace(goal, alpha=max(goal.alpha, alpha) ** share * goal.alpha ** (1 - share))
