"""Metrics for studies of step sizes: those that are learned, and the error that they leave."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents import LinearPrediction
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, Transition
from jaxrl_tab.metrics.metric import Metric


def _step_sizes(env: Environment, agent: Agent, state: Any, reference: None) -> Array:
    if (learned := getattr(state, "step_sizes", None)) is None:
        raise ConfigError(f"needs an agent that learns them, and {type(agent).__name__} does not")
    return learned.table[:, 0]


def _check_supervised(env: Environment, agent: Agent) -> None:
    if not isinstance(agent, LinearPrediction):
        raise ConfigError(f"needs a linear prediction agent, and {type(agent).__name__} is not one")
    if not is_traced(env.gamma) and env.gamma:
        raise ConfigError(f"needs gamma = 0, so that values predict the reward; got {env.gamma}")


def _squared_error(env: Environment, env_state: Any, step: Transition, reference: None) -> Array:
    """Of the prediction that was made before the step. A traced γ could not be refused."""
    return jnp.where(step.discount == 0, (step.reward - step.memo.value()) ** 2, jnp.nan)


METRICS = (
    Metric("step_sizes", at_bin_end=_step_sizes, axes=("feature",)),
    Metric("squared_error", each_step=_squared_error, solve=_check_supervised, axes=()),
)
