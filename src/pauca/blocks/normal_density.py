"""The density N(value; mean, exp(-log_precision)), which Gaussian priors and likelihoods share.

If the three are independent under the posterior, its expected logarithm needs only their moments:

    -2 E[ln N] = E[exp(log_precision)] E[(value - mean)^2] - E[log_precision] + ln(2 pi)
"""

import numpy as np

from pauca.blocks.block import Block, ParentSlopes, WiringError
from pauca.blocks.matrices import Shape, Values
from pauca.blocks.messages import Moments, Slopes


def require_log_precision(block: Block, log_precision: Block) -> None:
    """Raise a `WiringError` unless `log_precision` can serve as that of `block`."""
    if not log_precision.has_exp or log_precision.joint:
        raise WiringError(
            f"{log_precision} cannot be the log-precision of {block}, as the mean of its "
            "exponential cannot be fitted. Make it the mean of a diagonal Gaussian, and use that."
        )


def draw_normal(
    random: np.random.RandomState, shape: Shape, mean: np.ndarray, log_precision: np.ndarray
) -> np.ndarray:
    """Return an array of this shape, drawn from N(mean, exp(-log_precision))."""
    return mean + random.standard_normal(shape) * np.exp(-log_precision / 2)


def expected_deviance(value: Moments, mean: Moments, log_precision: Moments) -> np.ndarray:
    """Return minus twice the expected log-density of each unit, less ln(2 pi)."""
    deviance = _expected_squared_error(value, mean)
    deviance *= log_precision.exp
    deviance -= log_precision.mean
    return deviance


def normal_slopes(
    weight: Values, value: Moments, mean: Moments, log_precision: Moments
) -> ParentSlopes:
    """Return the slopes of `weight * expected_deviance / 2`, for the mean and the log-precision."""

    def for_mean() -> Slopes:
        by_var = weight * (log_precision.exp / 2)
        by_mean = mean.mean - value.mean
        by_mean *= by_var  # in place: these can be as large as the data
        by_mean *= 2
        return Slopes(by_mean, by_var)

    def for_log_precision() -> Slopes:
        by_exp = _expected_squared_error(value, mean)
        by_exp *= weight
        by_exp /= 2
        return Slopes(mean=weight * -0.5, exp=by_exp)

    return for_mean, for_log_precision


def _expected_squared_error(value: Moments, mean: Moments) -> np.ndarray:
    """Return E[(value - mean)^2] for each unit, as a new array."""
    error = value.mean - mean.mean
    error *= error
    for var in value.var, mean.var:
        if np.ndim(var) or var:  # a plain zero is not worth a pass over the array
            error += var
    return error
