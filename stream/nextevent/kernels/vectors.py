"""Loops over the first `size` elements of single-precision arrays, which run several at a time.

No output may be an input too: the compiled loop would then take one element at a time.
"""

import numpy as np

from nextevent.kernels.arrays import Singles
from nextevent.kernels.jit import inlined, summing, vectorised

_f = np.float32
_MANTISSA_BITS = 23
_BITS_OF_HALF_ROOT_2 = 0x3F3504F3


@inlined
def _exp(x: np.float32) -> np.float32:
    """e^x for x up to 0, as (e^(x/32))^32. A call to the library's would not be vectorised."""
    y = max(x, _f(-32)) * _f(1 / 32)
    rest = _f(1 / 24) + y * (_f(1 / 120) + y * (_f(1 / 720) + y * _f(1 / 5040)))
    power = _f(1) + y * (_f(1) + y * (_f(1 / 2) + y * (_f(1 / 6) + y * rest)))
    for _ in range(5):
        power *= power
    return power


@inlined
def _log(x: np.float32) -> np.float32:
    """ln x for x above 0: with x = m 2^e and m near 1, e ln 2 + 2 atanh((m - 1) / (m + 1))."""
    bits = _f(x).view(np.int32)
    exponent = np.int32(bits - np.int32(_BITS_OF_HALF_ROOT_2)) >> np.int32(_MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << np.int32(_MANTISSA_BITS))).view(np.float32)
    ratio = (mantissa - _f(1)) / (mantissa + _f(1))
    square = ratio * ratio
    series = _f(2) + square * (_f(2 / 3) + square * (_f(2 / 5) + square * _f(2 / 7)))
    return _f(np.int32(exponent)) * _f(0.6931471805599453) + ratio * series


@vectorised
def fill(values: Singles, size: int, value: float) -> None:
    for index in range(size):
        values[index] = value


@vectorised
def add_scaled(totals: Singles, values: Singles, size: int, factor: float) -> None:
    single = _f(factor)
    for index in range(size):
        totals[index] += values[index] * single


@summing
def total(values: Singles, size: int) -> float:
    found = _f(0)
    for index in range(size):
        found += values[index]
    return float(found)


@summing
def dot(one: Singles, other: Singles, size: int) -> float:
    found = _f(0)
    for index in range(size):
        found += one[index] * other[index]
    return float(found)


@vectorised
def take_logs(out: Singles, values: Singles, size: int, factor: float) -> None:
    """ln(1 + factor x)."""
    single = _f(factor)
    for index in range(size):
        out[index] = _log(_f(1) + single * values[index])


@vectorised
def exponentiate(logits: Singles, odds: Singles, size: int) -> float:
    """Odds in proportion to e^logit, the highest being 1. Returns their sum."""
    highest = _f(-1e8)
    for index in range(size):
        highest = logits[index] if logits[index] > highest else highest
    for index in range(size):
        odds[index] = _exp(logits[index] - highest)
    return total(odds, size)
