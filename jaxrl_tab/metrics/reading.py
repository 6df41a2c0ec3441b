"""Reading a metric against the reference of the task in force."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.protocols import Agent, Environment, Transition
from jaxrl_tab.envs.switching import Switching, in_force
from jaxrl_tab.metrics.metric import Metric, measure
from jaxrl_tab.metrics.references import Gaps


def read_step(
    metric: Metric, env: Environment, state: Any, step: Transition, reference: Any, elapsed: Array
) -> Any:
    """The value for one step, which had `elapsed` others before it in its episode."""

    def read(task: Environment, own: Any) -> Any:
        own = own._replace(elapsed=elapsed) if isinstance(own, Gaps) else own
        return measure(metric, task, state, step, own)

    return _in_task(metric, env, reference, read)


def read_bin(metric: Metric, env: Environment, agent: Agent, state: Any, reference: Any) -> Any:
    """The value as a bin ends."""
    return _in_task(
        metric, env, reference, lambda task, own: measure(metric, task, agent, state, own)
    )


def _in_task(
    metric: Metric, env: Environment, reference: Any, read: Callable[[Environment, Any], Any]
) -> Any:
    if metric.solve is None or not isinstance(env, Switching):
        return read(env, reference)
    return in_force(env, lambda task, n: jnp.asarray(read(task, reference[n]), float))
