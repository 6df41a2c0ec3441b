"""Temporal-difference prediction."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.traces import TraceAgent
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class TD(LinearPrediction, Optimizable):
    """Semi-gradient TD(0) (Sutton and Barto, 2018, sections 6.1 and 9.3; off-policy, 11.1)."""

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        change = alpha * self.ratio(env, step) * error
        return state._replace(weights=state.weights.add(here.active, 0, change))


class TDLambda(LinearPrediction, Optimizable, TraceAgent):
    """Semi-gradient TD(λ) (Sutton and Barto, 2018, section 12.2; off-policy, 12.9)."""

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step, self.ratio(env, step))
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        next_ratio = self.ratio_at(env, step.next_observation, following)
        return self.follow(state, step, alpha * error, following, next_ratio)
