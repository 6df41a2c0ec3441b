"""What a run can measure beyond its rewards."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, planning
from jaxrl_tab.core.component import is_traced, naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment, Transition

RESERVED = (
    *("reward", "episodes", "terminations", "episode_return", "episode_length"),
    *("diverged", "weights", "seed", "step", "episode", "agent", "feature", "action"),
)


class Metric(NamedTuple):
    """A curve to record.

    `solve(env, agent)` gives an exact reference, once for each task. It must not depend on the
    agent's numeric fields. Then either `at_bin_end(env, agent, agent_state, reference)` is read
    once a bin, or `each_step(env, env_state, transition, reference)` is averaged over the bin.
    """

    name: str
    at_bin_end: Callable[[Environment, Agent, Any, Any], Array] | None = None
    each_step: Callable[[Environment, Any, Transition, Any], Array] | None = None
    solve: Callable[[Environment, Agent], Any] | None = None


@dataclass(frozen=True)
class _UserFunction:
    """Equal for the same function, so that naming it again compiles nothing."""

    function: Callable[[Environment, Agent, Any], Array]

    def __call__(self, env: Environment, agent: Agent, state: Any, reference: Any) -> Array:
        return self.function(env, agent, state)


def _true_values(env: Environment, agent: Agent) -> Array:
    if agent.predicts:
        solution = planning.evaluate_policy(env, agent.target_policy())
    else:
        solution = planning.value_iteration(env)
    if not is_traced(solution) and not solution.converged:
        raise ConfigError(
            "the true values are not finite, or were not found; "
            "at gamma = 1 the policy must end its episodes"
        )
    return (
        jnp.where(solution.converged, solution.values, jnp.nan)
        if is_traced(solution)
        else solution.values
    )


def _value_error(env: Environment, agent: Agent, state: Any, truth: Array) -> Array:
    model = env.model()

    def estimate(observation: Array) -> Array:
        values = agent.values(env, state, observation)
        return kernels.best_value(values, env.legal_actions(observation)) if values.ndim else values

    estimates = jax.vmap(estimate)(jnp.arange(model.num_states, dtype=jnp.int32))
    errors = jnp.where(model.terminal, 0, estimates - truth)
    return jnp.sqrt(jnp.sum(errors**2) / jnp.sum(~model.terminal, dtype=errors.dtype))


BUILT_IN = {"value_error": Metric("value_error", at_bin_end=_value_error, solve=_true_values)}


def resolve(metrics: Any) -> tuple[Metric, ...]:
    """The metrics for a list of names and functions, or a mapping from names to functions."""
    if isinstance(metrics, Mapping):
        named = list(metrics.items())
    else:
        many = isinstance(metrics, Iterable) and not isinstance(metrics, str | Metric)
        named = [(None, metric) for metric in (metrics if many else [metrics])]
    with naming("metrics"):
        resolved = [_one(metric, name) for name, metric in named]
        names = [metric.name for metric in resolved]
        for position, name in enumerate(names):
            if not str(name).isidentifier():
                raise ConfigError(f"{name!r} is no name; write metrics={{'name': function}}")
            if name in RESERVED or name in names[:position]:
                raise ConfigError(f"the name {name!r} is already taken")
    return tuple(resolved)


def _one(metric: Any, name: str | None) -> Metric:
    if callable(metric):
        metric = Metric(getattr(metric, "__name__", repr(metric)), _UserFunction(metric))
    elif not isinstance(metric, Metric):
        if not isinstance(metric, str) or metric not in BUILT_IN:
            raise unknown("metric", metric, BUILT_IN)
        metric = BUILT_IN[metric]
    return metric if name is None else metric._replace(name=name)


def solve_references(env: Environment, agent: Agent, metrics: Iterable[Metric]) -> dict[str, Any]:
    """Each metric's exact reference on this task. Metrics that share a solver share its answer."""
    solved: dict[Any, Any] = {None: None}
    for metric in metrics:
        if metric.solve is not None and metric.solve not in solved:
            with naming(f"metrics: {metric.name}"):
                solved[metric.solve] = metric.solve(env, agent)
    return {metric.name: solved[metric.solve] for metric in metrics}
