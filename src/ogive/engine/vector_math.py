"""exp and log1p as plain arithmetic, since LLVM cannot vectorise a call to the C library's."""

import math

import numpy as np

from ogive.engine.compilation import inlined

# Below this, exp leaves the normal range of float64 and is returned as zero.
UNDERFLOW = -708.0

_LOG2_E = 1 / math.log(2)
_LN2 = math.log(2)
_LN2_HIGH = float(np.float32(_LN2))  # so few bits that a multiple of it is exact
_LN2_LOW = -1.904654299957768e-09  # log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))


@inlined
def exp_negative(x: float) -> float:
    """exp(x) for x <= 0, to about one unit in the last place."""
    shifted = x * _LOG2_E + _ROUNDER
    k = shifted - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    series = 0.0
    for term in _EXP_SERIES:
        series = series * r + term
    power_of_two = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < UNDERFLOW else series * power_of_two


@inlined
def log1p_unit(x: float) -> float:
    """log(1 + x) for 0 <= x <= 1, from the series of atanh around 1 or around 2."""
    high = x > 0.41421356237309503
    s = (x - 1.0 if high else x) / (x + (3.0 if high else 2.0))
    series = 0.0
    for term in _ATANH_SERIES:
        series = series * (s * s) + term
    return s * series + (_LN2 if high else 0.0)


@inlined
def log1p_positive(x: float) -> float:
    """log(1 + x) for x >= 0."""
    bits = np.float64(1.0 + x).view(np.int64)
    mantissa = np.int64((bits & (1 << 52) - 1) | 1023 << 52).view(np.float64)
    return log1p_unit(x if x < 1 else mantissa - 1.0) + (
        0.0 if x < 1 else _LN2 * np.int32((bits >> 52) - 1023)
    )
