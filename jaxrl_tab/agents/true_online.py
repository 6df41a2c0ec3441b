"""Traces that equal the online λ-return algorithm exactly."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import fixed, trace_lambda
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.weights import TracedWeights, Weights


class TrueOnlineState(NamedTuple):
    """What a true online agent has learned.

    Attributes:
        weights: The weights and their dutch trace.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        shift: Q − Q_old, a scalar: how far the last update moved the coming step's value.
    """

    weights: TracedWeights
    visits: Weights | None
    drawn: Any
    shift: Array


def _true_online(
    agent: TrueOnlineTD | TrueOnlineSarsa,
    env: Environment,
    state: TrueOnlineState,
    key: Array,
    step: Transition,
) -> tuple[TrueOnlineState, Decision]:
    """The step size sits inside the dutch trace, so that the equality holds under a schedule."""
    state, alpha = agent.visit(state, step)
    following = agent.act(env, state, key, step.next_observation, step.next_clock)
    here, action, shift = step.memo, agent.column(step), state.shift
    next_action = 0 if agent.predicts else following.action
    next_value = following.memo.value(next_action)
    error = kernels.td_error(here.value(action), step.reward, step.discount, next_value)

    # z ← γλz + α(1 − γλzᵀx)x;  w ← w + (δ + Q − Q_old)z − α(Q − Q_old)x
    size = alpha * (1 - state.weights.trace(here, action))
    weights = state.weights.mark(here, action, kernels.accumulating_trace, size, -alpha * shift)
    there = weights.read(following.memo.active)
    weights, there = weights.follow(error + shift, trace_decay(step, agent.lam), there)

    shift = jnp.where(step.last, 0, there.value(next_action) - next_value)
    return state._replace(weights=weights, shift=shift), following._replace(memo=there)


class TrueOnlineTD(LinearPrediction):
    """True online TD(λ), whose weights equal those of the online λ-return algorithm at every step.

    It costs little more than `TDLambda`, and stays stable at larger step sizes. It is on-policy,
    and takes no optimizer, as its step size is part of its trace.

    References:
        van Seijen and Sutton (2014), *True Online TD(λ)*. Sutton and Barto (2018), section 12.5.
    """

    has_trace: ClassVar[bool] = True

    optimizer: None = fixed(None)
    lam: float = trace_lambda(0.9)

    def validate(self) -> None:
        super().validate()
        if self.behavior is not None:
            raise self.error("behavior", "must be None, as it learns on-policy; try TDC")

    def init(self, env: Environment, key: Array) -> TrueOnlineState:
        weights, visits, drawn = super().init(env, key)
        return TrueOnlineState(weights, visits, drawn, shift=jnp.zeros(()))

    learn_and_act = _true_online


class TrueOnlineSarsa(LinearControl):
    """True online SARSA(λ): the rule of `TrueOnlineTD` on action values.

    Use it in place of `SarsaLambda`, above all with dense features, which replacing traces do
    not suit. It takes no optimizer, as its step size is part of its trace.

    References:
        van Seijen and Sutton (2014), *True Online TD(λ)*. Sutton and Barto (2018), section 12.7.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.TrueOnlineSarsa(0.001, rl.features.Fourier(order=5), lam=0.9)
        >>> agent.check(rl.envs.MountainCar())
    """

    has_trace: ClassVar[bool] = True

    optimizer: None = fixed(None)
    lam: float = trace_lambda(0.9)

    def init(self, env: Environment, key: Array) -> TrueOnlineState:
        weights, visits, drawn = super().init(env, key)
        return TrueOnlineState(weights, visits, drawn, shift=jnp.zeros(()))

    learn_and_act = _true_online
