"""Learning from a remembered model."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition, state_count


class Outcome(NamedTuple):
    """A state and action as one number, and what followed."""

    pair: Array
    reward: Array
    discount: Array
    next_state: Array


class Memory(NamedTuple):
    """The latest outcome of each pair `tried`. `places` counts from 1, and is 0 if untried."""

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


class DynaQ(LinearControl):
    """Dyna-Q (Sutton and Barto, 2018, section 8.2), over any features of discrete states.

    Its model, in `extra`, takes the task to be deterministic.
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

    def init(self, env: Environment, key: Array) -> LinearState:
        memory = Memory.empty(state_count(env, "env: DynaQ") * env.num_actions)
        return self._with_own_extra(super().init(env, key), memory)

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        pair = step.observation * env.num_actions + step.action
        real = Outcome(pair, step.reward, step.discount, step.next_observation)
        memory = state.extra.noting(real)

        def update(state: LinearState, seen: Outcome) -> LinearState:
            origin, action = jnp.divmod(seen.pair, env.num_actions)
            here, there = self.read(env, state, origin), self.read(env, state, seen.next_state)
            value, legal = here.value(action), env.legal_actions(seen.next_state)
            error = kernels.q_learning_error(value, seen.reward, seen.discount, there.values, legal)
            return state._replace(weights=state.weights.add(here.active, action, alpha * error))

        def replay(count: Array, state: LinearState) -> LinearState:
            return update(state, memory.sample(jax.random.fold_in(key, count)))

        state = update(state._replace(extra=None), real)
        return lax.fori_loop(0, self.planning_steps, replay, state)._replace(extra=memory)
