"""Exponential and logarithm as plain arithmetic, which vectorises where library calls do not."""

import math
from typing import Any

from pauca._kernels.jit import routine
from pauca._kernels.simd import binary_parts

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(13, -1, -1))


@routine
def exp_neg(x: Any) -> Any:
    """`exp(-x)` for a number or vector x >= 0, within 1e-14. It stops falling at x = 50."""
    small = max(x * (-1 / 32), -50 / 32)
    result = small * _EXP_SERIES[0] + _EXP_SERIES[1]
    for term in _EXP_SERIES[2:]:
        result = result * small + term
    for _ in range(5):
        result = result * result
    return result


@routine
def log_one_plus(x: Any) -> Any:
    """`log(1 + x)` for a number or vector x from 0 to 1, to 1e-14 of its value."""
    ratio = x / (2 + x)
    result = (ratio * ratio) * _ATANH_SERIES[0] + _ATANH_SERIES[1]
    for term in _ATANH_SERIES[2:]:
        result = result * (ratio * ratio) + term
    return result * ratio


@routine
def logarithm(vector: Any) -> Any:
    """Of float64 lanes that are not negative. Zero and infinity give NaN."""
    mantissa, exponent = binary_parts(vector)
    return log_one_plus(mantissa - 1) + exponent * math.log(2) + (vector / vector - 1)
