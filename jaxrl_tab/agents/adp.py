"""Adaptive dynamic programming: count what follows, and plan on the counts.

See Russell and Norvig, *Artificial Intelligence: A Modern Approach*, on reinforcement learning.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import while_any_run
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition, model_or_none
from jaxrl_tab.policies import (
    ExplorationFunction,
    FixedPolicy,
    Policy,
    Situation,
    as_policy,
    evaluated,
)

_MOST_OUTCOMES = 2**24


class Learned(NamedTuple):
    """A model and its values by `[action, state]`, with outcomes by `[slot, action, state]`.

    An outcome takes the first free slot when it is first seen. One that terminates needs none.
    """

    next_state: Array
    times_seen: Array
    slots_taken: Array
    tries: Array
    mean_reward: Array
    values: Array

    @classmethod
    def empty(cls, outcomes: int, actions: int, states: int) -> Learned:
        by_slot = jnp.zeros((outcomes, actions, states), jnp.int32)
        zeros = jnp.zeros((actions, states))
        return cls(by_slot, by_slot, jnp.int32(0), zeros.astype(jnp.int32), zeros, zeros)

    def observe(self, step: Transition, action: Any) -> Learned:
        pair = action, step.observation
        known, seen = self.next_state[:, *pair], self.times_seen[:, *pair]
        slot = jnp.argmax((known == step.next_observation) | (seen == 0)).astype(jnp.int32)
        surprise = (step.reward - self.mean_reward[pair]) / (self.tries[pair] + 1)
        return self._replace(
            next_state=self.next_state.at[slot, *pair].set(
                jnp.where(step.terminated, known[slot], step.next_observation)
            ),
            times_seen=self.times_seen.at[slot, *pair].add((~step.terminated).astype(jnp.int32)),
            slots_taken=jnp.maximum(self.slots_taken, slot + 1),
            tries=self.tries.at[pair].add(1),
            mean_reward=self.mean_reward.at[pair].add(surprise),
        )

    def planned(self, gamma: Any, sweeps: int, state_values: Callable[[Array], Array]) -> Learned:
        """After `sweeps` backups of every state. An untried action leads nowhere and pays 0."""
        weight = gamma / jnp.maximum(self.tries, 1).astype(float)

        def sweep(_: Any, values: Array) -> Array:
            return self.mean_reward + weight * self._summed_ahead(state_values(values))

        return self._replace(values=lax.fori_loop(0, sweeps, sweep, self.values))

    def _summed_ahead(self, values: Array) -> Array:
        """The `values` of all the successors seen. Most slots stay empty, and are skipped."""

        def add_slot(now: Any) -> Any:
            slot, total, model, values = now
            seen, successors = model.times_seen[slot], model.next_state[slot]
            return slot + 1, total + seen * values[successors], model, values

        first = jnp.int32(0), jnp.zeros_like(self.values), self, values
        done = while_any_run(
            lambda now: now[0] < now[2].slots_taken, add_slot, first, len(self.next_state)
        )
        return done[1]


class _ADP(TabularAgent, base=True):
    policy: Policy
    sweeps: int = fields.integer(
        10, 1, 10**5, static=True, doc="Backups of all states after a step."
    )

    def _model_shape(self, env: Environment) -> tuple[int, int, int]:
        """Of the true model it uses only the most outcomes that an action has, to size its own."""
        states, actions = self.shape(env)
        model = jax.eval_shape(model_or_none, env)
        outcomes = states if model is None else model.probability.shape[2]
        if self.predicts:
            outcomes, actions = outcomes * actions, 1
        return min(outcomes, states), actions, states

    def check(self, env: Environment) -> None:
        outcomes, actions, states = self._model_shape(env)
        if (size := outcomes * actions * states) > _MOST_OUTCOMES:
            cause = f"its model would hold {size:,} outcomes; the limit is {_MOST_OUTCOMES:,}"
            raise self.error("env", cause)
        self.policy.check(env)

    def init(self, env: Environment, key: Array) -> Learned:
        return Learned.empty(*self._model_shape(env))

    def step_cost(self, env: Environment) -> float:
        outcomes, actions, states = self._model_shape(env)
        return self.sweeps * outcomes * actions * states

    def act(
        self, env: Environment, state: Learned, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        values, visits = (
            jnp.broadcast_to(table[:, observation].astype(float), env.num_actions)
            for table in (state.values, state.tries)
        )
        legal = env.legal_actions(observation)
        return self.policy.decide(key, Situation(observation, values, legal, clock, visits))


class PassiveADP(_ADP):
    """Learns where a fixed policy leads from each state, and solves for its values."""

    predicts: ClassVar[bool] = True

    policy: FixedPolicy = evaluated()

    def learn(self, env: Environment, state: Learned, key: Array, step: Transition) -> Learned:
        return state.observe(step, 0).planned(env.gamma, self.sweeps, lambda values: values[0])

    def weights(self, state: Learned) -> Array:
        return state.values[0]

    def target_policy(self) -> FixedPolicy:
        return self.policy


class ActiveADP(_ADP):
    """Learns a model of every action, and does value iteration on it.

    With an `ExplorationFunction` it backs up optimistic values, so that it heads for what it has
    not tried. `Greedy`, `EpsilonGreedy` and `Uniform` give the greedy and the random agents.
    """

    policy: Policy = fields.part(
        ExplorationFunction(), Policy, coerce=as_policy, doc="How it acts."
    )

    def learn(self, env: Environment, state: Learned, key: Array, step: Transition) -> Learned:
        state = state.observe(step, step.action)
        legal = jax.vmap(env.legal_actions, out_axes=1)(jnp.arange(self.shape(env)[0]))

        def best(values: Array) -> Array:
            appraised = self.policy.appraise(values, state.tries)
            if legal is None:
                return appraised.max(0)
            return jax.vmap(kernels.best_value, 1)(appraised, legal)

        return state.planned(env.gamma, self.sweeps, best)

    def weights(self, state: Learned) -> Array:
        return state.values.T
