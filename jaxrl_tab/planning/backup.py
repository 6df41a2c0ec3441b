"""A model laid out for sweeps over all states."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import MOST_TERMS, total

_MOST_STATES_TO_ELIMINATE = 1024


class Backup(Component):
    """The state is the last axis of every array, so sweeps vectorize. Policies are laid out alike.

    `continuing` and `next_state` are `[outcome, action, state]`; the rest are `[action, state]`,
    or by state. A terminal state has no legal action. `cancelled` is how much of a state's rewards
    cancels in their means, which rounding still depends on. So it does on `terms`: the outcomes
    plus the actions, before any padding.
    """

    reward: Array
    continuing: Array
    next_state: Array
    may_end: Array
    legal: Array
    start: Array
    gamma: Array
    cancelled: Array
    terms: Array
    exploring: Array | None
    discounted: bool | None = fields.static(doc="Whether γ < 1, if that is known when compiling.")
    calls_host: bool = fields.static(doc="Whether SciPy may help, as it cannot under `vmap`.")

    @classmethod
    def of(cls, env: Environment, discounted: bool | None, calls_host: bool = False) -> Backup:
        model = env.model()
        legal = jnp.broadcast_to(~model.terminal[:, None], model.probability.shape[:2])
        legal = legal if model.legal is None else legal & model.legal
        probability = jnp.where(legal[..., None], model.probability, 0).T
        earned = probability * jnp.where(probability == 0, 0, model.reward.T)
        gains, losses = total(jnp.maximum(earned, 0)), total(jnp.maximum(-earned, 0))
        return cls(
            reward=total(earned),
            continuing=jnp.where(model.terminated.T, 0, probability),
            next_state=model.next_state.T.clip(0, model.num_states - 1),
            may_end=((probability > 0) & model.terminated.T).any(0),
            legal=legal.T,
            start=model.start,
            gamma=jnp.asarray(env.gamma, float),
            cancelled=2 * largest(jnp.minimum(gains, losses)),
            terms=jnp.asarray(sum(probability.shape[:2]), float),
            exploring=None,
            discounted=discounted,
            calls_host=calls_host,
        )

    @property
    def terminal(self) -> Array:
        return ~self.legal.any(0)

    @property
    def is_for_elimination(self) -> bool:
        """Whether sparse LU solves a linear system sooner than sweeps could be compiled."""
        return self.calls_host and len(self.start) <= _MOST_STATES_TO_ELIMINATE

    @property
    def precision(self) -> Any:
        """The most that rounding, of the model too, changes a backup, as a share of its terms."""
        operations = self.terms + (4 if self.exploring is None else 8)
        return operations * jnp.finfo(self.reward.dtype).eps

    def by_discount[T](self, below_one: Callable[[], T], at_one: Callable[[], T]) -> T:
        """Take the branch for this γ. Where γ is known, only that branch is compiled."""
        if self.discounted is None:
            return lax.cond(self.gamma < 1, below_one, at_one)
        return below_one() if self.discounted else at_one()

    def ahead(self, values: Array) -> Array:
        """The expected `values` of the next state. For a mask, the chance of entering it."""
        return self.mixed(
            kernels.expected_next(values.astype(float), self.continuing, self.next_state)
        )

    def onward(self, policy: Array, visits: Array) -> Array:
        """Where `visits` to each state go in one step of `policy`."""
        return jax.linear_transpose(lambda v: total(policy * self.ahead(v)), visits)(visits)[0]

    def action_values(self, values: Array) -> Array:
        return self.reward + self.gamma * self.ahead(values)

    def extended_action_values(self, values: Array) -> Array:
        """`action_values` where, at γ = 1, some `values` may be infinite or NaN."""

        def extremes() -> Array:
            rises, falls = (
                jnp.where(self.ahead((values == extreme) | jnp.isnan(values)) > 0, extreme, 0)
                for extreme in (jnp.inf, -jnp.inf)
            )
            return rises + falls

        endless = self.by_discount(lambda: jnp.zeros_like(self.reward), extremes)
        return self.action_values(finite_part(values)) + endless

    def roundings(self, values: Array) -> Array:
        """The most that rounding can change each of the `action_values`."""
        terms = abs(self.reward) + self.cancelled[None] + self.gamma * self.ahead(abs(values))
        return self.precision * terms + jnp.finfo(terms.dtype).tiny

    def best(self, action_values: Array) -> Array:
        """The largest over the legal actions; 0 in a terminal state."""
        best = largest(jnp.where(self.legal, action_values, -jnp.inf))
        return jnp.where(self.terminal, 0, best)

    def with_exploration(self, epsilon: Any) -> Backup:
        """The task in which, with probability ε, a random legal action replaces the chosen one."""
        if epsilon is None:
            return self
        exploring = epsilon * evenly(self.legal)
        mixing = self.unchecked(exploring=exploring)
        return mixing.unchecked(
            reward=mixing.mixed(self.reward),
            may_end=mixing.mixed(self.may_end.astype(float)) > 0,
            cancelled=self.cancelled + 2 * total(exploring * abs(self.reward)),
        )

    def mixed(self, by_action: Array) -> Array:
        """What each action brings on average, when exploration may replace it."""
        if self.exploring is None:
            return by_action
        return self._kept * by_action + total(self.exploring * by_action)

    def moves(self, policy: Array) -> Array:
        """The chance of each `[outcome, action, state]` under `policy`, exploration included."""
        if self.exploring is not None:
            policy = self._kept * policy + self.exploring * policy.any(0)[None]
        return self.continuing * policy[None]

    @property
    def _kept(self) -> Array:
        return jnp.maximum(1 - self.exploring.sum(0), 0)[None]  # type: ignore[union-attr]

    def lowered(self, offset: Array) -> Backup:
        """The task whose values are all `offset` less than this one's."""
        leaving = 1 - self.ahead(~self.terminal)
        leaves = self.may_end | (leaving > self.precision)
        leak = jnp.where(self.legal, 1 - self.gamma + jnp.where(leaves, self.gamma * leaving, 0), 0)
        cancelled = self.cancelled + 2 * abs(offset) * self.best(leak + leaves)
        return self.unchecked(reward=self.reward - offset * leak, cancelled=cancelled)


def finite_part(values: Array) -> Array:
    return jnp.where(jnp.isfinite(values), values, 0)


def largest(terms: Array) -> Array:
    """The maximum over the first axis, term by term for the same reason as `total`."""
    if len(terms) > MOST_TERMS:
        return terms.max(0)
    return functools.reduce(lambda best, term: jnp.where(term > best, term, best), terms)


def evenly(actions: Array) -> Array:
    """The policy that mixes the `actions` of a mask equally."""
    return actions / jnp.maximum(actions.sum(0), 1).astype(float)[None]


def only(actions: Array, count: int) -> Array:
    """The `[action, state]` mask of one action for each state."""
    return jax.nn.one_hot(actions, count, dtype=bool, axis=0)
