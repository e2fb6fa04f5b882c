"""The one loop that fits any model: sweeps of updates, with momentum.

Variables that explain the same data make plain sweeps zigzag. So each sweep starts by carrying
every mean on in the direction that it last moved, as in Nesterov's method. A sweep that ends higher
than it began is undone, and the momentum restarts (O'Donoghue and Candes, 2015).
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from pauca.blocks.graph import Graph
from pauca.blocks.term import Variable

# While each gain is less than this fraction of the last, momentum would overshoot.
_FAST_CONVERGENCE = 0.2

# Momentum makes the gains uneven, so they are averaged over a window of sweeps. It starts short, so
# that an easy fit ends soon, and widens as the fit proves slow.
_MIN_WINDOW = 2
_MAX_WINDOW = 4
_SWEEPS_PER_WIDENING = 16

MeanTransform = Callable[[np.ndarray], np.ndarray]
"""What a move did to a variable's mean, as a function that does the same to any other mean."""


class Move(Protocol):
    """A move changes several variables at once, in a way that cannot raise the cost."""

    variables: Sequence[Variable]

    def apply(self, model: Graph) -> dict[Variable, MeanTransform]:
        """Make the change, and return what it did to each variable's mean."""


def minimise_cost(
    graph: Graph,
    sweep: Callable[[Sequence[Variable]], None],
    free: list[Variable],
    moves: Sequence[Move],
    history: list[float],
    max_sweeps: int,
    min_gain: float,
) -> bool:
    """Sweep the `free` variables until a sweep gains under `min_gain`, and say if that happened.

    The cost after each sweep is appended to `history`.
    """
    moves = [move for move in moves if set(move.variables) <= set(free)]
    accelerated = [variable for variable in free if variable.uses_momentum]
    costs = [graph.cost()]
    previous_means: dict[Variable, np.ndarray] = {}
    since_restart = 0  # sweeps, which is the k of Nesterov's method

    for _ in range(max_sweeps):
        before = {variable: variable.posterior for variable in free}
        means = {variable: variable.posterior.mean for variable in accelerated}
        if since_restart > 1:
            _extrapolate(graph, previous_means, momentum=(since_restart - 1) / (since_restart + 2))
        if since_restart > 0:
            for move in moves:
                for variable, transform in move.apply(graph).items():
                    means[variable] = transform(means[variable])  # so a move adds no momentum

        with np.errstate(all="ignore"):  # a step too far is found by its cost, and undone
            sweep(free)
            cost = graph.cost()

        if cost <= costs[-1]:
            is_fast = since_restart == 1 and _is_converging_fast(costs, cost)
            previous_means = means
            if not is_fast:
                since_restart += 1
        else:
            for variable in free:
                graph.assign(variable, before[variable])
            if since_restart > 0:
                since_restart = 0
                continue
            cost = costs[-1]  # even a plain sweep failed, which counts as no gain
            is_fast = False

        costs.append(cost)
        history.append(cost)
        window = (
            1 if is_fast else min(_MAX_WINDOW, _MIN_WINDOW + len(costs) // _SWEEPS_PER_WIDENING)
        )
        if len(costs) > window and costs[-1 - window] - cost <= window * min_gain:
            return True
    return False


def _extrapolate(graph: Graph, previous_means: dict[Variable, np.ndarray], momentum: float) -> None:
    """Move each mean further from its previous value, by this fraction of the way it has come."""
    for variable, previous in previous_means.items():
        mean = variable.posterior.mean
        extrapolated = mean + momentum * (mean - previous)
        graph.assign(variable, variable.posterior._replace(mean=extrapolated))


def _is_converging_fast(costs: list[float], new_cost: float) -> bool:
    """Say whether the newest gain is only a small fraction of the one before."""
    return len(costs) > 1 and costs[-1] - new_cost < _FAST_CONVERGENCE * (costs[-2] - costs[-1])
