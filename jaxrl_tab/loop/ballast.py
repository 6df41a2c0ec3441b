"""Keeping a short loop whole until LLVM vectorizes it.

LLVM first unrolls every loop that would come to under 300 instructions, and XLA has switched off
the pass that would join such code into vectors. So a row of 8 is moved one number at a time, which
takes three times as long. Ballast is dead work that makes the loop too long to unroll. LLVM sees
that it is dead only when it turns small floats into integers, which it does just before it
vectorizes, so none of it is left in the machine code.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_INSTRUCTIONS = 380  # LLVM's limit, and a margin for those that it expects to fold
_LONGEST_UNROLLED = 75  # as even a copy takes 4 instructions
_FEW_ROWS = 32


def ballasted(array: Any) -> Any:
    """`array`, to the bit, computed in vectors along its last axis if that is short."""
    *others, length = np.shape(array) or (1,)
    is_number = array.dtype in (jnp.float32, jnp.int32, jnp.uint32, jnp.float64, jnp.int64)
    # Rows of 4 fill half a vector, so LLVM does better by joining them where there are many.
    suits = 8 <= length <= _LONGEST_UNROLLED or (length == 4 and math.prod(others[1:]) <= _FEW_ROWS)
    return _with_ballast(array) if is_number and suits else array


@jax.jit
def _with_ballast(array: Array) -> Array:
    bits = heavy = lax.bitcast_convert_type(array, f"uint{8 * array.dtype.itemsize}")
    for _ in range(max(_INSTRUCTIONS // array.shape[-1] // 2 - 3, 1)):
        heavy = lax.add(lax.mul(heavy, heavy), bits)
    byte = bits.astype(jnp.uint8).astype(jnp.float32)
    return lax.bitcast_convert_type(lax.select(byte + byte == 1, heavy, bits), array.dtype)
