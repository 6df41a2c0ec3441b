"""lgamma and digamma: Stirling's series from 8 up, a recurrence below, and reflection."""

import math

from jaxrl_tab.compiler.elementary.coefficients import DIGAMMA_STIRLING, LGAMMA, LGAMMA_STIRLING
from jaxrl_tab.compiler.elementary.floats import careful_polynomial, polynomial
from jaxrl_tab.compiler.elementary.logarithm import log
from jaxrl_tab.compiler.elementary.scalar import Scalar, repeat_while, unless, where
from jaxrl_tab.compiler.elementary.trigonometric import sinpi, tanpi

STIRLING_START = 8


def lgamma(x: Scalar) -> Scalar:
    is_reflected = x < -0.5
    direct = _lgamma_from_minus_half(where(is_reflected, -x, x))

    def reflect() -> tuple[Scalar]:
        sine = sinpi(x)
        reflected = -log(abs(x * sine) / math.pi) - direct
        return (where(abs(sine) > 0, reflected, math.inf),)

    return unless(is_reflected, reflect, direct)[0]


def digamma(x: Scalar) -> Scalar:
    is_reflected = x < 0
    start = where(is_reflected, 1 - x, x)
    # Counting down adds the small terms first.
    steps = (STIRLING_START + 1 - start).floor().at_least(0)
    large = start + steps
    inverse = 1 / large
    square = inverse * inverse
    _, below_log = repeat_while(
        lambda step, _: step >= 1,
        lambda step, total: (step - 1, total + 1 / (start - (1 - step))),
        steps,
        0.5 * inverse + square * polynomial(square, DIGAMMA_STIRLING),
    )
    direct = log(large) - below_log

    def reflect() -> tuple[Scalar]:
        return (where(x.floor().equals(x), math.nan, direct - math.pi / tanpi(x)),)

    return unless(is_reflected, reflect, direct)[0]


def _lgamma_from_minus_half(x: Scalar) -> Scalar:
    is_large = x >= STIRLING_START
    # Γ(x) is Γ(2 + t) times `product` from 1.5 up, and divided by it below, with |t| ≤ ½.
    near_two, product = repeat_while(
        lambda z, _: (z > 2.5) & (z < STIRLING_START),
        lambda z, product: (z - 1, product * (z - 1)),
        x,
        where(x < 0.5, abs(x + x * x), where(x < 1.5, x, 1)),
    )
    t = where(x < 0.5, x, where(x < 1.5, x - 1, near_two - 2))
    logarithm = log(where(is_large, x, product))
    small = t * careful_polynomial(t, LGAMMA) + where(x < 1.5, 0 - logarithm, logarithm)

    inverse = 1 / x
    series = inverse * polynomial(inverse * inverse, LGAMMA_STIRLING)
    large = (x - 0.5) * (logarithm - 1) + (series + (math.log(2 * math.pi) - 1) / 2)
    return where(is_large, large, small)
