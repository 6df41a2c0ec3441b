"""log and its relatives. Each writes its argument as 2**k·(1 + f), with √½ ≤ 1 + f < √2."""

import math

from jaxrl_tab.compiler.elementary.coefficients import ATANH, LN2_PARTS, LOG
from jaxrl_tab.compiler.elementary.floats import polynomial, power_of_two, times_sign
from jaxrl_tab.compiler.elementary.scalar import Scalar, where

LN2 = math.log(2)
# Above this, 1 vanishes beside x in both precisions, and up to it x² is finite.
HUGE = 2.0**60


def log(x: Scalar) -> Scalar:
    k, significand = decompose(x)
    return _assemble(k, significand - 1)


def log_of_normal(x: Scalar) -> Scalar:
    """A cheaper log, for an `x` that is positive, finite and not subnormal."""
    k, significand = _decompose_normal(x)
    return _assemble(k.astype(x.dtype), significand - 1)


def log2(x: Scalar) -> Scalar:
    k, significand = decompose(x)
    return _assemble_base_two(k, significand - 1)


def log1p(x: Scalar) -> Scalar:
    return _with_edges_of_log1p(x, _assemble(*_decompose_one_plus(x)))


def log2p1(x: Scalar) -> Scalar:
    return _with_edges_of_log1p(x, _assemble_base_two(*_decompose_one_plus(x)))


def asinh(x: Scalar) -> Scalar:
    size = abs(x)
    square = size * size
    return times_sign(_log1p_or_log_of_double(size + square / (1 + (1 + square).sqrt()), size), x)


def acosh(x: Scalar) -> Scalar:
    excess = where(x < 1, math.nan, x - 1)
    return _log1p_or_log_of_double(excess + (excess * excess + 2 * excess).sqrt(), x)


def atanh(x: Scalar) -> Scalar:
    size = abs(x)
    return times_sign(0.5 * log1p(2 * size / (1 - size)), x)


def decompose(x: Scalar) -> tuple[Scalar, Scalar]:
    """k, as a float, and 1 + f. Where log(x) is infinite or NaN, k is that, and f is finite."""
    is_small = x < 2.0 ** (1 - x.exponent_bias)
    k, significand = _decompose_normal(x * where(is_small, x.constant(2.0**x.fraction_bits), 1))
    small_offset = where(x > 0, -x.fraction_bits, _pole_or_nan(x.equals(0), x))
    offset = where(is_small, small_offset, where(x < math.inf, 0, x))
    return k.astype(x.dtype) + offset, significand


def _decompose_normal(x: Scalar) -> tuple[Scalar, Scalar]:
    bits = x.to_bits()
    root_half_bits = x.constant(math.sqrt(0.5)).value.view(bits.dtype)
    k = (bits - root_half_bits) >> x.fraction_bits
    # Only 32-bit integers convert to floats in one vector instruction everywhere.
    return k.astype("int32"), (bits - (k << x.fraction_bits)).from_bits()


def _decompose_one_plus(x: Scalar) -> tuple[Scalar, Scalar]:
    """k and f of 1 + x. f comes from `x` itself, so the rounding of the sum does not matter."""
    k, _ = _decompose_normal(1 + x)
    # 2**-k is subnormal for the largest `x`, which `power_of_two` cannot make.
    scale = 0.25 * power_of_two((2 - k).astype(f"int{x.width}"))
    return k.astype(x.dtype), x * scale + (scale - 1)


def _with_edges_of_log1p(x: Scalar, result: Scalar) -> Scalar:
    result = where(x.equals(0) | x.equals(math.inf), x, result)
    return where(x > -1, result, _pole_or_nan(x.equals(-1), x))


def _pole_or_nan(is_pole: Scalar, like: Scalar) -> Scalar:
    return where(is_pole, like.constant(-math.inf), math.nan)


def _log1p_or_log_of_double(argument: Scalar, x: Scalar) -> Scalar:
    """log1p(argument), which tends to log(2x), without the overflow in `argument`."""
    is_huge = x > HUGE
    return log1p(where(is_huge, x, argument)) + where(is_huge, x.constant(LN2), 0)


def _curvature(f: Scalar) -> Scalar:
    """log(1 + f) − f."""
    if f.width == 32:
        return f * f * polynomial(f, LOG)
    # In 64 bits a division saves 14 terms: log(1 + f) = 2 atanh(s), and 2s = f − f·s.
    s = f / (2 + f)
    square, half_f_square = s * s, 0.5 * f * f
    return s * (half_f_square + square * polynomial(square, ATANH)) - half_f_square


def _assemble(k: Scalar, f: Scalar) -> Scalar:
    # Both parts are positive, so an infinite k comes through.
    ln2_head, ln2_tail = LN2_PARTS[f.width]
    return k * ln2_head + (f + (k * ln2_tail + _curvature(f)))


def _assemble_base_two(k: Scalar, f: Scalar) -> Scalar:
    curvature = _curvature(f)
    return k + (f + (curvature + (f + curvature) * (1 / LN2 - 1)))
