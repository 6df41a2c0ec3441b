"""From action values to probabilities, and from probabilities to an action.

An illegal action gets probability 0 whatever the values are, NaN included.
"""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def best_value(values: Array, legal: Array | None = None) -> Array:
    """Find the largest value among the legal actions, as Q-learning's target does.

    Args:
        values: The `[action]` values of one state.
        legal: An `[action]` mask of the legal actions, or `None` if all are.

    Returns:
        The largest legal value, or 0 if no action is legal.
    """
    chex.assert_rank(values, 1)
    if legal is None:
        return jnp.max(values)
    return jnp.where(jnp.any(legal), jnp.where(legal, values, -jnp.inf).max(), 0)


def expected_value(values: Array, probabilities: Array) -> Array:
    """Average action values under a policy, as Expected SARSA's target does.

    Args:
        values: The `[action]` values of one state.
        probabilities: The policy's `[action]` probabilities in that state.

    Returns:
        The scalar Σ π(a) Q(a). An action of probability 0 adds nothing, even if its value is
        infinite or NaN.
    """
    chex.assert_equal_shape([values, probabilities])
    return jnp.sum(probabilities * jnp.where(probabilities > 0, values, 0))


def uniform(legal: Array) -> Array:
    """Give every legal action the same probability.

    Args:
        legal: An `[action]` mask of the legal actions.

    Returns:
        The `[action]` probabilities, which are all 0 if no action is legal.
    """
    chex.assert_rank(legal, 1)
    return _normalized(jnp.where(legal, 1.0, 0.0))


def greedy(values: Array, legal: Array | None = None) -> Array:
    """Share all probability equally among the legal actions that tie for the best value.

    Args:
        values: The `[action]` values of one state.
        legal: An `[action]` mask of the legal actions, or `None` if all are.

    Returns:
        The `[action]` probabilities.
    """
    is_tied = ~(values < best_value(values, legal))  # unlike ==, NaNs leave a choice
    return uniform(is_tied if legal is None else is_tied & legal)


def epsilon_greedy(values: Array, epsilon: ArrayLike, legal: Array | None = None) -> Array:
    """Mix the greedy policy with the uniform one.

    Args:
        values: The `[action]` values of one state.
        epsilon: The probability of choosing among all legal actions, the greedy ones included.
        legal: An `[action]` mask of the legal actions, or `None` if all are.

    Returns:
        The `[action]` probabilities.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> print(rl.kernels.epsilon_greedy(jnp.array([1.0, 3.0, 3.0, 2.0]), 0.5))
        [0.125 0.375 0.375 0.125]

    References:
        Sutton and Barto (2018), section 2.2.
    """
    allowed = jnp.ones(len(values), bool) if legal is None else legal
    return (1 - epsilon) * greedy(values, legal) + epsilon * uniform(allowed)


def softmax(values: Array, temperature: ArrayLike = 1.0, legal: Array | None = None) -> Array:
    """Give each legal action a probability in proportion to exp(value / temperature).

    Args:
        values: The `[action]` values or preferences of one state.
        temperature: A scalar. The policy is greedy at 0, and nears the uniform one as it grows.
        legal: An `[action]` mask of the legal actions, or `None` if all are.

    Returns:
        The `[action]` probabilities. Large values do not make them overflow.

    References:
        Sutton and Barto (2018), section 2.8.
    """
    best, sharpness = best_value(values, legal), 1 / jnp.maximum(temperature, 1e-18)
    gaps = jnp.where(values <= best, values - best, 0)
    odds = jnp.exp(jnp.nan_to_num(gaps) * sharpness)
    return _normalized(odds if legal is None else jnp.where(legal, odds, 0))


def sample(probabilities: Array, chance: ArrayLike) -> Array:
    """Turn one uniform random number into a draw from a discrete distribution.

    Args:
        probabilities: The `[outcome]` probabilities. They need not sum to exactly 1.
        chance: A scalar drawn uniformly from [0, 1), such as `jax.random.uniform(key)`.

    Returns:
        The index of the outcome, as an int32 scalar. Rounding never selects an outcome of
        probability 0.
    """
    chex.assert_rank(probabilities, 1)
    sums = jnp.cumsum(probabilities)
    # A parallel cumsum may move where it adds 0, so a count of the sums passed could land there.
    reached = (sums[:-1] <= chance * sums[-1]) & (probabilities[1:] > 0)
    return jnp.where(reached, jnp.arange(1, len(sums), dtype=jnp.int32), 0).max(initial=0)


def cumulative(probabilities: Array) -> Array:
    """Running sums over the last axis that end at exactly 1 and are flat where nothing is added."""
    sums = jnp.where(probabilities > 0, jnp.cumsum(probabilities, axis=-1), 0)
    sums = lax.cummax(sums, axis=sums.ndim - 1)
    return jnp.where(sums < sums[..., -1:], sums / sums[..., -1:], 1)


def _normalized(odds: Array) -> Array:
    """Odds of which the largest is 1, or all are 0, as probabilities."""
    return odds * (1 / jnp.maximum(odds.sum(), 1))
