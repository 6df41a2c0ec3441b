"""Operations that need no approximation."""

import math

from jaxrl_tab.compiler.elementary.floats import halves, sign_bit, times_sign
from jaxrl_tab.compiler.elementary.logarithm import decompose
from jaxrl_tab.compiler.elementary.scalar import Scalar, repeat_while, where


def rem(x: Scalar, y: Scalar) -> Scalar:
    """C's fmod, by long division with half a significand of quotient at each exact step."""
    size, divisor = abs(x), abs(y)
    _, significand = decompose(divisor)
    significand = where(significand < 1, 2 * significand, significand)
    shrunk_significand = significand * 2.0 ** -((x.fraction_bits - 1) // 2)

    def reduce(rest: Scalar) -> tuple[Scalar]:
        leading_bit = (rest.to_bits() & -(1 << x.fraction_bits)).from_bits()
        multiple = (shrunk_significand * leading_bit).at_least(divisor)
        quotient = (rest / multiple).floor()
        head, tail = halves(multiple)
        rest = rest - quotient * head - quotient * tail
        # The division may have rounded up to the next integer.
        return (where(rest < 0, rest + multiple, rest),)

    start = where((size < math.inf) & (divisor > 0), size, math.nan)
    (rest,) = repeat_while(lambda rest: rest >= divisor, reduce, start)
    return times_sign(rest, x)


def nextafter(x: Scalar, target: Scalar) -> Scalar:
    bits = x.to_bits()
    is_outward = (x < target).equals(x > 0)
    moved = where(x.equals(0), sign_bit(target) | 1, where(is_outward, bits + 1, bits - 1))
    unmoved = where(x.equals(target), target, math.nan)
    return where((x < target) | (x > target), moved.from_bits(), unmoved)


def one_minus_square(x: Scalar) -> Scalar:
    return (1 + x) * (1 - x)


def fmuladd(x: Scalar, y: Scalar, addend: Scalar) -> Scalar:
    """JAX allows one rounding or two. Two are the same on every machine."""
    return x * y + addend
