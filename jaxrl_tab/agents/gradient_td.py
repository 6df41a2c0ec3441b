"""Off-policy prediction by descent on the projected Bellman error.

The books write the trace as ρz and its decay as γλ. Here z is the trace before this step's ρ.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.traces import LambdaAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import Secondary, Weights, with_traces


class _GradientTD(LinearPrediction, LambdaAgent, base=True):
    """`extra` holds the second weights v, which estimate the expected error in each state."""

    lam: float = fields.number(0.0, 0, 1, doc="Trace decay, λ.")
    eta: float = fields.number(1.0, 0, doc="The second step size, as a multiple of alpha.")

    def first_extra(self, table: Array, example: Active) -> Secondary:
        return Secondary.start(with_traces(jnp.zeros_like(table), example))

    def bootstrapped(self, step: Transition) -> Array:
        """γ(1 − λ), the next value's share of the λ-return. At a cut-off it is all of γ."""
        return step.discount - self.decay(step)


class GTD2(_GradientTD):
    """GTD2 (Sutton and Barto, 2018, section 11.7), with traces."""

    def hold(self, table: Array, example: Active) -> Any:
        return Weights(table)

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        (state, alpha), rho = self.visit(state, step), self.ratio(env, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = rho * self.decay(step)
        v, v_x, v_z = state.extra.learn(here.active, error, self.eta * alpha, decay)
        weights = state.weights.add(here.active, 0, alpha * v_x)
        weights = weights.add(there.active, 0, -alpha * rho * self.bootstrapped(step) * v_z)
        return state._replace(weights=weights, extra=v)


class TDC(_GradientTD):
    """TD with gradient correction, also called GTD(λ) (Sutton and Barto, sections 11.7, 12.11)."""

    def kept(self, beta: Array) -> Any:
        """The share of v that is left after a step, if not all."""
        return None

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        (state, alpha), rho = self.visit(state, step), self.ratio(env, step)
        state = state._replace(weights=state.weights.mark(step.memo, 0, kernels.accumulating_trace))
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
        beta, decay = self.eta * alpha, rho * self.decay(step)
        v, _, v_z = state.extra.learn(here.active, error, beta, decay, self.kept(beta))
        weights, there = state.weights.follow(alpha * error, decay, there)
        weights = weights.nudged(there, 0, -alpha * rho * self.bootstrapped(step) * v_z)
        return state._replace(weights=weights, extra=v)


class TDRC(TDC):
    """TDC with its second weights drawn towards 0 (Ghiassian et al., 2020)."""

    regularization: float = fields.number(1.0, 0, doc="The pull towards 0; none gives TDC.")

    def first_extra(self, table: Array, example: Active) -> Secondary:
        return Secondary.start(with_traces(jnp.zeros_like(table), example, shrinks=True))

    def kept(self, beta: Array) -> Any:
        return 1 - beta * self.regularization
