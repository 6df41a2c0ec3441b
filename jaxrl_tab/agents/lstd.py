"""Least-squares prediction."""

from typing import Any

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import fixed, trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import LeastSquares

_MOST_FEATURES = 4096


class LSTD(LinearPrediction):
    """LSTD(λ): w = A⁻¹b, where A sums z(x − γx′)ᵀ and b sums Rz over all steps so far.

    It solves for the point that `TDLambda` only approaches, so it has no step size and no
    optimizer. Use it where steps are scarce and features are few: a step takes time in proportion
    to the square of their number.

    References:
        Boyan (1999), *Least-Squares Temporal Difference Learning*. Sutton and Barto (2018), section
        9.8.
    """

    alpha: Any = fixed(None)
    optimizer: None = fixed(None)
    lam: float = trace_lambda(0.0)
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
        return LeastSquares.start(table, self.regularization)

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        rho, decay = self.ratio(env, step), trace_decay(step, self.lam)
        weights = state.weights.extended(
            here.active, there.active, step.discount, error, rho, decay
        )
        return state._replace(weights=weights)
