"""Traces that equal the online λ-return algorithm exactly."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction, LinearState
from jaxrl_tab.agents.traces import LambdaAgent
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.features import Active


class _TrueOnline(LambdaAgent, base=True):
    """The step size sits inside the dutch trace, so that the equality holds under a schedule.

    `extra` is Q − Q_old: how far the last update moved the value that this step starts from.
    """

    def first_extra(self, table: Array, example: Active) -> Array:
        return jnp.zeros(())

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.visit(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, action, shift = step.memo, self.column(step), state.extra
        next_action = 0 if self.predicts else following.action
        next_value = following.memo.value(next_action)
        error = kernels.td_error(here.value(action), step.reward, step.discount, next_value)

        # z ← γλz + α(1 − γλzᵀx)x;  w ← w + (δ + Q − Q_old)z − α(Q − Q_old)x
        size = alpha * (1 - state.weights.trace(here, action))
        weights = state.weights.mark(here, action, kernels.accumulating_trace, size, -alpha * shift)
        there = weights.read(following.memo.active)
        weights, there = weights.follow(error + shift, self.decay(step), there)

        shift = jnp.where(step.last, 0, there.value(next_action) - next_value)
        return state._replace(weights=weights, extra=shift), following._replace(memo=there)


class TrueOnlineTD(LinearPrediction, _TrueOnline):
    """True online TD(λ) (Sutton and Barto, 2018, section 12.5)."""

    def validate(self) -> None:
        super().validate()
        if self.behavior is not None:
            raise self.error("behavior", "must be None, as it learns on-policy; try TDC")


class TrueOnlineSarsa(LinearControl, _TrueOnline):
    """True online SARSA(λ) (Sutton and Barto, 2018, section 12.7)."""
