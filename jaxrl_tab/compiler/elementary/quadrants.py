"""Writes an angle of 0 or more as n·π/2 + r, with |r| < 0.8. Only n mod 4 is meaningful."""

import math

import numpy as np

from jaxrl_tab.compiler.elementary.coefficients import HALF_PI_PARTS, TWO_OVER_PI
from jaxrl_tab.compiler.elementary.floats import nearest_integer
from jaxrl_tab.compiler.elementary.scalar import Scalar, look_up, repeat_while, unless

# Up to here, n times each leading part of π/2 is exact.
LARGEST_MODERATE = {32: 1.5 * 2**12, 64: 1.5 * 2**20}

# A significand times a digit fits in a signed integer of the float's width.
DIGIT_BITS = 6
BASE = 1 << DIGIT_BITS
# Enough for the significand, the worst cancellation (30 or 62 bits), and the result.
FRACTION_DIGITS = {32: 14, 64: 29}

# Entry i is the 16 bits of 2/π that end 8·(i + 1) − PADDING_BITS places after the point.
PADDING_BITS = 32
_BYTES = bytes(1 + PADDING_BITS // 8) + bytes.fromhex(TWO_OVER_PI)
WINDOWS = np.array([int.from_bytes(_BYTES[i : i + 2]) for i in range(len(_BYTES) - 1)], np.int32)


def reduce_radians(angle: Scalar) -> list[Scalar]:
    """n and r. Moderate angles subtract π/2 in parts, after Cody and Waite (1980)."""
    rounded, n = nearest_integer(angle * (2 / math.pi))
    first, second, third, fourth = HALF_PI_PARTS[angle.width]
    r = angle - rounded * first - rounded * second - rounded * third - rounded * fourth
    return unless(angle > LARGEST_MODERATE[angle.width], lambda: _reduce_huge(angle), n, r)


def reduce_half_turns(half_turns: Scalar) -> tuple[Scalar, Scalar]:
    """n and r of the angle π·half_turns."""
    within_turn = half_turns - 2 * (0.5 * half_turns).floor()
    rounded, n = nearest_integer(2 * within_turn)
    rest = within_turn - 0.5 * rounded
    return n, rest * math.pi


def _reduce_huge(angle: Scalar) -> tuple[Scalar, Scalar]:
    """Long multiplication by those digits of 2/π that matter, after Payne and Hanek (1983).

    The product's digits are signed, so that a fraction just under 1 keeps its precision.
    """
    bits, unit = angle.to_bits(), 1 << angle.fraction_bits
    significand = (bits & (unit - 1)) | unit
    exponent = (bits >> angle.fraction_bits).astype("int32")
    units_place = exponent + (PADDING_BITS - angle.exponent_bias - angle.fraction_bits)

    def next_digit(
        offset: Scalar, carry: Scalar, digit: Scalar, fraction: Scalar
    ) -> tuple[Scalar, ...]:
        place = units_place + offset
        factor = (look_up(WINDOWS, place >> 3) >> (8 - (place & 7))) & (BASE - 1)
        total = carry + significand * factor.astype(bits.dtype) + BASE // 2
        return (
            offset - DIGIT_BITS,
            total >> DIGIT_BITS,
            (total.astype("int32") & (BASE - 1)) - BASE // 2,
            (fraction + digit.astype("float64")) * (1 / BASE),
        )

    _, _, n, fraction = repeat_while(
        lambda offset, *_: offset >= 0,
        next_digit,
        exponent.constant(DIGIT_BITS * FRACTION_DIGITS[angle.width]),
        bits.constant(0),
        exponent.constant(0),
        Scalar(np.float64(0)),
    )
    nan_if_infinite = angle - angle
    return n.astype(bits.dtype), (fraction * (math.pi / 2)).astype(angle.dtype) + nan_if_infinite
