"""exp and log in arithmetic that compiles to vector instructions, which the library's do not.

Both let a float's exponent bits do most of the work, and are right to about 1e-4. Powers are
lifted by a common factor, so that float32 holds those from exp(-166) to 254 times exp(0).
"""

import math
from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

_LIFT = 115  # as a power of two
_LEAST = np.float32(-166)
_MANTISSA, _BIAS = 2**23, 127


def _fitted(function: Callable, degree: int) -> tuple[np.float32, ...]:
    """A polynomial for `function` of a mantissa, from 1 to 2. The highest power comes first."""
    series = Chebyshev.interpolate(function, degree, domain=(1, 2)).convert(kind=Polynomial)
    return tuple(series.coef[::-1].astype(np.float32))


_EXP, _LOG = _fitted(lambda mantissa: 2 ** (mantissa - 1), 3), _fitted(np.log, 5)


@njit(cache=True, nogil=True, fastmath={"contract"})
def lifted_exp(power: np.float32) -> np.float32:
    """For a power of at most 0."""
    scale, offset = np.float32(_MANTISSA / math.log(2)), np.float32(_MANTISSA * (_BIAS + _LIFT))
    bits = np.int32(max(power, _LEAST) * scale + offset)
    return np.int32(bits & -_MANTISSA).view(np.float32) * _at_mantissa(_EXP, bits)


@njit(cache=True, nogil=True, fastmath={"contract"})
def lifted_log(lifted: np.float32) -> np.float32:
    bits = np.float32(lifted).view(np.int32)
    exponent = np.float32(np.int32(bits // _MANTISSA - _BIAS - _LIFT))
    return exponent * np.float32(math.log(2)) + _at_mantissa(_LOG, bits)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _at_mantissa(polynomial: tuple[np.float32, ...], bits: np.int32) -> np.float32:
    mantissa = np.int32(bits & (_MANTISSA - 1) | _MANTISSA * _BIAS).view(np.float32)
    result = polynomial[0]
    for coefficient in polynomial[1:]:
        result = result * mantissa + coefficient
    return result
