"""The one loop that fits any model: sweeps of updates, with momentum.

Variables that explain the same data make plain sweeps zigzag. So each sweep starts by carrying
every mean on in the direction that it last moved, which is Nesterov's method. A sweep that ends
higher than it began is undone, and the momentum is cut.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pauca.blocks.block import Variable

if TYPE_CHECKING:
    from pauca.blocks.model import Model

_PATIENCE = 4  # sweeps over which the gain is averaged, once momentum makes it uneven
_QUICK = 0.2  # while each gain is less than this share of the last, momentum would overshoot


class Move(Protocol):
    """A change to several variables at once that cannot raise the cost."""

    variables: Sequence[Variable]

    def apply(self, model: Model) -> dict[Variable, Callable[[np.ndarray], np.ndarray]]:
        """Make the change, and return what it did to each variable's mean."""


def descend(model: Model, free: list[Variable], max_sweeps: int, least_gain: float) -> bool:
    """Sweep until the gain is too small, and say whether that happened."""
    moves = [move for move in model.moves if set(move.variables) <= set(free)]
    coasting = [variable for variable in free if variable.coasts]
    costs, run, earlier = [model.cost()], 0, dict[Variable, Any]()
    for _ in range(max_sweeps):
        start = {variable: variable.posterior for variable in free}
        means = {variable: variable.posterior.mean for variable in coasting}
        for variable in coasting if run > 1 else ():
            ahead = means[variable] + (run - 1) / (run + 2) * (means[variable] - earlier[variable])
            model.assign(variable, variable.posterior._replace(mean=ahead))
        for move in moves if run else ():
            for variable, change in move.apply(model).items():
                means[variable] = change(means[variable])
        with np.errstate(all="ignore"):  # a step too far is found by its cost, and undone
            model.sweep(free)
            cost = model.cost()
        if cost <= costs[-1]:
            quick = (
                run == 1 and len(costs) > 1 and costs[-1] - cost < _QUICK * (costs[-2] - costs[-1])
            )
            earlier, run = means, run + (not quick)
        else:
            for variable in free:
                model.assign(variable, start[variable])
            if run:
                run = 0
                continue
            cost, quick = costs[-1], False
        costs.append(cost)
        model.history.append(cost)
        span = 1 if quick else min(_PATIENCE, 2 + len(costs) // 16)
        if len(costs) > span and costs[-1 - span] - cost <= span * least_gain:
            return True
    return False
