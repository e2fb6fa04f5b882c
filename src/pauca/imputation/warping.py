"""Monotone warps that take a column's values halfway to their normal scores.

Normal scores alone, as in a Gaussian copula, would flatten real gaps between clusters of values.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

N_KNOTS = 65  # so that each piece of the line holds a few percent of the rows at most


class Warp(NamedTuple):
    """A broken line from evenly spaced coordinates to standardised values."""

    grid: np.ndarray
    """The coordinate of the first knot, and the step to the next."""
    knots: np.ndarray
    """The values at the knots."""

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates of these values. The outer pieces go on without end."""
        piece = np.searchsorted(self.knots[1:-1], values)
        within = (values - self.knots[piece]) / np.diff(self.knots)[piece]
        return self.grid[0] + self.grid[1] * (piece + within)


UNWARPED = Warp(np.array([0.0, 1.0]), np.arange(N_KNOTS, dtype=float))


def warp_towards_normal(values: np.ndarray, log_origin: float | None) -> Warp:
    """Return the warp for a column. Values are first taken as logarithms from any `log_origin`."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return UNWARPED
    shares = counts / counts.sum()

    def standardised(numbers: np.ndarray) -> np.ndarray:
        centred = numbers - shares @ numbers
        return centred / np.sqrt(shares @ centred**2)

    plain = distinct if log_origin is None else np.log(distinct - log_origin)
    warped = standardised(standardised(plain) + ndtri(np.cumsum(shares) - shares / 2))
    grid, step = np.linspace(warped[0], warped[-1], N_KNOTS - 2, retstep=True)
    inner = np.interp(grid, warped, distinct)

    # Beyond the data the line goes on at the mean slope of its outer quarter.
    quarter = len(inner) // 4
    below = inner[0] - (inner[quarter] - inner[0]) / quarter
    above = inner[-1] + (inner[-1] - inner[-1 - quarter]) / quarter
    return Warp(np.array([warped[0] - step, step]), np.r_[below, inner, above])
