"""From the names and functions that users give to the metrics of a run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from jaxrl_tab.core.authorship import is_ours
from jaxrl_tab.core.blame import expect, explaining, type_text
from jaxrl_tab.core.component import check_one_setting, naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment, action_box, changes_with_time
from jaxrl_tab.envs.lqr import LQR
from jaxrl_tab.envs.switching import Switching, tasks_of
from jaxrl_tab.metrics import exact, linear, step_sizes, tables
from jaxrl_tab.metrics.configurable import ConfigurableMetric
from jaxrl_tab.metrics.evaluation import EvaluationReturn
from jaxrl_tab.metrics.metric import Metric, check_kind
from jaxrl_tab.metrics.sampled import SampledValueError

STEP_WEIGHTED = "step_weighted_return"
RESERVED = (
    *("reward", "episodes", "terminations", "episode_return", "episode_length", STEP_WEIGHTED),
    *("diverged", "weights", "seed", "step", "episode", "agent", "feature", "action"),
)


_EVALUATION, _SAMPLED = EvaluationReturn().metric(), SampledValueError().metric()
BUILT_IN = {
    metric.name: metric
    for metric in (
        *exact.METRICS,
        *linear.METRICS,
        *step_sizes.METRICS,
        *tables.METRICS,
        _EVALUATION,
        _SAMPLED,
    )
}
WITHOUT_A_MODEL = {"value_error": _SAMPLED._replace(name="value_error")}
"""What a built-in metric's name stands for with a prediction agent, if the task has no model."""


@dataclass(frozen=True)
class _UserFunction:
    """Equal for the same function, so that naming it again compiles nothing."""

    function: Callable[[Environment, Agent, Any], Array]

    def __call__(self, env: Environment, agent: Agent, state: Any, reference: Any) -> Array:
        return self.function(env, agent, state)


def resolve(metrics: Any) -> tuple[Metric, ...]:
    """The metrics for a list of names and functions, or a mapping from names to functions."""
    if isinstance(metrics, Mapping):
        named = list(metrics.items())
    else:
        many = isinstance(metrics, Iterable) and not isinstance(metrics, str | Metric)
        named = [(None, metric) for metric in (metrics if many else [metrics])]
    with naming("metrics"):
        resolved = [_one(metric, name) for name, metric in named]
    check_names(resolved, taken=RESERVED)
    for metric in resolved:
        check_kind(metric)
    return tuple(resolved)


def check_names(metrics: Iterable[Metric], taken: Iterable[str]) -> None:
    """Refuse a name that cannot label a curve, or that another curve has."""
    names = set(taken)
    with naming("metrics"):
        for name in (metric.name for metric in metrics):
            if not str(name).isidentifier():
                raise ConfigError(f"{name!r} is no name; write metrics={{'name': function}}")
            if name in names:
                raise ConfigError(f"the name {name!r} is already taken")
            names.add(name)


def _one(metric: Any, name: str | None) -> Metric:
    if isinstance(metric, type) and issubclass(metric, ConfigurableMetric):
        raise ConfigError(f"needs an instance: write {metric.__name__}()")
    if isinstance(metric, ConfigurableMetric):
        check_one_setting(type(metric).__name__, metric, ConfigurableMetric)
        metric = metric.metric()
    elif callable(metric):
        metric = Metric(getattr(metric, "__name__", repr(metric)), _UserFunction(metric))
    elif not isinstance(metric, Metric):
        if not isinstance(metric, str) or metric not in BUILT_IN:
            raise unknown("metric", metric, BUILT_IN)
        metric = BUILT_IN[metric]
    if isinstance(metric.axes, str | list):
        axes = [metric.axes] if isinstance(metric.axes, str) else metric.axes
        metric = metric._replace(axes=tuple(axes))
    return metric if name is None else metric._replace(name=name)


def needs_model(metric: Metric, env: Environment) -> bool:
    """Whether `metric` solves the task. Regret need not, where the environment measures its own."""
    names = ["squared_error"]
    if action_box(env):  # optimal_action is left out, as no action is ever exactly the best
        if all(isinstance(task, LQR) or hasattr(task, "regret") for task in tasks_of(env)):
            names += ["regret"]
    elif hasattr(env, "regret"):
        names += ["regret", "optimal_action"]
    return bool(metric.solve) and all(metric.each_step is not BUILT_IN[n].each_step for n in names)


def solve_references(env: Environment, agent: Agent, metrics: Iterable[Metric]) -> dict[str, Any]:
    """Each metric's reference. In a `Switching` it is a list, with an entry for each task."""
    if not isinstance(env, Switching):
        return _solve_one_task(env, agent, metrics)
    tasks = tasks_of(env)
    distinct = {id(task): task for task in tasks}
    solved = {key: _solve_one_task(task, agent, metrics) for key, task in distinct.items()}
    return {m.name: m.solve and [solved[id(task)][m.name] for task in tasks] for m in metrics}


def _solve_one_task(env: Environment, agent: Agent, metrics: Iterable[Metric]) -> dict[str, Any]:
    """Metrics that share a solver share its answer."""
    solved: dict[Any, Any] = {None: None}
    for metric in metrics:
        if metric.solve is not None and metric.solve not in solved:
            with explaining(metric.name, "solve"), naming(f"metrics: {metric.name}"):
                solved[metric.solve] = answer = metric.solve(env, agent)
                if changes_with_time(env) and is_ours(metric.solve) and answer is not None:
                    cause = f"{type(env).__name__}.at_step may change the answer at any step"
                    raise ConfigError(f"{cause}; use rl.envs.Switching, or give metrics=[]")
                for leaf in jax.tree.leaves(answer):
                    is_array = isinstance(leaf, int | float) or hasattr(leaf, "dtype")
                    expect(is_array, f"solve must give numbers or arrays; got {type_text(leaf)}")
    return {metric.name: solved[metric.solve] for metric in metrics}
