"""Ending a decay before it reaches the subnormal numbers, which some processors are slow with."""

import jax
import jax.numpy as jnp
from jax import Array


@jax.custom_jvp
def faded(x: Array) -> Array:
    """`x`, or 0 where its product with an ordinary number could be subnormal: 1e-31 in float32."""
    limits = jnp.finfo(x.dtype)
    return jnp.where(abs(x) < limits.tiny / limits.eps, 0, x)


faded.defjvps(lambda tangent, result, x: tangent)  # or a trace of 0 would have no gradient
