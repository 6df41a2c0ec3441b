"""From action values to probabilities, and from probabilities to an action.

`legal` masks the actions that are allowed; `None` allows all. An illegal action gets probability 0
whatever the values are, NaN included.
"""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def best_value(values: Array, legal: Array | None = None) -> Array:
    """The largest value among the legal actions, or 0 if there is none."""
    chex.assert_rank(values, 1)
    if legal is None:
        return jnp.max(values)
    return jnp.where(jnp.any(legal), jnp.where(legal, values, -jnp.inf).max(), 0)


def expected_value(values: Array, probabilities: Array) -> Array:
    """Σ πQ. An action of probability 0 adds nothing, whatever its value."""
    chex.assert_equal_shape([values, probabilities])
    return jnp.sum(probabilities * jnp.where(probabilities > 0, values, 0))


def uniform(legal: Array) -> Array:
    """Equal probability for each action in the mask."""
    chex.assert_rank(legal, 1)
    return _normalized(jnp.where(legal, 1.0, 0.0))


def greedy(values: Array, legal: Array | None = None) -> Array:
    """Equal probability for each action that ties for the best value."""
    is_tied = ~(values < best_value(values, legal))  # unlike ==, NaNs leave a choice
    return uniform(is_tied if legal is None else is_tied & legal)


def epsilon_greedy(values: Array, epsilon: ArrayLike, legal: Array | None = None) -> Array:
    """Greedy, but with probability ε any legal action (Sutton and Barto, 2018, section 2.2)."""
    allowed = jnp.ones(len(values), bool) if legal is None else legal
    return (1 - epsilon) * greedy(values, legal) + epsilon * uniform(allowed)


def softmax(values: Array, temperature: ArrayLike = 1.0, legal: Array | None = None) -> Array:
    """Probability in proportion to exp(value / temperature) (Sutton and Barto, section 2.8)."""
    best, sharpness = best_value(values, legal), 1 / jnp.maximum(temperature, 1e-18)
    gaps = jnp.where(values <= best, values - best, 0)
    odds = jnp.exp(jnp.nan_to_num(gaps) * sharpness)
    return _normalized(odds if legal is None else jnp.where(legal, odds, 0))


def sample(probabilities: Array, chance: ArrayLike) -> Array:
    """The outcome that `chance`, uniform on [0, 1), selects. Never one of probability 0."""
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
