"""Metrics that compare a run with the exact solution of its task."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, planning
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, Transition
from jaxrl_tab.loop.metric import Metric
from jaxrl_tab.planning import Solution
from jaxrl_tab.policies import Table


def _trusted(solution: Solution) -> Solution:
    """An unconverged solution is an error, or NaN where a run solves its own."""
    if is_traced(solution):
        return solution._replace(values=jnp.where(solution.converged, solution.values, jnp.nan))
    if not solution.converged:
        cause = "the true values are not finite, or were not found"
        raise ConfigError(f"{cause}: at gamma = 1 every episode must end. Or give metrics=[]")
    return solution


def _optimal(env: Environment, agent: Agent) -> Solution:
    return _trusted(planning.value_iteration(env))


def true_values(env: Environment, agent: Agent) -> Array:
    """The values that `agent` tries to learn: its target policy's, or the optimal ones."""
    if agent.predicts:
        return _trusted(planning.evaluate_policy(env, agent.target_policy())).values
    return _optimal(env, agent).values


def _states(env: Environment) -> Array:
    return jnp.arange(env.model().num_states, dtype=jnp.int32)


def _value_error(env: Environment, agent: Agent, state: Any, truth: Array) -> Array:
    def estimate(observation: Array) -> Array:
        values = agent.values(env, state, observation)
        return kernels.best_value(values, env.legal_actions(observation)) if values.ndim else values

    terminal = env.model().terminal
    errors = jnp.where(terminal, 0, jax.vmap(estimate)(_states(env)) - truth)
    return jnp.sqrt(jnp.sum(errors**2) / jnp.sum(~terminal, dtype=errors.dtype))


def _optimal_for_control(env: Environment, agent: Agent) -> Array:
    if agent.predicts:
        raise ConfigError(f"needs action values, and {type(agent).__name__} has none")
    return _optimal(env, agent).values


def _policy_loss(env: Environment, agent: Agent, state: Any, optimal: Array) -> Array:
    def greedy(observation: Array) -> Array:
        return kernels.greedy(agent.values(env, state, observation), env.legal_actions(observation))

    model = env.model()
    solution = planning.evaluate_policy(env, Table(jax.vmap(greedy)(_states(env))))
    losses = jnp.maximum(optimal - solution.values, 0)[model.start_states]
    return jnp.sum(jnp.where(model.start_probability > 0, model.start_probability * losses, 0))


def _gaps(env: Environment, agent: Agent) -> Array | None:
    """How far each `[state, action]` falls short of the best: exactly 0 if it is optimal."""
    if hasattr(env, "regret"):  # its best action may move, as on a drifting bandit
        return None
    solution = _optimal(env, agent)
    return (solution.values[:, None] - solution.action_values) * ~solution.optimal_actions


def _regret(env: Any, env_state: Any, step: Transition, gaps: Array | None) -> Array:
    if gaps is None:
        return env.regret(env_state, step.action)
    return jnp.asarray(gaps)[step.observation, step.action]


def _optimal_action(env: Environment, env_state: Any, step: Transition, gaps: Any) -> Array:
    regret = _regret(env, env_state, step, gaps)
    return jnp.where(jnp.isnan(regret), jnp.nan, regret == 0)


METRICS = (
    Metric("value_error", at_bin_end=_value_error, solve=true_values),
    Metric("policy_loss", at_bin_end=_policy_loss, solve=_optimal_for_control),
    Metric("regret", each_step=_regret, solve=_gaps),
    Metric("optimal_action", each_step=_optimal_action, solve=_gaps),
)
