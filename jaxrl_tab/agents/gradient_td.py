"""Off-policy prediction by descent on the projected Bellman error.

The books write the trace as ρz and its decay as γλ. Here z is the trace before this step's ρ.
"""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.optimizer import optimized
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.weights import Secondary, TracedWeights, Weights, in_one_step, with_traces
from jaxrl_tab.weights.hybrid import hybrid_secondary
from jaxrl_tab.weights.secondary import overlap


class GradientTDState(NamedTuple):
    """What `GTD2`, `ProximalGTD2`, `TDC`, `TDRC` or `HTD` has learned.

    Attributes:
        weights: The state weights w.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        secondary: The second weights v, which estimate the expected error in each state.
    """

    weights: Any
    visits: Weights | None
    drawn: Any
    secondary: Any


def _step_size_ratio() -> Any:
    return fields.number(1.0, 0, doc="The second step size, as a multiple of alpha.")


class GTD2(LinearPrediction):
    """GTD2 with traces: w ← w + α[(vᵀx)x − γ(1 − λ)(vᵀz)x′], and v ← v + ηα[δz − (vᵀx)x].

    It converges off-policy with features, where `TD` may not. `TDC` usually learns faster.

    References:
        Sutton and Barto (2018), section 11.7.
    """

    lam: float = trace_lambda(0.0)
    eta: float = _step_size_ratio()

    def init(self, env: Environment, key: Array) -> GradientTDState:
        return _with_secondary(self, env, super().init(env, key))

    def learn(
        self, env: Environment, state: GradientTDState, key: Array, step: Transition
    ) -> GradientTDState:
        (state, alpha, beta), rho = _visit(self, state, step), self.ratio(env, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = trace_decay(step, self.lam)
        v, v_x, v_z = state.secondary.learn(here.active, error, beta, rho * decay)
        correction = -alpha * rho * (step.discount - decay) * v_z  # all of γ at a cut-off

        def update(weights: Weights) -> Weights:
            return weights.add(here.active, 0, alpha * v_x).add(there.active, 0, correction)

        return state._replace(weights=in_one_step(state.weights, update), secondary=v)


class ProximalGTD2(LinearPrediction):
    """Proximal GTD2, or GTD2-MP: `GTD2` along the direction that it finds after a trial step.

    It takes GTD2's step in w and v, works out GTD2's update again there, and applies that one to
    the old weights. Looking ahead damps the way in which w and v circle each other. An optimizer
    takes only the real step.

    References:
        Mahadevan et al. (2014), *Proximal Reinforcement Learning*. With traces, Ghiassian and
        Sutton (2021), "An empirical comparison of off-policy prediction learning algorithms on the
        Collision task".
    """

    lam: float = trace_lambda(0.0)
    eta: float = _step_size_ratio()

    def init(self, env: Environment, key: Array) -> GradientTDState:
        return _with_secondary(self, env, super().init(env, key))

    def learn(
        self, env: Environment, state: GradientTDState, key: Array, step: Transition
    ) -> GradientTDState:
        _, rate = self.count_visit(state, step)
        (state, alpha, beta), rho = _visit(self, state, step), self.ratio(env, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = trace_decay(step, self.lam)
        bootstrap = rho * (step.discount - decay)  # all of γ at a cut-off
        x, next_x = here.active, there.active

        # Of the trial weights, only their inner products with x, x′ and z are needed.
        v_x, v_z, z_x, z_z = state.secondary.products(x)
        value, next_value = (
            reading.value()
            + rate * v_x * overlap(x, reading.active)
            - rate * bootstrap * v_z * overlap(next_x, reading.active)
            for reading in (here, there)
        )
        trial_error = rho * kernels.td_error(value, step.reward, step.discount, next_value)
        trial_v_x = v_x + self.eta * rate * (error * z_x - v_x * overlap(x, x))
        trial_v_z = v_z + self.eta * rate * (error * z_z - v_x * z_x)

        def update(weights: Weights) -> Weights:
            weights = weights.add(x, 0, alpha * trial_v_x)
            return weights.add(next_x, 0, -alpha * bootstrap * trial_v_z)

        v, _, _ = state.secondary.learn(x, trial_error, beta, rho * decay, estimate=trial_v_x)
        return state._replace(weights=in_one_step(state.weights, update), secondary=v)


class TDC(LinearPrediction):
    """TD with gradient correction, or GTD(λ): w ← w + α[δz − γ(1 − λ)(vᵀz)x′], with v as in `GTD2`.

    It converges off-policy with features, and is as `TDLambda` while v is 0.

    References:
        Sutton and Barto (2018), sections 11.7 and 12.11.

    Examples:
        >>> import jaxrl_tab as rl
        >>> baird = rl.envs.Baird()
        >>> agent = rl.agents.TDC(
        ...     alpha=0.005,
        ...     features=rl.features.Matrix(baird.feature_matrix),
        ...     policy=baird.target,
        ...     behavior=baird.behavior,
        ...     eta=10.0,
        ... )
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.0)
    eta: float = _step_size_ratio()

    def init(self, env: Environment, key: Array) -> GradientTDState:
        return _with_secondary(self, env, super().init(env, key))

    def learn(
        self, env: Environment, state: GradientTDState, key: Array, step: Transition
    ) -> GradientTDState:
        return _corrected_td(self, env, state, step, regularization=None)


class TDRC(LinearPrediction):
    """TD with regularized corrections: `TDC` whose second weights are drawn towards 0.

    The pull makes it act like `TD` where that is sound, so it is less sensitive to `eta`.

    References:
        Ghiassian et al. (2020), *Gradient Temporal-Difference Learning with Regularized
        Corrections*.
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.0)
    eta: float = _step_size_ratio()
    regularization: float = fields.number(1.0, 0, doc="The pull towards 0; none gives TDC.")

    def init(self, env: Environment, key: Array) -> GradientTDState:
        return _with_secondary(self, env, super().init(env, key), shrinks=True)

    def learn(
        self, env: Environment, state: GradientTDState, key: Array, step: Transition
    ) -> GradientTDState:
        return _corrected_td(self, env, state, step, self.regularization)


class HTD(LinearPrediction):
    """Hybrid TD: w ← w + α[δz + vᵀ(z − y)(x − γx′)], and v ← v + ηα[δz − (vᵀy)(x − γx′)].

    The second trace y ← γλy + x has no importance ratios. On-policy it equals z, so that this is
    exactly `TDLambda`. Off-policy the correction keeps it stable, as `TDC`'s does.

    References:
        Hackman (2012), *Faster Gradient-TD Algorithms*. White and White (2016), *Investigating
        Practical Linear Temporal Difference Learning*.
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.0)
    eta: float = _step_size_ratio()

    def init(self, env: Environment, key: Array) -> GradientTDState:
        state: LinearState = super().init(env, key)
        example = self.example_features(env, state.drawn)
        zeros = Weights(jnp.zeros_like(state.weights.table))
        v = optimized(self.optimizer, zeros, self.alpha, example.width, self.eta)
        return GradientTDState(*state, secondary=hybrid_secondary(v, example))

    def learn(
        self, env: Environment, state: GradientTDState, key: Array, step: Transition
    ) -> GradientTDState:
        (state, alpha, beta), rho = _visit(self, state, step), self.ratio(env, step)
        state = state._replace(weights=state.weights.mark(step.memo, 0, kernels.accumulating_trace))
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = trace_decay(step, self.lam)
        v, v_z, v_y = state.secondary.learn(
            here.active, there.active, step.discount, error, beta, rho * decay, decay
        )
        correction = alpha * (rho * v_z - v_y)

        def update(weights: TracedWeights) -> TracedWeights:
            weights, latest = weights.follow(alpha * error, rho * decay, there)
            weights = weights.nudged(latest, 0, -step.discount * correction)
            return weights.nudged(here, 0, correction)

        return state._replace(weights=in_one_step(state.weights, update), secondary=v)


def _corrected_td(
    agent: TDC | TDRC,
    env: Environment,
    state: GradientTDState,
    step: Transition,
    regularization: float | None,
) -> GradientTDState:
    (state, alpha, beta), rho = _visit(agent, state, step), agent.ratio(env, step)
    state = state._replace(weights=state.weights.mark(step.memo, 0, kernels.accumulating_trace))
    here, there = step.memo, agent.read(env, state, step.next_observation)
    error = rho * kernels.td_error(here.value(), step.reward, step.discount, there.value())
    decay = trace_decay(step, agent.lam)
    kept = None if regularization is None else 1 - beta * regularization
    v, _, v_z = state.secondary.learn(here.active, error, beta, rho * decay, kept)
    correction = -alpha * rho * (step.discount - decay) * v_z  # all of γ at a cut-off

    def update(weights: TracedWeights) -> TracedWeights:
        weights, latest = weights.follow(alpha * error, rho * decay, there)
        return weights.nudged(latest, 0, correction)

    return state._replace(weights=in_one_step(state.weights, update), secondary=v)


def _with_secondary(
    agent: GTD2 | ProximalGTD2 | TDC | TDRC,
    env: Environment,
    state: LinearState,
    shrinks: bool = False,
) -> GradientTDState:
    example = agent.example_features(env, state.drawn)
    zeros = Secondary.start(with_traces(jnp.zeros_like(state.weights.table), example, shrinks))
    secondary = optimized(agent.optimizer, zeros, agent.alpha, example.width, agent.eta)
    return GradientTDState(*state, secondary=secondary)


def _visit(
    agent: GTD2 | ProximalGTD2 | TDC | TDRC | HTD, state: GradientTDState, step: Transition
) -> tuple[GradientTDState, Array, Array]:
    """As `LinearAgent.visit`, with the step size of w and then that of v."""
    state, rate = agent.count_visit(state, step)
    weights, alpha = agent.at_rate(state.weights, rate)
    secondary, beta = agent.at_rate(state.secondary, agent.eta * rate)
    return state._replace(weights=weights, secondary=secondary), alpha, beta
