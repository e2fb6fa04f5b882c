"""Exponential and logarithm as plain arithmetic, which vectorises where library calls do not.

Each reduces its argument to a short range, and then sums a Taylor series by Horner's rule.
"""

import math

from pauca._kernels.jit import routine
from pauca._kernels.simd import Lanes, binary_parts

# exp(x) = exp(x / 2^n)^(2^n). Each squaring shortens the series, but doubles the rounding error.
_N_SQUARINGS = 5
_REDUCTION = 2**_N_SQUARINGS
_MAX_EXPONENT = 50  # exp(-50) vanishes beside 1 in float64, and the series would fail far beyond

# The series have just enough terms for the accuracies that the functions promise.
_EXP_DEGREE = 12
_ATANH_DEGREE = 13  # in the square of its argument
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(_EXP_DEGREE, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(_ATANH_DEGREE, -1, -1))


@routine
def exp_neg(x: Lanes) -> Lanes:
    """Return `exp(-x)` for a number or vector x >= 0, within 1e-14. It stops falling at x = 50."""
    reduced = max(x * (-1 / _REDUCTION), -_MAX_EXPONENT / _REDUCTION)
    result = reduced * _EXP_SERIES[0] + _EXP_SERIES[1]
    for coefficient in _EXP_SERIES[2:]:
        result = result * reduced + coefficient
    for _ in range(_N_SQUARINGS):
        result = result * result
    return result


@routine
def log_one_plus(x: Lanes) -> Lanes:
    """Return `log(1 + x)` for a number or vector x from 0 to 1, to 1e-14 of its value.

    It uses log(1 + x) = 2 atanh(x / (2 + x)).
    """
    ratio = x / (2 + x)
    result = (ratio * ratio) * _ATANH_SERIES[0] + _ATANH_SERIES[1]
    for coefficient in _ATANH_SERIES[2:]:
        result = result * (ratio * ratio) + coefficient
    return result * ratio


@routine
def logarithm(vector: Lanes) -> Lanes:
    """Return the logarithm of float64 lanes that are not negative. Zero and infinity give NaN."""
    mantissa, exponent = binary_parts(vector)
    result = log_one_plus(mantissa - 1) + exponent * math.log(2)
    return result + (vector / vector - 1)  # adds 0, or NaN for zero, infinity and NaN
