"""exp and log of float64 vectors, to a few units in the last place."""

import math

import numpy as np

from steinhaus.jit.compiler import inline
from steinhaus.jit.simd import Vector, convert, maximum, multiply_add, reinterpret, where

#: Results below exp of this would soon be subnormal, and slow.
LOWEST_EXPONENT = -700.0

_LOG_2 = math.log(2)
_LOG_2_HIGH = round(_LOG_2 * 2**32) / 2**32  # its product with an exponent is exact
_LOG_2_LOW = (_LOG_2 - _LOG_2_HIGH) + 2.3190468138462996e-17  # with what float64 misses of log 2
_MANTISSA = 2**52
# Adding this leaves the nearest integer, plus the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inline
def _horner(total: Vector | float, x: Vector, a: float, b: float, c: float, d: float) -> Vector:
    """Take four more steps of Horner's rule."""
    total = multiply_add(multiply_add(total, x, a), x, b)
    return multiply_add(multiply_add(total, x, c), x, d)


@inline
def exp_above(x: Vector, floor: float) -> Vector:
    """Return exp(x) for x up to 700, or zero where x is not above the floor."""
    clamped = maximum(x, floor)
    rounded = multiply_add(clamped, 1 / _LOG_2, _ROUNDER)
    twos = rounded - _ROUNDER
    rest = multiply_add(twos, -_LOG_2_LOW, multiply_add(twos, -_LOG_2_HIGH, clamped))
    series = _horner(1 / 479001600, rest, 1 / 39916800, 1 / 3628800, 1 / 362880, 1 / 40320)
    series = _horner(series, rest, 1 / 5040, 1 / 720, 1 / 120, 1 / 24)
    series = _horner(series, rest, 1 / 6, 1 / 2, 1.0, 1.0)
    power = reinterpret(reinterpret(rounded, np.int64) * _MANTISSA, np.float64)
    return where(x > floor, series * power, 0)


@inline
def log(x: Vector) -> Vector:
    """Return log(x) of positive normal numbers, from 2 atanh((m - 1) / (m + 1)) for m near 1."""
    raw = reinterpret(x, np.int64)
    twos = (raw + (1023 * _MANTISSA - _ROOT_HALF_BITS)) / _MANTISSA - 1023
    mantissa = reinterpret(raw - twos * _MANTISSA, np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = _horner(multiply_add(square, 2 / 19, 2 / 17), square, 2 / 15, 2 / 13, 2 / 11, 2 / 9)
    series = _horner(series, square, 2 / 7, 2 / 5, 2 / 3, 2.0)
    return multiply_add(convert(convert(twos, np.int32), np.float64), _LOG_2, series * ratio)
