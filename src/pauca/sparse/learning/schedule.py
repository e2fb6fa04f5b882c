"""Which batches dictionary learning takes. All follows from the shapes and the rows seen so far.

The running sums remember a window of recent rows that widens with the rows seen. Early steps are
therefore small, frequent and bold, and later ones average the noise away.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from pauca.sparse.learning.start import default_alpha
from pauca.sparse.solvers.goal import Goal

_WARM_UP_STEPS, _RAMP_STEPS = 96, 128
_FIRST_WINDOW = 6  # rows for each atom, or half as many where each row uses many
_SEEN_PER_WINDOW = 28
_BATCHES_PER_WINDOW = 4
_MOST_BATCH_CELLS = 2**22
_AVERAGED = 0.15  # of the rows seen
_FEW_ATOMS, _MANY_ATOMS = 4, 9  # in a code


class Batch(NamedTuple):
    size: int
    keep: float  # the share of the running sums that outlasts it
    blend: float  # the share that its atoms get in the average
    goal: Goal


@dataclass(frozen=True)
class Schedule:
    """`goal` is for rows of unit spread. A warm-up lasts for `warm_rows` rows."""

    goal: Goal
    n_atoms: int
    n_features: int
    warm_rows: int = 0

    def with_warm_up(self, max_steps: int = 10**9, n_rows: float = np.inf) -> "Schedule":
        steps = (
            min(_RAMP_STEPS, 3 * max_steps // 4)
            if self.ramps
            else min(_WARM_UP_STEPS, max_steps // 2)
        )
        batches = islice(self.batches_of(0, n_rows), steps)
        return replace(self, warm_rows=sum(each.size for each in batches))

    @property
    def ramps(self) -> bool:
        return (self.goal.n_nonzero or 0) >= _MANY_ATOMS

    def window(self, seen: int) -> int:
        first = _FIRST_WINDOW * max(self.n_atoms // (1 + self.ramps), 128)
        return first + seen // _SEEN_PER_WINDOW

    def batches(self, seen: int, n_rows: int | None = None, shares: int = 1) -> Iterator[Batch]:
        """Without end. The window holds at most `n_rows`, and each batch splits into `shares`."""
        largest = shares * max(1, _MOST_BATCH_CELLS // self.n_features)
        per_window = _BATCHES_PER_WINDOW // min(shares, 2)  # every share pays for each update
        while True:
            window = min(self.window(seen), n_rows or self.window(seen))
            size = shares * max(1, min(window // per_window, largest) // shares)
            yield self._batch(seen, size, window)
            seen += size

    def batches_of(self, seen: int, n_rows: Any) -> Iterator[Batch]:
        """For an array. Once the window would hold all of it, older codes would only lag."""
        for batch in self.batches(seen):
            if self.window(seen) >= n_rows:
                break
            yield batch
            seen += batch.size
        for start in count(seen, n_rows):
            yield Batch(n_rows, 0.0, 1.0, self.eased_goal(start))

    def one_pass(self, seen: int, n_rows: int) -> Iterator[Batch]:
        stop = seen + n_rows
        for batch in self.batches(seen):
            if seen == stop:
                return
            yield self._batch(seen, size := min(batch.size, stop - seen), self.window(seen))
            seen += size

    def _batch(self, seen: int, size: int, window: int) -> Batch:
        blend = min(1.0, size / (_AVERAGED * (seen + size)))
        return Batch(size, max(0.0, 1 - size / window), blend, self.eased_goal(seen))

    def eased_goal(self, seen: int) -> Goal:
        """Atoms move much faster, and stick less, while codes are sparser.

        So a long pursuit starts short, and all else as a lasso with at least the default alpha.
        """
        goal = self.goal
        if seen >= self.warm_rows:
            return goal
        done, alpha = seen / self.warm_rows, default_alpha(1.0, self.n_features)
        if goal.n_nonzero and self.ramps:
            return replace(goal, n_nonzero=int(_FEW_ATOMS * (goal.n_nonzero / _FEW_ATOMS) ** done))
        if not goal.is_lasso:
            return Goal(alpha, positive=goal.positive)
        share = min(1, 1.7 * (1 - done))
        return replace(goal, alpha=max(goal.alpha, alpha) ** share * goal.alpha ** (1 - share))
