"""Prediction with a step size for each feature, which is itself learned."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.declarations import fixed, trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition
from jaxrl_tab.features import Features
from jaxrl_tab.features.identity import Identity
from jaxrl_tab.schedules import PerFeature, Progress, Schedule
from jaxrl_tab.weights import TracedWeights, Weights, active_values
from jaxrl_tab.weights.active_traces import active_entries, with_active_traces
from jaxrl_tab.weights.log_scaled import shrinkable


def _features() -> Any:
    return fields.part(Identity(), Features, doc="What the estimate is linear in.")


def _initial_alpha() -> Any:
    doc = "Every feature's first step size: a number, or `PerFeature` of one."
    return schedules.scheduled(PerFeature(0.1), above=0, doc=doc)


def _meta_step_size() -> Any:
    return fields.number(0.01, 0, doc="The step size of the step sizes, θ.")


def _check_initial_alpha(agent: Any) -> None:
    given = agent.initial_alpha
    if isinstance(given.value if isinstance(given, PerFeature) else given, Schedule):
        cause = "must be a number, or PerFeature of one, as all later step sizes are learned"
        raise agent.error("initial_alpha", cause)


def _first_step_sizes(agent: Any, env: Environment, state: LinearState) -> Array:
    width = agent.example_features(env, state.drawn).width
    start = Progress(Clock(jnp.int32(0), jnp.int32(0)), active=width)
    return jnp.full_like(state.weights.table, schedules.current(agent.initial_alpha, start))


class IDBDState(NamedTuple):
    """What `IDBD` has learned.

    Attributes:
        weights: w.
        visits: `None`.
        drawn: What the features drew for this run, if anything.
        step_sizes: α for each feature.
        recent: h, a fading sum of each weight's changes.
    """

    weights: Weights
    visits: None
    drawn: Any
    step_sizes: Weights
    recent: Weights


class IDBD(LinearPrediction):
    """Incremental delta-bar-delta: α ← α exp(θδxh), w ← w + αδx, h ← h [1 − αx²]⁺ + αδx.

    Each feature has its own α, which grows while its weight's changes agree in sign, and shrinks
    while they undo each other. So it learns which features are worth following. δ is the TD error,
    which at γ = 0 is the paper's supervised error. The best θ falls with the square of the scale of
    the rewards, and too large a one diverges; `Autostep` avoids both.

    References:
        Sutton (1992), *Adapting Bias by Gradient Descent: An Incremental Version of
        Delta-Bar-Delta*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.IDBD(meta_step_size=rl.sweep([0.001, 0.01]))
        >>> metrics = ["squared_error", "step_sizes"]
        >>> rl.Study(rl.envs.Tracking(), agent, seeds=10, steps=30_000, metrics=metrics).runs
        20
    """

    alpha: Any = fixed(None)
    optimizer: None = fixed(None)
    features: Features = _features()
    initial_alpha: float | Schedule = _initial_alpha()
    meta_step_size: float = _meta_step_size()

    def validate(self) -> None:
        _check_initial_alpha(self)

    def init(self, env: Environment, key: Array) -> IDBDState:
        state = super().init(env, key)
        alphas = _first_step_sizes(self, env, state)
        return IDBDState(
            state.weights, None, state.drawn, Weights(alphas), Weights(jnp.zeros_like(alphas))
        )

    def learn(self, env: Environment, state: IDBDState, key: Array, step: Transition) -> IDBDState:
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        active, rho = here.active, self.ratio(env, step)
        x, h = active_values(active), state.recent.entries(active, 0)

        growth = jnp.exp(self.meta_step_size * rho * error * x * h)
        alphas = state.step_sizes.entries(active, 0) * growth
        h = h * jnp.maximum(1 - alphas * rho * x**2, 0) + alphas * rho * error * x
        return state._replace(
            weights=state.weights.add(active, 0, alphas * rho * error),
            step_sizes=state.step_sizes.with_entries(active, 0, alphas),
            recent=state.recent.with_entries(active, 0, h),
        )


class AutostepState(NamedTuple):
    """What `Autostep` has learned.

    Attributes:
        weights: w.
        visits: `None`.
        drawn: What the features drew for this run, if anything.
        step_sizes: α for each feature, whose `table` gives them all.
        recent: h, a fading sum of each weight's changes.
        normalizers: v, a fading maximum of each feature's |δxh|.
    """

    weights: Weights
    visits: None
    drawn: Any
    step_sizes: Any
    recent: Weights
    normalizers: Weights


class Autostep(LinearPrediction):
    """Autostep: `IDBD` with α ← α exp(θδxh / v), and then α ← α / max(1, Σαx²).

    v is a fading maximum of |δxh|, so one θ suits rewards of any scale. The division keeps an
    update from overshooting its target, and shrinks the step sizes of inactive features too. Use it
    where θ cannot be tuned. δ is the TD error, which at γ = 0 is the paper's supervised error.

    References:
        Mahmood, Sutton, Degris and Pilarski (2012), *Tuning-Free Step-Size Adaptation*, where θ is
        μ.
    """

    alpha: Any = fixed(None)
    optimizer: None = fixed(None)
    features: Features = _features()
    initial_alpha: float | Schedule = _initial_alpha()
    meta_step_size: float = _meta_step_size()
    tau: float = fields.number(1e4, 1, doc="How slowly v fades, τ.")

    def validate(self) -> None:
        _check_initial_alpha(self)

    def init(self, env: Environment, key: Array) -> AutostepState:
        state = super().init(env, key)
        alphas, example = (
            _first_step_sizes(self, env, state),
            self.example_features(env, state.drawn),
        )
        zeros = Weights(jnp.zeros_like(alphas))
        return AutostepState(
            state.weights, None, state.drawn, shrinkable(alphas, example), zeros, zeros
        )

    def learn(
        self, env: Environment, state: AutostepState, key: Array, step: Transition
    ) -> AutostepState:
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        active, rho = here.active, self.ratio(env, step)
        x, h = active_values(active), state.recent.entries(active, 0)
        alphas, v = state.step_sizes.entries(active, 0), state.normalizers.entries(active, 0)

        gradient, squares = rho * error * x * h, rho * x**2
        v = jnp.maximum(abs(gradient), v + alphas * squares * (abs(gradient) - v) * (1 / self.tau))
        alphas *= jnp.exp(self.meta_step_size * gradient / jnp.where(v > 0, v, 1))
        shrinkage = 1 / jnp.maximum(jnp.sum(alphas * squares), 1)
        alphas *= shrinkage
        h = h * (1 - alphas * squares) + alphas * rho * error * x
        return state._replace(
            weights=state.weights.add(active, 0, alphas * rho * error),
            step_sizes=state.step_sizes.scaled(shrinkage).with_entries(active, 0, alphas),
            recent=state.recent.with_entries(active, 0, h),
            normalizers=state.normalizers.with_entries(active, 0, v),
        )


class TIDBDState(NamedTuple):
    """What `TIDBD` has learned.

    Attributes:
        weights: w, with αz as its trace.
        visits: `None`.
        drawn: What the features drew for this run, if anything.
        step_sizes: α for each feature.
        settled: w − h. Both w and h gain αδz in every step, so this changes only for the active
            features.
    """

    weights: TracedWeights
    visits: None
    drawn: Any
    step_sizes: Weights
    settled: Weights


class TIDBD(LinearPrediction):
    """TIDBD(λ): α ← α exp(θδxh), z ← γλz + x, w ← w + αδz, and h ← h [1 − αxz]⁺ + αδz.

    This is `TDLambda` with a learned step size for each feature, in its semi-gradient form. At
    λ = 0 it is `IDBD`, and at θ = 0 it is `TDLambda`.

    References:
        Kearney, Veeriah, Travnik, Pilarski and Sutton (2019), *Learning Feature Relevance Through
        Step Size Adaptation in Temporal-Difference Learning*.
    """

    has_trace: ClassVar[bool] = True

    alpha: Any = fixed(None)
    optimizer: None = fixed(None)
    features: Features = _features()
    initial_alpha: float | Schedule = _initial_alpha()
    meta_step_size: float = _meta_step_size()
    lam: float = trace_lambda(0.9)

    def validate(self) -> None:
        _check_initial_alpha(self)

    def init(self, env: Environment, key: Array) -> TIDBDState:
        state = super().init(env, key)
        alphas = _first_step_sizes(self, env, state)
        return TIDBDState(
            state.weights, None, state.drawn, Weights(alphas), Weights(state.weights.table)
        )

    def learn_and_act(
        self, env: Environment, state: TIDBDState, key: Array, step: Transition
    ) -> tuple[TIDBDState, Decision]:
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        active, rho = here.active, self.ratio(env, step)
        w, alpha_z = (rows[:, 0] for rows in active_entries(state.weights, here))
        x, h = active_values(active), w - state.settled.entries(active, 0)

        growth = jnp.exp(self.meta_step_size * rho * error * x * h)
        alphas = state.step_sizes.entries(active, 0) * growth
        alpha_z = growth * alpha_z + alphas * rho * x
        h *= jnp.maximum(1 - alpha_z * x, 0)
        state = state._replace(
            weights=with_active_traces(state.weights, here, alpha_z[:, None]),
            step_sizes=state.step_sizes.with_entries(active, 0, alphas),
            settled=state.settled.with_entries(active, 0, w - h),
        )
        next_ratio = self.ratio_at(env, step.next_observation, following)
        return self.follow(state, error, trace_decay(step, self.lam, next_ratio), following)
