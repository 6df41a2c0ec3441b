"""All that defines a run, except its key."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, model_or_none
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.metrics import BUILT_IN, Metric, solve_references
from jaxrl_tab.loop.own_code import check_pairing
from jaxrl_tab.loop.references import HeedingTimeLimit, ask, horizon_to_heed


class Task(Component):
    """`references` holds the metrics' exact answers, or `None` if each run must solve its own."""

    env: Environment = fields.part(fields.MISSING, Environment)
    agent: Agent = fields.part(fields.MISSING, Agent)
    budget: Budget = fields.part(fields.MISSING, Budget)
    metrics: tuple[Metric, ...] = fields.declare(fields.Spec(static=True), ())
    references: dict[str, Any] | None = None

    def validate(self) -> None:
        self.budget.check(self.env)
        check_pairing(self.env, self.agent)
        for metric in self.metrics:
            if metric.solve and not has_model(self.env):
                cause = f"is exact, but {type(self.env).__name__} has no finite model"
                raise ConfigError(f"metrics: {metric.name} {cause}")

    def solved(self) -> Task:
        """This task with the references that all its runs share worked out."""
        return solved([self])[0]


def solved(tasks: list[Task], in_outline: bool = False) -> list[Task]:
    """`tasks` that differ only in their numbers, with references of the same shapes.

    `in_outline`, the built-in metrics' references have their shapes but are not worked out.
    """
    first = tasks[0]
    metrics = _with_horizon(first.metrics, [task.env for task in tasks])
    if metrics and is_drawn(first.env):
        return [task.unchecked(metrics=metrics) for task in tasks]
    outlines: dict[str, Any] = {}
    if in_outline:
        ours = {metric.solve for metric in BUILT_IN.values()}
        known = [new for new, old in zip(metrics, first.metrics, strict=True) if old.solve in ours]
        shapes = jax.eval_shape(lambda env: solve_references(env, first.agent, known), first.env)
        outlines = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    left = [metric for metric in metrics if metric.name not in outlines]
    return [
        task.unchecked(references=outlines | solve_references(task.env, task.agent, left))
        for task in tasks
    ]


def _with_horizon(metrics: tuple[Metric, ...], envs: list[Environment]) -> tuple[Metric, ...]:
    if not any(isinstance(metric.solve, HeedingTimeLimit) for metric in metrics):
        return metrics
    horizon = max(map(horizon_to_heed, envs))
    return tuple(
        metric._replace(solve=dataclasses.replace(metric.solve, horizon=horizon))
        if isinstance(metric.solve, HeedingTimeLimit)
        else metric
        for metric in metrics
    )


def is_drawn(env: Environment) -> bool:
    """Whether each run draws an environment of its own. `env` may hold only shapes."""
    if type(env).draw is Environment.draw:
        return False
    return ask(lambda env: env.draw(jax.random.key(0)) is not env, env)


def has_model(env: Environment) -> bool:
    """Whether a run in `env` has an exact model."""
    return ask(lambda env: model_or_none(env.draw(jax.random.key(0))) is not None, env)
