"""Off-policy prediction that reweights its updates."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction
from jaxrl_tab.agents.traces import trace_decay, trace_kind
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.weights import TracedWeights, Weights


class EmphaticState(NamedTuple):
    """What `EmphaticTD` has learned.

    Attributes:
        weights: The state weights and their trace.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        followon: The follow-on trace F of the coming step, a scalar.
    """

    weights: TracedWeights
    visits: Weights | None
    drawn: Any
    followon: Array


class EmphaticTD(LinearPrediction):
    """Emphatic TD, ETD(λ) or ETD(λ, β): TD(λ) with each visit weighted by M = λ + (1 − λ)F.

    The follow-on trace is F ← βρF + 1, so every state has interest 1. With β = γ, the default, the
    weighting makes the expected update stable off-policy. Its variance can be large, so try small
    step sizes or a smaller `beta`, which at 0 gives `TDLambda`.

    References:
        Sutton and Barto (2018), sections 11.8 and 12.11. Hallak et al. (2016), *Generalized
        Emphatic Temporal Difference Learning: Bias-Variance Analysis*, for β.
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.0)
    trace: str = trace_kind()
    beta: float | None = fields.number(None, 0, 1, doc="The follow-on trace's decay, if not γ.")

    def init(self, env: Environment, key: Array) -> EmphaticState:
        weights, visits, drawn = super().init(env, key)
        return EmphaticState(weights, visits, drawn, followon=jnp.ones(()))

    def learn_and_act(
        self, env: Environment, state: EmphaticState, key: Array, step: Transition
    ) -> tuple[EmphaticState, Decision]:
        rho = self.ratio(env, step)
        emphasis = self.lam + (1 - self.lam) * state.followon
        state, alpha = self.mark(state, step, rho * emphasis, self.trace)
        beta = step.discount if self.beta is None else self.beta
        followon = 1 + jnp.where(step.last, 0, beta * rho * state.followon)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = trace_decay(step, self.lam, self.ratio_at(env, step.next_observation, following))
        return self.follow(state._replace(followon=followon), alpha * error, decay, following)
