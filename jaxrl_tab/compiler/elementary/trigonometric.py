"""sin, cos and tan, of radians and of half turns."""

from jaxrl_tab.compiler.elementary.coefficients import COS, SIN
from jaxrl_tab.compiler.elementary.floats import polynomial, times_sign
from jaxrl_tab.compiler.elementary.quadrants import reduce_half_turns, reduce_radians
from jaxrl_tab.compiler.elementary.scalar import Scalar, where


def sin(x: Scalar) -> Scalar:
    return times_sign(_sine(*reduce_radians(abs(x))), x)


def cos(x: Scalar) -> Scalar:
    n, r = reduce_radians(abs(x))
    return _sine(n + 1, r)


def tan(x: Scalar) -> Scalar:
    n, r = reduce_radians(abs(x))
    sine, cosine = _sine_and_cosine(r)
    is_even = (n & 1).equals(0)
    return times_sign(where(is_even, sine, -cosine) / where(is_even, cosine, sine), x)


def sinpi(x: Scalar) -> Scalar:
    # Adding 0 turns −0 into 0, as IEEE 754 asks at the zeros.
    return times_sign(_sine(*reduce_half_turns(abs(x))) + 0, x)


def cospi(x: Scalar) -> Scalar:
    n, r = reduce_half_turns(abs(x))
    return _sine(n + 1, r) + 0


def tanpi(x: Scalar) -> Scalar:
    return sinpi(x) / cospi(x)


def _sine_and_cosine(r: Scalar) -> tuple[Scalar, Scalar]:
    square = r * r
    return r + r * square * polynomial(square, SIN), 1 + square * polynomial(square, COS)


def _sine(n: Scalar, r: Scalar) -> Scalar:
    """sin(n·π/2 + r)."""
    result = where((n & 1).equals(0), *_sine_and_cosine(r))
    return times_sign(result, (n << (n.width - 2)).from_bits())
