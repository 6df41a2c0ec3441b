"""Off-policy prediction that reweights its updates."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.traces import TraceAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.features import Active


class EmphaticTD(LinearPrediction, Optimizable, TraceAgent):
    """Emphatic TD(λ), with interest 1 in every state (Sutton and Barto, 2018, section 12.11).

    `extra` is the follow-on trace F.
    """

    lam: float = fields.number(0.0, 0, 1, doc="Trace decay, λ.")

    def first_extra(self, table: Array, example: Active) -> Array:
        return jnp.ones(())

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        rho, followon = self.ratio(env, step), state.extra
        emphasis = self.lam + (1 - self.lam) * followon
        state, alpha = self.mark(state, step, rho * emphasis)
        state = state._replace(extra=1 + jnp.where(step.last, 0, step.discount * rho * followon))
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        next_ratio = self.ratio_at(env, step.next_observation, following)
        return self.follow(state, step, alpha * error, following, next_ratio)
