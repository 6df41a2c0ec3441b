"""Bellman backups over a table of outcomes."""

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
    """Average the next state's value over the outcomes of a step: Σ p(s′) V(s′).

    Args:
        values: The `[state]` values.
        continuing: The `[outcome, ...]` probabilities, with 0 for an outcome that terminates. The
            other axes are yours to choose, such as action and state.
        next_state: The state that each outcome leads to, of the same shape. Each must be a valid
            index of `values`, as this is not checked.

    Returns:
        The expected values, shaped like `continuing` without its first axis.
    """
    chex.assert_rank(values, 1)
    chex.assert_equal_shape([continuing, next_state])
    successors = jnp.asarray(values).at[next_state.astype(jnp.uint32)].get(mode="promise_in_bounds")
    return total(continuing * successors)


def bellman_backup(
    values: Array, reward: Array, gamma: ArrayLike, continuing: Array, next_state: Array
) -> Array:
    """Compute action values from state values and a model: Q = r + γ Σ p(s′) V(s′).

    Maximize the result over actions for a sweep of value iteration, or average it under a policy
    for a sweep of policy evaluation.

    Args:
        values: The `[state]` values.
        reward: The expected rewards, shaped like `continuing` without its first axis.
        gamma: The discount, a scalar.
        continuing: The `[outcome, ...]` probabilities, with 0 for an outcome that terminates. The
            other axes are yours to choose, such as action and state.
        next_state: The state that each outcome leads to, of the same shape. Each must be a valid
            index of `values`, as this is not checked.

    Returns:
        The action values, shaped like `reward`.

    References:
        Sutton and Barto (2018), equation 4.6.
    """
    return reward + gamma * expected_next(values, continuing, next_state)
