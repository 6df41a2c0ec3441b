"""Bellman backups over a table of outcomes.

The arrays have the outcome on their first axis, followed by any others, such as action and state.
`continuing` is an outcome's probability, or 0 if it terminates.
"""

import functools

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

MOST_TERMS = 32


def total(terms: Array) -> Array:
    """The sum over the first axis. Term by term, XLA fuses a short one into the sweep round it."""
    return functools.reduce(jnp.add, terms) if len(terms) <= MOST_TERMS else terms.sum(0)


def expected_next(values: Array, continuing: Array, next_state: Array) -> Array:
    """Σ p(s′) V(s′)."""
    chex.assert_rank(values, 1)
    chex.assert_equal_shape([continuing, next_state])
    successors = jnp.asarray(values).at[next_state.astype(jnp.uint32)].get(mode="promise_in_bounds")
    return total(continuing * successors)


def bellman_backup(
    values: Array, reward: Array, gamma: ArrayLike, continuing: Array, next_state: Array
) -> Array:
    """Q = r + γ Σ p(s′) V(s′), with the expected `reward` (Sutton and Barto, 2018, eq. 4.6)."""
    return reward + gamma * expected_next(values, continuing, next_state)
