"""Metrics whose value is a table over a task's states."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.protocols import Agent, Environment, Transition, state_count
from jaxrl_tab.metrics.metric import Metric, Occurrence


def _value_table(env: Environment, agent: Agent, state: Any, reference: None) -> Array:
    states = jnp.arange(state_count(env, "it"), dtype=jnp.int32)
    return jax.vmap(lambda observation: agent.values(env, state, observation))(states)


def _visit(env: Environment, env_state: Any, step: Transition, reference: None) -> Any:
    return Occurrence((step.observation, step.action), (state_count(env, "it"), env.num_actions))


VALUE_TABLE = Metric("value_table", at_bin_end=_value_table)
METRICS = (
    VALUE_TABLE,
    Metric("visit_counts", each_step=_visit, axes=("state", "action"), cumulative=True),
)
