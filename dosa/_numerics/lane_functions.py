"""exp, log, tanh and the surrogate on lanes."""

from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dosa._numerics.lanes import fma, inlined, view

_LOG2_E = float(np.log2(np.e))
_REACH = 40 * _LOG2_E
_ROUNDER = 1.5 * 2**23  # a float32 this large has no fraction, so adding it rounds
_ONE, _ROOT_OF_HALF, _WHOLE_NUMBERS = 0x3F800000, 0x3F3504F3, 0x4B000000  # bits of 1, √½ and 2²³
_C0, _C1, _C2, _C3, _C4, _C5 = (
    Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5]).convert(kind=Polynomial).coef.tolist()
)
_T0, _T1, _T2, _T3, _T4, _T5 = (2 / (4**n * factorial(2 * n)) for n in range(6))  # 2 cosh(x / 2)


@inlined
def _exp2(x: Any) -> Any:
    """2 to a whole power, set in the exponent's bits, times a polynomial for the fraction."""
    power = min(max(x, -_REACH), _REACH)
    shifted = power + _ROUNDER
    f = power - (shifted - _ROUNDER)
    fraction = fma(fma(fma(fma(fma(f, _C5, _C4), f, _C3), f, _C2), f, _C1), f, _C0)
    return view(view(fraction, np.uint32) + (view(shifted, np.uint32) << 23), np.float32)


@inlined
def exp(x: Any) -> Any:
    """Within ±40, off by under 4e-6 of its value."""
    return _exp2(x * _LOG2_E)


@inlined
def log(x: Any) -> Any:
    """For x = 2ⁿ m with √½ ≤ m < √2: n log 2 + 2 atanh((m − 1) / (m + 1)). Off by under 2e-6."""
    bits = view(x, np.uint32) + (_ONE - _ROOT_OF_HALF)
    power = view((bits >> 23) ^ _WHOLE_NUMBERS, np.float32) - (2**23 + 127)
    m = view((bits & (2**23 - 1)) + _ROOT_OF_HALF, np.float32)
    s = (m - 1) / (m + 1)
    series = fma(fma(fma(s * s, 2 / 7, 2 / 5), s * s, 2 / 3), s * s, 2)
    return fma(power, 1 / _LOG2_E, s * series)


@inlined
def tanh(x: Any) -> Any:
    """Off by under 3e-7."""
    return 1 - 2 / (_exp2(x * (2 * _LOG2_E)) + 1)


@inlined
def surrogate_gradient(x: Any) -> Any:
    """The gradient of sigmoid(4x), which is 1 / cosh(2x)². That is quicker than by way of `exp`.

    Off by under 3e-6, and within ±4 by under 1e-4 of its value.
    """
    square = min(x * x, 100)  # further out, products with the result would be subnormal and slow
    cosh = fma(fma(fma(square, _T5, _T4), square, _T3), square, _T2)
    cosh = fma(fma(cosh, square, _T1), square, _T0)
    for _ in range(2):  # 2 cosh(2y) = (2 cosh y)² - 2
        cosh = fma(cosh, cosh, -2)
    return 4 / (cosh * cosh)
