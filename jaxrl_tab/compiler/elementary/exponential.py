"""exp and its relatives. Each writes its argument as k·ln 2 + r, with |r| ≤ ln 2 / 2."""

import math

from jaxrl_tab.compiler.elementary.coefficients import EXP, LN2_PARTS
from jaxrl_tab.compiler.elementary.floats import (
    nearest_integer,
    polynomial,
    power_of_two,
    sum_with_error,
    times_sign,
)
from jaxrl_tab.compiler.elementary.scalar import Operand, Scalar, where

LN2 = math.log(2)
# 2**-64 vanishes beside 1 in both precisions.
NEGLIGIBLE_EXPONENT = -64


def exp(x: Scalar) -> Scalar:
    k, head, tail = _reduce(_clip(x, LN2))
    return _scale(_exp_near_zero(head + tail), k)


def exp2(x: Scalar) -> Scalar:
    x = _clip(x, 1)
    rounded, k = nearest_integer(x)
    return _scale(_exp_near_zero((x - rounded) * LN2), k)


def exp_of_sum(x: Scalar, correction: Scalar) -> Scalar:
    """exp(x + correction), with little more error than one rounding."""
    clipped = _clip(x, LN2)
    k, head, tail = _reduce(clipped)
    # Out of range, the correction may be huge or NaN.
    r, r_error = sum_with_error(head, tail + where(clipped.equals(x), correction, 0))
    linear, linear_error = sum_with_error(1, r)
    return _scale(linear + (linear_error + r_error * linear + _curvature(r)), k)


def expm1(x: Scalar) -> Scalar:
    k, head, tail = _reduce(_clip(x, LN2, NEGLIGIBLE_EXPONENT))
    return where(x.equals(0), x, _scale(_unscaled_expm1(k, head, tail), k))


def exp2m1(x: Scalar) -> Scalar:
    clipped = _clip(x, 1, NEGLIGIBLE_EXPONENT)
    rounded, k = nearest_integer(clipped)
    return where(x.equals(0), x, _scale(_unscaled_expm1(k, (clipped - rounded) * LN2, 0), k))


def logistic(x: Scalar) -> Scalar:
    odds = exp(-abs(x))
    return where(x < 0, odds, 1) / (1 + odds)


def tanh(x: Scalar) -> Scalar:
    k, head, tail = _reduce((2 * abs(x)).at_most(-NEGLIGIBLE_EXPONENT * LN2))
    growth = _unscaled_expm1(k, head, tail) * power_of_two(k)
    # Near 1, computing the distance from 1 keeps the result monotonic.
    is_large = growth > 2
    ratio = where(is_large, 2, growth) / (growth + 2)
    return times_sign(where(is_large, 1 - ratio, ratio), x)


def sinh(x: Scalar) -> Scalar:
    size = abs(x)
    k, head, tail = _reduce(_clip(size, LN2))
    # Halving through the exponent avoids an overflow just below the largest result.
    half_growth = _scale(_unscaled_expm1(k, head, tail), k - 1)
    finite = half_growth.at_most(2.0**-NEGLIGIBLE_EXPONENT)
    result = half_growth + finite / (2 * finite + 1)
    return where(size < 2.0**-30, x, times_sign(result, x))


def cosh(x: Scalar) -> Scalar:
    k, head, tail = _reduce(_clip(abs(x), LN2))
    half = _scale(_exp_near_zero(head + tail), k - 1)
    return half + 0.25 / half


def _clip(x: Scalar, doubling: float, lowest_exponent: int | None = None) -> Scalar:
    """Stops `x` just past overflow and underflow. The result doubles with each `doubling`."""
    lowest_exponent = lowest_exponent or -(x.exponent_bias + x.fraction_bits + 2)
    return x.at_least(lowest_exponent * doubling).at_most((x.exponent_bias + 3) * doubling)


def _reduce(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """k, and r as an exact head and a small tail."""
    rounded, k = nearest_integer(x * (1 / LN2))
    ln2_head, ln2_tail = LN2_PARTS[x.width]
    return k, x - rounded * ln2_head, rounded * -ln2_tail


def _curvature(r: Scalar) -> Scalar:
    """exp(r) − 1 − r."""
    return r * r * polynomial(r, EXP)


def _exp_near_zero(r: Scalar) -> Scalar:
    return 1 + (r + _curvature(r))


def _unscaled_expm1(k: Scalar, head: Scalar, tail: Operand) -> Scalar:
    """exp(r) − 2**-k. The terms that may cancel are exact, and come first."""
    offset = 1 - power_of_two((-k).at_least(NEGLIGIBLE_EXPONENT))
    return (offset + head) + (tail + _curvature(head + tail))


def _scale(x: Scalar, k: Scalar) -> Scalar:
    """x·2**k, in two steps, since 2**k itself may be out of range."""
    half = k >> 1
    return x * power_of_two(half) * power_of_two(k - half)
