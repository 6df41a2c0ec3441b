"""One-step temporal-difference errors."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl_tab.kernels.actions import best_value, expected_value


def td_error(
    value: ArrayLike, reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike
) -> Array:
    """Compute the TD error of one step: δ = r + γV′ − V.

    With state values it is the error of TD(0), and with the values of the actions taken it is
    SARSA's.

    Args:
        value: The scalar estimate V where the step began.
        reward: The step's reward, a scalar.
        discount: γ, or 0 if the step terminated.
        next_value: The scalar estimate V′ where the step ended.

    Returns:
        The scalar δ.

    Examples:
        >>> import jaxrl_tab as rl
        >>> print(rl.kernels.td_error(value=1.0, reward=2.0, discount=0.5, next_value=4.0))
        3.0

    References:
        Sutton and Barto (2018), equations 6.5 and 6.7.
    """
    chex.assert_rank([value, reward, discount, next_value], 0)
    return jnp.asarray(next_value) * discount + reward - value


def q_learning_error(
    value: ArrayLike,
    reward: ArrayLike,
    discount: ArrayLike,
    next_values: Array,
    legal: Array | None = None,
) -> Array:
    """Compute Q-learning's TD error for one step: δ = r + γ max Q′ − Q.

    Args:
        value: The scalar estimate Q of the action that was taken.
        reward: The step's reward, a scalar.
        discount: γ, or 0 if the step terminated.
        next_values: The `[action]` values of the next state.
        legal: An `[action]` mask of the next state's legal actions, or `None` if all are.

    Returns:
        The scalar δ.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> print(rl.kernels.q_learning_error(1.0, 2.0, 0.5, jnp.array([0.0, 4.0, 6.0, 2.0])))
        4.0

    References:
        Sutton and Barto (2018), equation 6.8.
    """
    return td_error(value, reward, discount, best_value(next_values, legal))


def expected_sarsa_error(
    value: ArrayLike,
    reward: ArrayLike,
    discount: ArrayLike,
    next_values: Array,
    next_probabilities: Array,
) -> Array:
    """Compute Expected SARSA's TD error for one step: δ = r + γ Σ π′Q′ − Q.

    Args:
        value: The scalar estimate Q of the action that was taken.
        reward: The step's reward, a scalar.
        discount: γ, or 0 if the step terminated.
        next_values: The `[action]` values of the next state.
        next_probabilities: The target policy's `[action]` probabilities in the next state.

    Returns:
        The scalar δ.

    References:
        Sutton and Barto (2018), equation 6.9.
    """
    return td_error(value, reward, discount, expected_value(next_values, next_probabilities))
