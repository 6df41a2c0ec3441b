"""From action values to probabilities, and from probabilities to an action.

`legal` masks the actions that are allowed; `None` allows all. An illegal action gets probability 0
whatever the values are, NaN included.
"""

import itertools

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl_tab.core.batching import pin
from jaxrl_tab.core.unrolled import LONGEST, each, entries, largest, total


def best_value(values: Array, legal: Array | None = None) -> Array:
    """The largest value among the legal actions, or 0 if there is none."""
    chex.assert_rank(values, 1)
    if legal is None:
        return largest(values)
    best = largest(each(lambda value, allowed: jnp.where(allowed, value, -jnp.inf), values, legal))
    return jnp.where(largest(legal), best, 0)


def expected_value(values: Array, probabilities: Array) -> Array:
    """Σ πQ. An action of probability 0 adds nothing, whatever its value."""
    chex.assert_equal_shape([values, probabilities])
    return total(each(lambda value, p: p * jnp.where(p > 0, value, 0), values, probabilities))


def uniform(legal: Array) -> Array:
    """Equal probability for each action in the mask."""
    chex.assert_rank(legal, 1)
    return _normalized(each(lambda allowed: jnp.where(allowed, 1.0, 0.0), legal))


def greedy(values: Array, legal: Array | None = None) -> Array:
    """Equal probability for each action that ties for the best value."""
    best = best_value(values, legal)

    def is_tied(value: Array, allowed: Array) -> Array:
        return jnp.where((value < best) | ~allowed, 0.0, 1.0)  # unlike ==, NaNs leave a choice

    return _normalized(each(is_tied, values, _mask(values, legal)))


def epsilon_greedy(values: Array, epsilon: ArrayLike, legal: Array | None = None) -> Array:
    """Greedy, but with probability ε any legal action (Sutton and Barto, 2018, section 2.2)."""
    return each(
        lambda exploit, explore: (1 - epsilon) * exploit + epsilon * explore,
        greedy(values, legal),
        uniform(_mask(values, legal)),
    )


def softmax(values: Array, temperature: ArrayLike = 1.0, legal: Array | None = None) -> Array:
    """Probability in proportion to exp(value / temperature) (Sutton and Barto, section 2.8)."""
    best, sharpness = best_value(values, legal), 1 / jnp.maximum(temperature, 1e-18)

    def odds_of(value: Array, allowed: Array) -> Array:
        gap = jnp.where(value <= best, value - best, 0)
        return jnp.where(allowed, jnp.exp(jnp.nan_to_num(gap) * sharpness), 0)

    return _normalized(jnp.asarray(pin(entries(each(odds_of, values, _mask(values, legal))))))


def sample(probabilities: Array, chance: ArrayLike) -> Array:
    """The outcome that `chance`, uniform on [0, 1), selects. Never one of probability 0."""
    chex.assert_rank(probabilities, 1)
    if len(probabilities) > LONGEST:
        bounds = cumulative(probabilities)
        return jnp.sum(bounds[:-1] <= chance, dtype=jnp.int32)
    *partial_sums, whole = itertools.accumulate(probabilities)
    passed = (partial_sum <= chance * whole for partial_sum in partial_sums)
    return sum((flag.astype(jnp.int32) for flag in passed), jnp.int32(0))


def cumulative(probabilities: Array) -> Array:
    """Running sums over the last axis that end at exactly 1 and are flat where nothing is added."""
    sums = jnp.where(probabilities > 0, jnp.cumsum(probabilities, axis=-1), 0)
    sums = lax.cummax(sums, axis=sums.ndim - 1)
    return jnp.where(sums < sums[..., -1:], sums / sums[..., -1:], 1)


def _mask(values: Array, legal: Array | None) -> Array:
    return jnp.ones(len(values), bool) if legal is None else legal


def _normalized(odds: Array) -> Array:
    """Odds of which the largest is 1, or all are 0, as probabilities."""
    share = 1 / jnp.maximum(total(odds), 1)
    return each(lambda entry: entry * share, odds)
