"""pow and cbrt."""

import math

from jaxrl_tab.compiler.elementary.coefficients import ATANH_TAIL, LN2_PARTS
from jaxrl_tab.compiler.elementary.exponential import exp, exp_of_sum
from jaxrl_tab.compiler.elementary.floats import (
    polynomial,
    product_with_error,
    sum_with_error,
    times_sign,
)
from jaxrl_tab.compiler.elementary.logarithm import decompose, log
from jaxrl_tab.compiler.elementary.scalar import Scalar, where


def power(x: Scalar, y: Scalar) -> Scalar:
    """x**y, where `y` is an integer or has the type of `x`.

    exp magnifies the error of y·log|x|, so this product is carried in twice the precision. The
    error before the last rounding is then below half an ulp: representable results are exact.
    """
    size, exponent = abs(x), y.astype("float64")
    if x.width == 32:
        result = exp(exponent * log(size.astype("float64"))).astype(x.dtype)
    else:
        logarithm, logarithm_error = _log_with_error(size)
        product, product_error = product_with_error(exponent, logarithm)
        result = exp_of_sum(product, product_error + exponent * logarithm_error)
    is_one = x.equals(1) | y.equals(0)
    if y.dtype.kind == "f":
        is_fraction = y.floor() < y
        is_odd = y.floor().equals(y) & ((0.5 * y).floor() < 0.5 * y)
        is_one |= x.equals(-1) & abs(y).equals(math.inf)
        result = where(is_fraction & (x < 0) & (x > -math.inf), math.nan, result)
    else:
        is_odd = (y & 1).equals(1)
    return where(is_one, 1, where(is_odd, times_sign(result, x), result))


def cbrt(x: Scalar) -> Scalar:
    size = abs(x)
    guess = exp(log(size) * (1 / 3))
    root = guess - (guess - size / (guess * guess)) * (1 / 3)
    return where((size > 0) & (size < math.inf), times_sign(root, x), x)


def _log_with_error(x: Scalar) -> tuple[Scalar, Scalar]:
    """log(x) to about 64 bits, as k·ln 2 + 2s + ⅔s³ + s⁵·P(s²) with s = f / (2 + f)."""
    k, significand = decompose(x)
    f = significand - 1
    divisor, divisor_error = sum_with_error(2, f)
    s = f / divisor
    product, product_error = product_with_error(s, divisor)
    s_error = (f - product - product_error - s * divisor_error) / divisor

    square, square_error = product_with_error(s, s)
    cube, cube_error = product_with_error(square, s)
    third = cube * (1 / 3)
    # Both differences are exact, so this is what the rounded third left over.
    third_error = (cube - 2 * third - third + (cube_error + square_error * s)) * (1 / 3)

    ln2_head, ln2_tail = LN2_PARTS[x.width]
    series, series_error = sum_with_error(2 * s, 2 * third)
    total, total_error = sum_with_error(k * ln2_head, series)
    slope = 1 + square * (1 + square)
    errors = total_error + series_error + 2 * (third_error + s_error * slope) + k * ln2_tail
    total, error = sum_with_error(total, errors + cube * square * polynomial(square, ATANH_TAIL))
    return where(abs(k) < math.inf, total, k), error
