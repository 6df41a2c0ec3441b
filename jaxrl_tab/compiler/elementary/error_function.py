"""erf, its complement and its inverse."""

import math

from jaxrl_tab.compiler.elementary.coefficients import ERF, ERF_INV, ERF_INV_TAIL, ERFC
from jaxrl_tab.compiler.elementary.exponential import exp_of_sum
from jaxrl_tab.compiler.elementary.floats import careful_polynomial, product_with_error, times_sign
from jaxrl_tab.compiler.elementary.logarithm import log_of_normal
from jaxrl_tab.compiler.elementary.scalar import Scalar, unless, where

# erfc underflows before this in both precisions.
ERFC_END = 28


def erf(x: Scalar) -> Scalar:
    size = abs(x)
    return times_sign(where(size < 1, _erf_below_one(size), 1 - _erfc_above_half(size)), x)


def erfc(x: Scalar) -> Scalar:
    size = abs(x)
    tail = _erfc_above_half(size)
    return where(size < 0.5, 1 - _erf_below_one(x), where(x < 0, 2 - tail, tail))


def erf_inv(x: Scalar) -> Scalar:
    """x times a smooth function of w = −log(1 − x²), as in Giles (2011), with our own fits."""
    gap = (1 - x) * (1 + x)
    minus_w = log_of_normal(gap)

    def tail() -> tuple[Scalar]:
        root = (-minus_w).sqrt()
        factor = root + root * careful_polynomial(1 / root.sqrt() - 0.5625, ERF_INV_TAIL)
        return (where(gap > 0, factor, where(gap.equals(0), x.constant(math.inf), math.nan)),)

    (factor,) = unless(gap < math.exp(-5), tail, careful_polynomial(minus_w + 2, ERF_INV))
    return x * factor


def _erf_below_one(x: Scalar) -> Scalar:
    return x + x * careful_polynomial(x * x, ERF)


def _erfc_above_half(x: Scalar) -> Scalar:
    x = x.at_most(ERFC_END)
    square, square_error = product_with_error(x, x)
    # x·exp(x²)·erfc(x) is nearly constant, and smooth in this ratio all the way to infinity.
    factor = careful_polynomial((x - 2) / (x + 2), ERFC) / (x + 0.5)
    return exp_of_sum(-square, -square_error) * factor
