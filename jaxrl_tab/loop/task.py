"""All that defines a run, except its key."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import is_ours
from jaxrl_tab.core.component import Component, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, model_or_none
from jaxrl_tab.envs.switching import tasks_of
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.metrics.configurable import settings_of
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.names import BUILT_IN, WITHOUT_A_MODEL, needs_model, solve_references
from jaxrl_tab.metrics.references import HeedingTimeLimit, ask, horizon_to_heed


class Task(Component):
    """`references` holds the metrics' exact answers, or `None` if each run must solve its own."""

    env: Environment = fields.part(fields.MISSING, Environment)
    agent: Agent = fields.part(fields.MISSING, Agent)
    budget: Budget = fields.part(fields.MISSING, Budget)
    metrics: tuple[Metric, ...] = fields.declare(fields.Spec(static=True), ())
    references: dict[str, Any] | None = None

    def validate(self) -> None:
        self.budget.check(self.env)
        object.__setattr__(self, "metrics", tuple(map(self._suited, self.metrics)))

    def _suited(self, metric: Metric) -> Metric:
        """`metric`, or what stands for it in this task."""
        if settings := settings_of(metric):
            with naming(f"metrics: {metric.name}"):
                for task in tasks_of(self.env):
                    settings.check(task, self.agent)
        elif needs_model(metric, self.env) and not has_model(self.env):
            is_built_in = metric == BUILT_IN.get(metric.name)
            if is_built_in and self.agent.predicts and metric.name in WITHOUT_A_MODEL:
                return WITHOUT_A_MODEL[metric.name]
            cause = f"is exact, but {type(self.env).__name__} has no finite model"
            other = "sampled_value_error" if self.agent.predicts else "evaluation_return"
            raise ConfigError(f"metrics: {metric.name} {cause}; {other} needs none")
        return metric

    def with_horizon(self) -> Task:
        """This task with room in its metrics' references for any time limit that they heed."""
        heeding = [m for m in self.metrics if isinstance(m.solve, HeedingTimeLimit)]
        if not heeding or self.references is not None:
            return self
        horizon = max(map(horizon_to_heed, tasks_of(self.env)))

        def sized(metric: Any) -> Metric:
            return metric._replace(solve=metric.solve._replace(horizon=horizon))

        return self.unchecked(metrics=tuple(sized(m) if m in heeding else m for m in self.metrics))

    def solved(self, in_outline: bool = False) -> Task:
        """This task with the references that all its runs share worked out.

        `in_outline`, the built-in metrics' references have their shapes, and hold only zeros.
        """
        task, agent = self.with_horizon(), self.agent
        if task.metrics and is_drawn(task.env):
            return task
        outlined = [m for m in task.metrics if in_outline and is_ours(m.solve)]
        outlines = {}
        if outlined:
            shapes = jax.eval_shape(lambda env: solve_references(env, agent, outlined), task.env)
            outlines = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        others = [metric for metric in task.metrics if metric not in outlined]
        return task.unchecked(references=outlines | solve_references(task.env, agent, others))


def is_drawn(env: Environment) -> bool:
    """Whether each run draws an environment of its own. `env` may hold only shapes."""
    if type(env).draw is Environment.draw:
        return False
    return ask(lambda env: env.draw(jax.random.key(0)) is not env, env)


def has_model(env: Environment) -> bool:
    """Whether a run in `env` has an exact model."""
    return ask(lambda env: model_or_none(env.draw(jax.random.key(0))) is not None, env)
