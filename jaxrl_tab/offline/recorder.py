"""The agent that `collect` runs."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import explaining
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition, blank_action
from jaxrl_tab.core.spaces import Box, Discrete
from jaxrl_tab.offline.transitions import Transitions
from jaxrl_tab.policies import FixedPolicy, evaluated


class Recording(NamedTuple):
    """The `log` so far, the `steps` taken, and how many of them are in the present episode."""

    log: Transitions
    steps: Array
    time: Array


class Recorder(Agent):
    """Follows a fixed policy, and writes each step down in place of learning from it."""

    action_spaces: ClassVar[tuple[type, ...]] = (Discrete, Box)

    policy: FixedPolicy = evaluated()
    capacity: int = fields.integer(1, 1, static=True, doc="Later steps overwrite the first.")

    def check(self, env: Environment) -> None:
        with naming("policy"), explaining(self.policy, "at"):
            self.policy.check(env)

    def init(self, env: Environment, key: Array) -> Recording:
        observation = jnp.asarray(env.reset(key)[0])
        real, whole, flag = jnp.zeros(()), jnp.int32(0), jnp.bool(False)
        row = Transitions(
            observation, blank_action(env), real, observation, real, flag, flag, real, whole, whole
        )
        log = jax.tree.map(lambda x: jnp.zeros((self.capacity, *x.shape), x.dtype), row)
        return Recording(log, whole, whole)

    def act(
        self, env: Environment, state: Recording, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        return self.policy.decide_in(env, key, observation, clock)

    def learn(self, env: Environment, state: Recording, key: Array, step: Transition) -> Recording:
        known = step._asdict() | {"episode": step.clock.episode, "time": state.time}
        row = Transitions(*(known[name] for name in Transitions._fields))

        place = step.clock.step % self.capacity

        def written(column: Array, entry: Array) -> Array:
            entry = jnp.asarray(entry, column.dtype)
            return jax.lax.dynamic_update_index_in_dim(column, entry, place, 0)

        time = jnp.where(step.last, 0, state.time + 1)
        return Recording(jax.tree.map(written, state.log, row), step.clock.step + 1, time)

    def weights(self, state: Recording) -> Array:
        return jnp.zeros(1)
