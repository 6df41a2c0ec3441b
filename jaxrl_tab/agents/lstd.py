"""Least-squares prediction."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.traces import LambdaAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import LeastSquares

_MOST_FEATURES = 4096


class LSTD(LinearPrediction, LambdaAgent):
    """LSTD(λ) (Boyan, 1999; Sutton and Barto, 2018, section 9.8). It has no step size.

    A step takes time in proportion to the square of the number of features.
    """

    alpha: Any = fields.declare(fields.Spec(static=True), None, init=False, repr=False)
    lam: float = fields.number(0.0, 0, 1, doc="Trace decay, λ.")
    regularization: float = fields.number(
        0.01, above=0, doc="The pull towards the first weights: A starts as this times I."
    )

    def check(self, env: Environment) -> None:
        super().check(env)
        if (size := self.features.size(env)) > _MOST_FEATURES:
            raise self.error("features", f"are {size:,}; the limit is {_MOST_FEATURES:,}")

    def step_cost(self, env: Environment) -> float:
        return 2 * self.features.size(env) ** 2

    def hold(self, table: Array, example: Active) -> LeastSquares:
        inverse = jnp.eye(len(table)) / self.regularization
        return LeastSquares(table, inverse, jnp.zeros(len(table)))

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        weights = state.weights.extended(
            here.active, there.active, step.discount, error, self.ratio(env, step), self.decay(step)
        )
        return state._replace(weights=weights)
