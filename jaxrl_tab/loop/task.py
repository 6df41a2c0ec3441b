"""All that defines a run, except its key."""

from collections.abc import Callable
from typing import Any

import jax

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, model_or_none
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.metrics import Metric, solve_references


class Task(Component):
    """`references` holds the metrics' exact answers, or `None` if each run must solve its own."""

    env: Environment = fields.part(fields.MISSING, Environment)
    agent: Agent = fields.part(fields.MISSING, Agent)
    budget: Budget = fields.part(fields.MISSING, Budget)
    metrics: tuple[Metric, ...] = fields.declare(fields.Spec(static=True), ())
    references: dict[str, Any] | None = None

    def validate(self) -> None:
        self.budget.check(self.env)
        self.agent.check(self.env)
        for metric in self.metrics:
            if metric.solve and not has_model(self.env):
                cause = f"is exact, but {type(self.env).__name__} has no finite model"
                raise ConfigError(f"metrics: {metric.name} {cause}")

    def solved(self) -> Task:
        """This task with the references that all its runs share worked out."""
        if self.metrics and is_drawn(self.env):
            return self
        return self.unchecked(references=solve_references(self.env, self.agent, self.metrics))


def is_drawn(env: Environment) -> bool:
    """Whether each run draws an environment of its own. `env` may hold only shapes."""
    if type(env).draw is Environment.draw:
        return False
    return _ask(lambda env: env.draw(jax.random.key(0)) is not env, env)


def has_model(env: Environment) -> bool:
    """Whether a run in `env` has an exact model."""
    return _ask(lambda env: model_or_none(env.draw(jax.random.key(0))) is not None, env)


def _ask(question: Callable[[Environment], bool], env: Environment) -> bool:
    """Answer a question by tracing, without computing anything."""
    answers = []
    jax.eval_shape(lambda env: answers.append(question(env)), env)
    return answers[0]
