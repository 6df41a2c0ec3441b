"""Eligibility traces. `decay` is γλ, or 0 at the start of an episode."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def accumulating_trace(trace: Array, features: Array, decay: ArrayLike = 1.0) -> Array:
    """z ← γλz + x (Sutton and Barto, 2018, eq. 12.5)."""
    chex.assert_equal_shape([trace, features])
    return decay * trace + features


def replacing_trace(trace: Array, features: Array, decay: ArrayLike = 1.0) -> Array:
    """z ← x where a feature is active, and γλz elsewhere (eq. 12.12)."""
    chex.assert_equal_shape([trace, features])
    return jnp.where(features != 0, features, decay * trace)
