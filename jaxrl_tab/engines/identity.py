"""When a compiled program may be used again.

Built-in parts do not change while a process lives, so a task's signature names their program.
Users' code may read anything, so it is traced each time, and named by what it computes.
"""

import collections
import functools
import re
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax

from jaxrl_tab.compiler import Program, UnsupportedError
from jaxrl_tab.compiler.digest import program_digest
from jaxrl_tab.core.authorship import has_users_code, is_ours
from jaxrl_tab.core.component import structure_of
from jaxrl_tab.core.conversions import forget_conversions_in
from jaxrl_tab.core.protocols import Environment, model_or_none
from jaxrl_tab.core.tracing import Traced, afresh, in_edition, new_edition
from jaxrl_tab.envs.switching import tasks_of
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.configurable import BoundMethod

DEBUGGING = ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs", "jax_debug_key_reuse")
# JAX adds such settings from release to release, so they are found by what they are about.
_ALTERS_A_TRACE = re.compile("x64|matmul|random|prng|threefry|gumbel|accurate|softmax|numpy_")
_SETTINGS = (*filter(_ALTERS_A_TRACE.search, sorted(jax.config.values)), *DEBUGGING)
_MOST_KEPT = 256


class Signature(NamedTuple):
    """A task's structure, and the settings of JAX that its program depends on."""

    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    settings: tuple[tuple[str, Any], ...]

    @property
    def shapes(self) -> Task:
        return self.structure.unflatten(self.leaves)


def signature(task: Task) -> Signature:
    return Signature(*structure_of(task), jax_settings())


def jax_settings() -> tuple[tuple[str, Any], ...]:
    values = jax.config.values
    return tuple((name, values.get(name)) for name in _SETTINGS)


def debugging() -> str | None:
    """The name of a setting that asks JAX to look inside programs, if one is on."""
    return next(filter(jax.config.values.get, DEBUGGING), None)


def engine_now(engine: str) -> str:
    """JAX's debugging cannot see into a fused program, so `"auto"` takes XLA while it is on."""
    return "xla" if engine == "auto" and debugging() else engine


class Programs[T]:
    """The programs that `build(shapes, *options)` has made lately.

    Each is `None`, or has an `edition` that two share only if either can stand for the other.
    """

    def __init__(self, build: Callable[..., T]) -> None:
        self._build, self._finding = build, threading.RLock()
        self._kept = collections.OrderedDict[Hashable, T]()

    def __call__(self, task: Task, *options: Hashable) -> T:
        """The one for solved tasks like this. Numbers and seeds never call for a new one."""
        key: Any = (found := signature(task)), options
        with self._finding:
            if has_users_code(task):
                with afresh(task):
                    program: Any = self._build(found.shapes, *options)
                key = key, program and program.edition
                self._kept.setdefault(key, program)
            elif key not in self._kept:
                self._kept[key] = self._build(found.shapes, *options)
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            return self._kept[key]


class Solver:
    """Solves the references of tasks like `task`, with any users' code as it now stands.

    Unless that code `is_traceable`, the references can be told apart only by their values.
    """

    def __init__(self, task: Task) -> None:
        self.is_traceable, self._edition, self._problem = True, in_edition.value, None
        solvers = [metric for metric in task.metrics if metric.solve]
        if not solvers or not has_users_code(task.unchecked(metrics=tuple(solvers))):
            return
        self._shapes = signature(task.with_horizon()).shapes
        forget_conversions_in(_problem, self._shapes)
        try:
            with afresh(task):
                self._problem = Traced(_problem, self._shapes)
        except Exception:  # a user's `solve` may be any Python; solving raises a real fault again
            self.is_traceable, self._edition = False, new_edition()
        else:
            self._edition = self._problem.edition

    def __call__(self, task: Task, in_outline: bool = False) -> Task:
        with in_edition(self._edition):
            return task.solved(in_outline)

    @functools.cached_property
    def digest(self) -> str:
        """Of what the references follow from. The compiler's differs less among JAX's releases."""
        if (problem := self._problem) is None:
            return ""
        try:
            stages = {"all": lambda task, *_: (None, problem(task))}
            return program_digest(Program(stages, self._shapes))
        except UnsupportedError:
            return problem.digest


def _problem(task: Task) -> Any:
    """All that the built-in solvers are given, and all that a user's gives."""
    return [_problem_in(env, task) for env in tasks_of(task.env.draw(jax.random.key(0)))]


def _problem_in(env: Environment, task: Task) -> Any:
    agent, model = task.agent, model_or_none(env)
    policies: Any = agent.predicts and [agent.target_policy(), getattr(agent, "behavior", None)]
    solvers = [metric.solve for metric in task.metrics if metric.solve]
    tables = [p.tabulate(env) for p in (model and policies) or () if hasattr(p, "tabulate")]
    # Rollouts follow from `step`, and not from a model.
    answers = [s(env, agent) for s in solvers if isinstance(s, BoundMethod) or not is_ours(s)]
    return model, tables, answers
