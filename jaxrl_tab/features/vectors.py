"""Features written out in full."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features.base import Active


def as_vector(active: Active, size: int) -> Array:
    """Write out all the features of one observation, whether they are sparse or dense.

    Use it in an update that needs the whole vector x. Its cost grows with the number of features,
    however few of them are active.

    Args:
        active: What `Features.encode` returned.
        size: The number of features, from `Features.size`.

    Returns:
        The `[feature]` vector.
    """
    return jnp.zeros(size).at[active.indices].set(1) if active.vector is None else active.vector
