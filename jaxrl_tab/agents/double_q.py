"""Control without maximization bias."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.core.batching import select
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import Reading, Weights


class TwoEstimates(NamedTuple):
    """Two tables side by side, which read as their mean. A reading's `rows` has both values."""

    both: Weights

    @property
    def table(self) -> Array:
        first, second = jnp.split(self.both.table, 2, axis=1)
        return (first + second) / 2

    def read(self, active: Active) -> Reading:
        first, second = jnp.split(self.both.read(active).values, 2)
        return Reading(active, (first + second) / 2, (first, second))

    def add(self, active: Active, second: Array, action: Array, amount: Array) -> TwoEstimates:
        column = jnp.where(second, self.both.table.shape[1] // 2 + action, action)
        return TwoEstimates(self.both.add(active, column, amount))


class DoubleQLearning(LinearControl):
    """Double Q-learning (Sutton and Barto, 2018, section 6.7). It acts on the mean of the two."""

    def hold(self, table: Array, example: Active) -> TwoEstimates:
        return TwoEstimates(Weights(jnp.tile(table, (1, 2))))

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        second = jax.random.bits(key, dtype=jnp.uint32) % 2 == 1
        value = jnp.where(second, here.rows[1], here.rows[0])[step.action]
        own, other = select(second, there.rows[::-1], there.rows)
        best = kernels.greedy(own, env.legal_actions(step.next_observation))
        error = kernels.expected_sarsa_error(value, step.reward, step.discount, other, best)
        weights = state.weights.add(here.active, second, step.action, alpha * error)
        return state._replace(weights=weights)
