"""A Gaussian posterior as plain arrays, from which a variable can start."""

from typing import NamedTuple

import numpy as np

_SMALL_VARIANCE = np.array(1e-3)  # so that a fit starts from the mean as if it were known


class Estimate(NamedTuple):
    """The mean of a posterior, with its variances or its covariance matrices."""

    mean: np.ndarray
    variance: np.ndarray = _SMALL_VARIANCE
