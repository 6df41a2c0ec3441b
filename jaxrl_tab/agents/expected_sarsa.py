"""Temporal-difference control with an expected target."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearState
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.core.protocols import Environment, Transition


class ExpectedSarsa(OffPolicyControl, Optimizable):
    """Expected SARSA (Sutton and Barto, 2018, section 6.6). `policy` is the target."""

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        target = self.target_probabilities(env, state, step, there)
        value = here.value(step.action)
        error = kernels.expected_sarsa_error(
            value, step.reward, step.discount, there.values, target
        )
        return state._replace(weights=state.weights.add(here.active, step.action, alpha * error))
