"""Operations on the bits of numbers: the total order of floats, and casts between widths."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def total_order_rank(x: Array) -> Array:
    """Integers in the order of `x`, where -NaN < -inf < -0 < 0 < inf < NaN."""
    if jnp.issubdtype(x.dtype, jnp.complexfloating):
        raise NotImplementedError("ordering complex numbers")
    if x.dtype == jnp.bool_:
        return x.astype(jnp.int32)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    signed = np.dtype(f"int{_width(x.dtype)}")
    bits = lax.bitcast_convert_type(x, signed)
    return jnp.where(bits < 0, bits ^ np.iinfo(signed).max, bits)


def equal_in_total_order(x: Array, y: Array) -> Array:
    return total_order_rank(x) == total_order_rank(y)


def less_in_total_order(x: Array, y: Array) -> Array:
    return total_order_rank(x) < total_order_rank(y)


def at_most_in_total_order(x: Array, y: Array) -> Array:
    return total_order_rank(x) <= total_order_rank(y)


def bitcast_between_widths(operand: Array, *, new_dtype: Any) -> Array:
    """The narrow side has one more axis, with the least significant part first."""
    old_width, new_width = _width(operand.dtype), _width(new_dtype)
    narrow, wide = sorted((old_width, new_width))
    shifts = np.arange(0, wide, narrow, dtype=f"uint{wide}")
    bits = lax.bitcast_convert_type(operand, np.dtype(f"uint{old_width}"))
    if new_width < old_width:
        parts = bits[..., None] >> lax.expand_dims(shifts, range(bits.ndim))
        return lax.bitcast_convert_type(parts.astype(f"uint{narrow}"), new_dtype)
    parts = bits.astype(shifts.dtype) << lax.expand_dims(shifts, range(bits.ndim - 1))
    return lax.bitcast_convert_type(lax.reduce_or(parts, (bits.ndim - 1,)), new_dtype)


def reduce_precision(x: Array, *, exponent_bits: int, mantissa_bits: int) -> Array:
    """Rounds to even. What the narrower exponent cannot hold becomes infinite, or 0."""
    info, rounded = jnp.finfo(x.dtype), x
    if (dropped := info.nmant - mantissa_bits) > 0:
        bits = lax.bitcast_convert_type(x, np.dtype(f"uint{info.bits}"))
        bits += (1 << dropped - 1) - 1 + (bits >> dropped & 1)
        rounded = lax.bitcast_convert_type(bits >> dropped << dropped, x.dtype)
    if exponent_bits < info.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, jnp.abs(rounded)
        rounded = jnp.where(size < 2.0 ** (1 - bias), jnp.copysign(0, x), rounded)
        rounded = jnp.where(size >= 2.0 ** (bias + 1), jnp.copysign(np.inf, x), rounded)
    return jnp.where(jnp.isnan(x), x, rounded)


def _width(dtype: Any) -> int:
    width = (jnp.finfo if jnp.issubdtype(dtype, jnp.floating) else jnp.iinfo)(dtype).bits
    if width < 8:
        raise NotImplementedError("numbers of less than a byte")
    return width
