"""Exact metrics for linear prediction. Both weight each state by how often the agent is in it."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import planning
from jaxrl_tab.agents import LinearPrediction
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.references import followed_policy, true_values
from jaxrl_tab.planning import linear_prediction
from jaxrl_tab.planning.backup import Backup


def _shares(env: Environment, agent: Agent) -> Array:
    if not agent.predicts:
        raise ConfigError(f"needs a prediction agent, and {type(agent).__name__} is not one")
    return planning.visitation(env, followed_policy(agent))


def _estimates(env: Environment, agent: Agent, state: Any) -> Array:
    states = jnp.arange(env.model().num_states, dtype=jnp.int32)
    return jax.vmap(lambda observation: agent.values(env, state, observation))(states)


def _shares_and_values(env: Environment, agent: Agent) -> tuple[Array, Array]:
    return _shares(env, agent), true_values(env, agent)


def _weighted_value_error(env: Environment, agent: Agent, state: Any, reference: Any) -> Array:
    shares, truth = reference
    return linear_prediction.weighted_error(shares, _estimates(env, agent, state), truth)


def _shares_for_features(env: Environment, agent: Agent) -> Array:
    if not isinstance(agent, LinearPrediction):
        raise ConfigError(f"needs a linear prediction agent, and {type(agent).__name__} is not one")
    linear_prediction.check_size(env, agent.features)
    return _shares(env, agent)


def _projected_bellman_error(env: Environment, agent: Any, state: Any, shares: Array) -> Array:
    values, policy = _estimates(env, agent, state), agent.target_policy().tabulate(env).T
    errors = (policy * Backup.of(env, None).action_values(values)).sum(0) - values
    matrix = linear_prediction.feature_matrix(env, agent.features, state.drawn)
    coordinates = jnp.sum(linear_prediction.projection(matrix, shares) * errors[None], axis=1)
    return jnp.sqrt(jnp.sum(coordinates**2))


METRICS = (
    Metric(
        "weighted_value_error", at_bin_end=_weighted_value_error, solve=_shares_and_values, axes=()
    ),
    Metric(
        "projected_bellman_error",
        at_bin_end=_projected_bellman_error,
        solve=_shares_for_features,
        axes=(),
    ),
)
