"""Learning from a remembered model."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearControl
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition, state_count
from jaxrl_tab.weights import Weights


class Outcome(NamedTuple):
    """What followed a state and action.

    Attributes:
        pair: The two as one number: state · actions + action.
        reward: The reward.
        discount: γ, or 0 on termination.
        next_state: The successor.
    """

    pair: Array
    reward: Array
    discount: Array
    next_state: Array


class Memory(NamedTuple):
    """A model that remembers the latest outcome of each state and action.

    Attributes:
        outcomes: An `Outcome` of `[pair]` arrays, in the order in which the pairs were first tried.
        places: Where each pair stands in those, counted from 1, or 0 if it is untried.
        tried: How many pairs have been.
    """

    outcomes: Outcome
    places: Array
    tried: Array

    @classmethod
    def empty(cls, pairs: int) -> Memory:
        whole, real = jnp.zeros(pairs, jnp.int32), jnp.zeros(pairs)
        return cls(Outcome(whole, real, real, whole), whole, jnp.int32(0))

    def noting(self, outcome: Outcome) -> Memory:
        place = self.places[outcome.pair]
        place = jnp.where(place > 0, place, self.tried + 1)
        outcomes = jax.tree.map(
            lambda old, new: old.at[place - 1].set(jnp.asarray(new, old.dtype)),
            self.outcomes,
            outcome,
        )
        return Memory(
            outcomes, self.places.at[outcome.pair].set(place), jnp.maximum(self.tried, place)
        )

    def sample(self, key: Array) -> Outcome:
        place = jax.random.randint(key, (), 0, self.tried, jnp.int32)
        return jax.tree.map(lambda column: column[place], self.outcomes)


class DynaState(NamedTuple):
    """What `DynaQ` has learned.

    Attributes:
        weights: The weights of the action values.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        model: The latest outcome of each state and action.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    model: Memory


class DynaQ(LinearControl):
    """Dyna-Q: Q-learning on each real step, and then on `planning_steps` remembered ones.

    Use it to trade computing for experience. It needs discrete states, over any features, and its
    model takes the task to be deterministic.

    References:
        Sutton and Barto (2018), section 8.2.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.DynaQ(alpha=0.1, planning_steps=rl.sweep([0, 5, 50]))
        >>> rl.Study(rl.envs.DynaMaze(), agent, seeds=30, episodes=50).runs
        90
    """

    planning_steps: int = fields.integer(
        5, 0, 10**6, static=True, doc="Remembered steps that are replayed after each real one."
    )

    def validate(self) -> None:
        super().validate()
        if schedules.counts_visits(self.alpha):
            raise self.error("alpha", "cannot count visits, as most updates are replays")

    def check(self, env: Environment) -> None:
        state_count(env, "env: DynaQ")
        super().check(env)

    def init(self, env: Environment, key: Array) -> DynaState:
        weights, visits, drawn = super().init(env, key)
        model = Memory.empty(state_count(env, "env: DynaQ") * env.num_actions)
        return DynaState(weights, visits, drawn, model)

    def learn(self, env: Environment, state: DynaState, key: Array, step: Transition) -> DynaState:
        state, alpha = self.visit(state, step)

        def q_learning(weights: Weights, seen: Outcome) -> Weights:
            origin, action = jnp.divmod(seen.pair, env.num_actions)
            here = weights.read(self.encode(env, state, origin))
            there = weights.read(self.encode(env, state, seen.next_state))
            value, legal = here.value(action), env.legal_actions(seen.next_state)
            error = kernels.q_learning_error(value, seen.reward, seen.discount, there.values, legal)
            return weights.add(here.active, action, alpha * error)

        pair = step.observation * env.num_actions + step.action
        real = Outcome(pair, step.reward, step.discount, step.next_observation)
        model = state.model.noting(real)
        weights = q_learning(state.weights, real)

        def plan(count: Array, weights: Weights) -> Weights:
            return q_learning(weights, model.sample(jax.random.fold_in(key, count)))

        weights = lax.fori_loop(0, self.planning_steps, plan, weights)
        return state._replace(weights=weights, model=model)
