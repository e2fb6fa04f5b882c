"""A Gaussian posterior as plain arrays, from which a variable can start."""

from typing import NamedTuple

import numpy as np

START_VARIANCE = 1e-3  # small, so that a fit starts from the mean as if it were known


class Estimate(NamedTuple):
    """An estimate holds a posterior's mean, and its variances or its covariance matrices."""

    mean: np.ndarray
    variance: np.ndarray = np.array(START_VARIANCE)
