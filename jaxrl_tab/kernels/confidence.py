"""Confidence bounds on a mean."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_NEWTON_STEPS = {32: 4, 64: 5}  # by the width of a number: enough to leave only rounding


def kl_upper_bound(mean: ArrayLike, divergence: ArrayLike) -> Array:
    """Find the largest q with kl(`mean`, q) ≤ `divergence`, which is the index of KL-UCB.

    Here kl(p, q) = p ln(p / q) + (1 − p) ln((1 − p) / (1 − q)) is the divergence between two coins.

    Args:
        mean: Means from 0 to 1, of any shape.
        divergence: Finite numbers of at least 0, of the same shape, or a scalar.

    Returns:
        q for each mean, from that mean to 1.

    Examples:
        >>> import jaxrl_tab as rl
        >>> round(rl.kernels.kl_upper_bound(0.5, 0.2).item(), 5)
        0.78709

    References:
        Garivier and Cappé (2011), *The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond*.
    """
    mean = jnp.asarray(mean, float)
    limits = jnp.finfo(mean.dtype)
    p, room, allowed = (jnp.maximum(x, limits.eps**2) for x in (mean, 1 - mean, divergence))

    # The unknown is the share of the room above p that q takes. As kl is convex in it, Newton's
    # method descends to the root from any upper bound. These suit a small and a large divergence.
    gap = jnp.minimum(jnp.sqrt(2 * allowed * room), allowed + jnp.sqrt(allowed * (allowed + 2 * p)))
    left = jnp.exp((p * jnp.log(p) - allowed) / room)
    share = jnp.minimum(jnp.minimum(gap / room, 1 - left + limits.eps), 1 - limits.epsneg)
    for _ in range(_NEWTON_STEPS[limits.bits]):
        gap = share * room
        excess = -p * jnp.log1p(gap / p) - room * jnp.log1p(-share) - allowed
        share -= jnp.maximum(excess, 0) * (p + gap) * (1 - share) / gap
    return mean + share * (1 - mean)
