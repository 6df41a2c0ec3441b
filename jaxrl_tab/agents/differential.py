"""Control for the average reward."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.features import Active


class DifferentialSarsa(LinearControl, Optimizable):
    """Differential semi-gradient SARSA (Sutton and Barto, 2018, section 10.3).

    It is for continuing tasks, and ignores `gamma`. `extra` is its estimate of the average reward.
    """

    beta: float = fields.number(0.01, 0, doc="Step size of the average reward.")

    def first_extra(self, table: Array, example: Active) -> Array:
        return jnp.zeros(())

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.visit(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, average = state.weights.read(step.memo.active), state.extra
        value, next_value = here.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward - average, ~step.terminated, next_value)
        weights = state.weights.add(here.active, step.action, alpha * error)
        return state._replace(weights=weights, extra=average + self.beta * error), following

    def diagnostics(self, state: LinearState) -> dict[str, Array]:
        return {"average_reward": state.extra}
