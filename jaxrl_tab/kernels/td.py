"""One-step temporal-difference errors.

`discount` is γ, or 0 if the step terminated. Gradients flow through every argument: apply
`jax.lax.stop_gradient` to the next values yourself to differentiate a semi-gradient loss.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl_tab.kernels.actions import best_value, expected_value


def td_error(
    value: ArrayLike, reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike
) -> Array:
    """δ = r + γV′ − V. On action values it is SARSA's (Sutton and Barto, 2018, eq. 6.5, 6.7)."""
    chex.assert_rank([value, reward, discount, next_value], 0)
    return jnp.asarray(next_value) * discount + reward - value


def q_learning_error(
    value: ArrayLike,
    reward: ArrayLike,
    discount: ArrayLike,
    next_values: Array,
    legal: Array | None = None,
) -> Array:
    """δ = r + γ max Q′ − Q, over the next state's legal actions (eq. 6.8)."""
    return td_error(value, reward, discount, best_value(next_values, legal))


def expected_sarsa_error(
    value: ArrayLike,
    reward: ArrayLike,
    discount: ArrayLike,
    next_values: Array,
    next_probabilities: Array,
) -> Array:
    """δ = r + γ Σ π′Q′ − Q (eq. 6.9)."""
    return td_error(value, reward, discount, expected_value(next_values, next_probabilities))
