"""atan2, in radians and in half turns, and the inverse functions that are cases of it."""

import math

from jaxrl_tab.compiler.elementary.coefficients import ATAN, QUARTER_PI_PARTS
from jaxrl_tab.compiler.elementary.floats import polynomial, times_sign
from jaxrl_tab.compiler.elementary.scalar import Scalar, where


def atan2(y: Scalar, x: Scalar) -> Scalar:
    eighths, rest = _eighths_of_a_turn(abs(y), x)
    head, tail = QUARTER_PI_PARTS[x.width]
    return times_sign(eighths * head + (rest + eighths * tail), y)


def atan2pi(y: Scalar, x: Scalar) -> Scalar:
    eighths, rest = _eighths_of_a_turn(abs(y), x)
    return times_sign(0.25 * eighths + rest / math.pi, y)


def atan(x: Scalar) -> Scalar:
    return atan2(x, x.constant(1))


def atanpi(x: Scalar) -> Scalar:
    return atan2pi(x, x.constant(1))


def asin(x: Scalar) -> Scalar:
    return atan2(x, _other_leg(x))


def asinpi(x: Scalar) -> Scalar:
    return atan2pi(x, _other_leg(x))


def acos(x: Scalar) -> Scalar:
    return atan2(_other_leg(x), x)


def acospi(x: Scalar) -> Scalar:
    return atan2pi(_other_leg(x), x)


def _other_leg(x: Scalar) -> Scalar:
    """√(1 − x²), by whichever form rounds less."""
    gap = 1 - abs(x)
    return where(gap < 0.5, 2 * gap - gap * gap, 1 - x * x).sqrt()


def _eighths_of_a_turn(height: Scalar, x: Scalar) -> tuple[Scalar, Scalar]:
    """The angle of the point (x, height), as a count of π/4 and a rest in radians."""
    run = abs(x)
    is_steep = height > run
    slope = where(is_steep, run, height) / where(is_steep, height, run)
    # 0/0 and ∞/∞ have angles too.
    slope = where(height.equals(run), (run > 0).astype(x.dtype), slope)

    is_diagonal = slope > 0.5
    t = where(is_diagonal, (slope - 1) / (slope + 1), slope)
    square = t * t
    eighths, rest = is_diagonal.astype(x.dtype), t + t * square * polynomial(square, ATAN)

    eighths, rest = where(is_steep, 2 - eighths, eighths), where(is_steep, -rest, rest)
    return where(x.to_bits() < 0, 4 - eighths, eighths), times_sign(rest, x)
