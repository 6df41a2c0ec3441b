"""On-policy temporal-difference control."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.traces import TraceAgent
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class Sarsa(LinearControl, Optimizable):
    """Semi-gradient SARSA (Sutton and Barto, 2018, sections 6.4 and 10.1)."""

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.visit(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here = state.weights.read(step.memo.active)  # the last update came after the decision
        value, next_value = here.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward, step.discount, next_value)
        weights = state.weights.add(here.active, step.action, alpha * error)
        return state._replace(weights=weights), following


class SarsaLambda(LinearControl, Optimizable, TraceAgent):
    """Semi-gradient SARSA(λ) (Sutton and Barto, 2018, section 12.7)."""

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        value, next_value = step.memo.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward, step.discount, next_value)
        return self.follow(state, step, alpha * error, following)
