"""What rows that are not in a model would add to its cost, to first order."""

import numpy as np

from pauca.blocks.block import ParentSlopes
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.term import Term, Variable


class Tilt(Term):
    """This term is linear in a variable's moments, has these slopes, and is zero at present.

    It tilts the variable's posterior exponentially, just as conjugate data with those slopes would.
    """

    exact = True

    def __init__(self, variable: Variable, slopes: Slopes) -> None:
        super().__init__(variable.shape, [variable], per_row=False)
        self._slopes = slopes._replace(curvature=None)
        self._origin = variable.moments()

    def total_cost(self, weights: np.ndarray | None, *parents: Moments) -> float:
        total = 0.0
        for name, slope in self._slopes._asdict().items():
            if slope is not None:
                change = getattr(parents[0], name) - getattr(self._origin, name)
                shape = self.shape + self.shape[-1:] if name == "cov" else self.shape
                total += np.broadcast_to(slope * change, shape).sum()
        return total

    def total_slopes(self, weights: np.ndarray | None, *parents: Moments) -> ParentSlopes:
        return [self._slopes]
