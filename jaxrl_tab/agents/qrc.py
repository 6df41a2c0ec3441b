"""Off-policy control with a gradient correction."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import optimized
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.weights import Weights, in_one_step
from jaxrl_tab.weights.shrinking import shrinking


class QRCState(NamedTuple):
    """What `QRC` has learned.

    Attributes:
        weights: The action weights w.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        secondary: The second weights v, which estimate the expected error of each state and action.
    """

    weights: Any
    visits: Weights | None
    drawn: Any
    secondary: Any


class QRC(LinearControl):
    """Q-learning with regularized corrections, or Greedy-GQ: w ← w + α[δx − γ(vᵀx)x′].

    δ is Q-learning's error, and x′ the features of the greedy next action, or their mean where
    several tie. The second weights follow v ← v + ηα[(δ − vᵀx)x − βv]. β is `regularization`, and
    0 gives Greedy-GQ. Use it with features on which `QLearning` diverges.

    References:
        Ghiassian et al. (2020), *Gradient Temporal-Difference Learning with Regularized
        Corrections*. Maei et al. (2010), *Toward Off-Policy Learning Control with Function
        Approximation*, for Greedy-GQ.

    Examples:
        >>> import jaxrl_tab as rl
        >>> greedy_gq = rl.agents.QRC(alpha=0.05, eta=0.25, regularization=0.0)
    """

    eta: float = fields.number(1.0, 0, doc="The second step size, as a multiple of alpha.")
    regularization: float = fields.number(1.0, 0, doc="The pull towards 0; none gives Greedy-GQ.")

    def init(self, env: Environment, key: Array) -> QRCState:
        state: LinearState = super().init(env, key)
        example = self.example_features(env, state.drawn)
        zeros = Weights(jnp.zeros_like(state.weights.table))
        v = optimized(self.optimizer, zeros, self.alpha, example.width, self.eta)
        return QRCState(*state, secondary=shrinking(v, example))

    def learn(self, env: Environment, state: QRCState, key: Array, step: Transition) -> QRCState:
        state, rate = self.count_visit(state, step)
        w, alpha = self.at_rate(state.weights, rate)
        v, beta = self.at_rate(state.secondary, self.eta * rate)
        here, there = step.memo, self.read(env, state, step.next_observation)
        legal = env.legal_actions(step.next_observation)
        value, v_x = here.value(step.action), v.read(here.active).value(step.action)
        error = kernels.q_learning_error(value, step.reward, step.discount, there.values, legal)
        corrections = -alpha * step.discount * v_x * kernels.greedy(there.values, legal)

        def update(weights: Weights) -> Weights:
            weights = weights.add(here.active, step.action, alpha * error)
            return weights.add_each(there.active, corrections)

        pull = beta * self.regularization
        v = v.shrink_and_add(pull, here.active, step.action, beta * (error - v_x))
        return state._replace(weights=in_one_step(w, update), secondary=v)
