"""Features written out in full."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features.base import Active


def as_vector(active: Active, size: int) -> Array:
    """All `size` features of one observation, whether they are sparse or dense."""
    return jnp.zeros(size).at[active.indices].set(1) if active.vector is None else active.vector
