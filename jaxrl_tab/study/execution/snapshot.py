"""The code as it stands when a study begins, traced once for each of the study's programs."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.component import structure_of
from jaxrl_tab.core.digest import array_digest
from jaxrl_tab.core.per_seed import for_one_run
from jaxrl_tab.core.tracing import combined
from jaxrl_tab.engines.identity import Solver
from jaxrl_tab.engines.program import Program, program_for
from jaxrl_tab.loop.task import Task


class Snapshot:
    """Programs, references and digests for tasks, which may be solved or not.

    One that is `in_outline` solves for no built-in metric, so it serves only for a plan.
    """

    def __init__(self, keep: tuple[str, ...], engine: str, in_outline: bool = False) -> None:
        self._options, self._in_outline = (keep, engine), in_outline
        self._solvers: dict[Any, Solver] = {}
        self._programs: dict[Any, Program] = {}

    def solved(self, task: Task) -> Task:
        return self._solver(task)(task, self._in_outline) if task.references is None else task

    def program(self, task: Task) -> Program:
        if (kind := _kind(task)) not in self._programs:
            self._programs[kind] = program_for(for_one_run(self.solved(task)), *self._options)
        return self._programs[kind]

    def has_traced(self, task: Task) -> bool:
        return _kind(task) in self._programs

    def program_digest(self, task: Task) -> str:
        """Of what is computed for any task like this one."""
        return combined(self.program(task).digest, self._solver(task).digest)

    def digest(self, task: Task) -> str:
        """Of what is computed for this task, with the values that users' code derives for it."""
        values = jax.tree.leaves((task.env, task.agent)) if has_users_code(task) else []
        if not self._solver(task).is_traceable:  # in 32 bits, where machines agree more often
            values += map(np.float32, jax.tree.leaves(self._solver(task)(task).references))
        return combined(self.program_digest(task), *map(array_digest, values))

    def _solver(self, task: Task) -> Solver:
        if (kind := _kind(task)) not in self._solvers:
            self._solvers[kind] = Solver(task)
        return self._solvers[kind]


def _kind(task: Task) -> Any:
    return structure_of(task.with_horizon().unchecked(references=None))
