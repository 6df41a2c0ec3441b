"""A model laid out for sweeps over all states."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import MOST_TERMS, total


class Backup(Component):
    """The state is the last axis of every array, so sweeps vectorize. Policies are laid out alike.

    `continuing` and `next_state` are `[outcome, action, state]`; the rest are `[action, state]`.
    A terminal state has no legal action.
    """

    reward: Array
    continuing: Array
    next_state: Array
    may_end: Array
    legal: Array
    start: Array
    gamma: Array
    largest_reward: Array
    exploring: Array | None
    discounted: bool | None = fields.static(doc="Whether γ < 1, if that is known when compiling.")

    @classmethod
    def of(cls, env: Environment, discounted: bool | None) -> Backup:
        model = env.model()
        legal = jnp.broadcast_to(~model.terminal[:, None], model.probability.shape[:2])
        legal = legal if model.legal is None else legal & model.legal
        probability = jnp.where(legal[..., None], model.probability, 0).T
        return cls(
            reward=total(probability * model.reward.T),
            continuing=jnp.where(model.terminated.T, 0, probability),
            next_state=model.next_state.T,
            may_end=((probability > 0) & model.terminated.T).any(0),
            legal=legal.T,
            start=model.start,
            gamma=jnp.asarray(env.gamma, float),
            largest_reward=total(probability * abs(model.reward.T)).max(),
            exploring=None,
            discounted=discounted,
        )

    @property
    def terminal(self) -> Array:
        return ~self.legal.any(0)

    def by_discount[T](self, below_one: Callable[[], T], at_one: Callable[[], T]) -> T:
        """Take the branch for this γ. Where γ is known, only that branch is compiled."""
        if self.discounted is None:
            return lax.cond(self.gamma < 1, below_one, at_one)
        return below_one() if self.discounted else at_one()

    def ahead(self, values: Array) -> Array:
        """The expected `values` of the next state. For a mask, the chance of entering it."""
        return self._mixed(
            kernels.expected_next(values.astype(float), self.continuing, self.next_state)
        )

    def action_values(self, values: Array) -> Array:
        return self.reward + self.gamma * self.ahead(values)

    def with_exploration(self, epsilon: Any) -> Backup:
        """The task in which, with probability ε, a random legal action replaces the chosen one."""
        if epsilon is None:
            return self
        mixing = self.unchecked(exploring=epsilon * evenly(self.legal))
        may_end = mixing._mixed(self.may_end.astype(float)) > 0
        return mixing.unchecked(reward=mixing._mixed(self.reward), may_end=may_end)

    def _mixed(self, by_action: Array) -> Array:
        if self.exploring is None:
            return by_action
        kept = jnp.maximum(1 - self.exploring.sum(0), 0)
        return kept * by_action + total(self.exploring * by_action)

    def best(self, action_values: Array) -> Array:
        """The largest over the legal actions; 0 in a terminal state."""
        best = largest(jnp.where(self.legal, action_values, -jnp.inf))
        return jnp.where(self.terminal, 0, best)

    def rounding(self, values: Array) -> Array:
        """The most that rounding, of the model too, can change one backup of `values`."""
        operations = sum(self.continuing.shape[:2]) + (4 if self.exploring is None else 8)
        return operations * jnp.finfo(values.dtype).eps * (self.largest_reward + abs(values).max())

    def leading_to(self, targets: Array, allowed: Array) -> Array:
        """The states from which `allowed` actions can reach `targets`."""
        return settle(lambda found: found | (allowed & (self.ahead(found) > 0)).any(0), targets)

    def looping(self, allowed: Array) -> Array:
        """The `allowed` actions with which an episode can be kept from ever leaving them."""
        return settle(lambda kept: kept & (self.ahead(~kept.any(0)) == 0), allowed)


def settle(update: Callable[[Array], Array], mask: Array) -> Array:
    """Apply a monotone `update` until `mask` stops changing."""

    def again(last_two: Any) -> Any:
        return last_two[1], update(last_two[1])

    return lax.while_loop(lambda two: (two[0] != two[1]).any(), again, (~mask, mask))[1]


def largest(terms: Array) -> Array:
    """The maximum over the first axis, term by term for the same reason as `total`."""
    if len(terms) > MOST_TERMS:
        return terms.max(0)
    return functools.reduce(lambda best, term: jnp.where(term > best, term, best), terms)


def evenly(actions: Array) -> Array:
    """The policy that mixes the `actions` of a mask equally."""
    return actions / jnp.maximum(actions.sum(0), 1).astype(float)
