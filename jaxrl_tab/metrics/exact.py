"""Metrics that compare a run with the exact solution of its task."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.core.protocols import Agent, Environment, Transition, applied_action
from jaxrl_tab.envs.lqr import LQRSolution
from jaxrl_tab.metrics import references
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.references import Gaps, HeedingTimeLimit, Optimum
from jaxrl_tab.planning.evaluation import shortfall
from jaxrl_tab.planning.time_limit import limited_values
from jaxrl_tab.policies import Table


def _states(env: Environment) -> Array:
    return jnp.arange(env.model().num_states, dtype=jnp.int32)


def _value_error(env: Environment, agent: Agent, state: Any, reference: Any) -> Array:
    def estimate(observation: Array) -> Array:
        values = agent.values(env, state, observation)
        return kernels.best_value(values, env.legal_actions(observation)) if values.ndim else values

    truth, counted = reference
    errors = jnp.where(counted, jax.vmap(estimate)(_states(env)) - truth, 0)
    return jnp.sqrt(jnp.sum(errors**2) / jnp.sum(counted, dtype=errors.dtype))


def _policy_loss(env: Environment, agent: Agent, state: Any, optimum: Optimum) -> Array:
    def greedy(observation: Array) -> Array:
        return kernels.greedy(agent.values(env, state, observation), env.legal_actions(observation))

    model, policy = env.model(), Table(jax.vmap(greedy)(_states(env)))
    losses = shortfall(env, policy, optimum.values, optimum.gaps)
    if optimum.is_limited is not None:
        earned = limited_values(env, policy, optimum.is_limited * env.max_episode_steps)
        losses = jnp.where(optimum.is_limited, optimum.values - earned, losses)
    losses = jnp.maximum(losses, 0)[model.start_states]
    return jnp.sum(jnp.where(model.start_probability > 0, model.start_probability * losses, 0))


def _regret(env: Any, env_state: Any, step: Transition, gaps: Gaps | LQRSolution | None) -> Array:
    if gaps is None:
        return env.regret(env_state, applied_action(env, step.action))
    if isinstance(gaps, LQRSolution):
        return gaps.regret(step.observation, step.action)
    return gaps.at(env, step.observation, step.action)


def _optimal_action(env: Environment, env_state: Any, step: Transition, gaps: Any) -> Array:
    regret = _regret(env, env_state, step, gaps)
    return jnp.where(jnp.isnan(regret), jnp.nan, regret == 0)


_OPTIMUM: Any = HeedingTimeLimit(references.optimum)
_GAPS: Any = HeedingTimeLimit(references.gaps)
METRICS = (
    Metric("value_error", at_bin_end=_value_error, solve=references.values_within_reach, axes=()),
    Metric("policy_loss", at_bin_end=_policy_loss, solve=_OPTIMUM, axes=()),
    Metric("regret", each_step=_regret, solve=_GAPS, axes=()),
    Metric("cumulative_regret", each_step=_regret, solve=_GAPS, axes=(), cumulative=True),
    Metric("optimal_action", each_step=_optimal_action, solve=_GAPS, axes=()),
)
