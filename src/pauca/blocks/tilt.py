"""What rows that are not in a model would add to its cost, to first order."""

import numpy as np

from pauca.blocks.block import Reply, Term, Variable
from pauca.blocks.messages import Moments, Slopes


class Tilt(Term):
    """A cost that is linear in a variable's moments, with these slopes, and is zero at present."""

    exact = True

    def __init__(self, variable: Variable, slopes: Slopes) -> None:
        super().__init__(variable.shape, [variable], per_row=False)
        self._slopes, self._origin = slopes._replace(curvature=None), variable.moments()

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        total = 0.0
        for name, slope in self._slopes._asdict().items():
            if slope is not None:
                change = getattr(parents[0], name) - getattr(self._origin, name)
                shape = self.shape + self.shape[-1:] * (name == "cov")
                total += np.broadcast_to(slope * change, shape).sum()
        return total

    def gathered_slopes(self, weights: np.ndarray | None, *parents: Moments) -> Reply:
        return [self._slopes]
