"""Eligibility traces."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def accumulating_trace(trace: Array, features: Array, decay: ArrayLike = 1.0) -> Array:
    """Decay an eligibility trace and add this step's features to it: z ← γλz + x.

    Args:
        trace: The trace z before this step, of any shape.
        features: The features x of this step, of the same shape.
        decay: γλ, or 0 at the start of an episode.

    Returns:
        The new trace.

    References:
        Sutton and Barto (2018), equation 12.5.
    """
    chex.assert_equal_shape([trace, features])
    return decay * trace + features


def replacing_trace(trace: Array, features: Array, decay: ArrayLike = 1.0) -> Array:
    """Decay an eligibility trace, and set it to x wherever a feature is not 0.

    It is meant for binary features, such as a table or tiles. Unlike an accumulating trace, it does
    not grow when a feature is visited again and again.

    Args:
        trace: The trace z before this step, of any shape.
        features: The features x of this step, of the same shape.
        decay: γλ, or 0 at the start of an episode.

    Returns:
        The new trace.

    References:
        Sutton and Barto (2018), equation 12.12.
    """
    chex.assert_equal_shape([trace, features])
    return jnp.where(features != 0, features, decay * trace)
