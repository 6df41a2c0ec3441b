"""Metrics that the compiler lacks, measured by XLA between calls of a fused program.

So a run has the same bits, and can use a GPU, whatever is measured at the end of its bins.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.metrics import Metric, solve_references
from jaxrl_tab.loop.stages import with_keys
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.runs import Runs, with_numbers

_WIDTH = 16


class Measurements:
    """The curves of `metrics` for some `runs`, filled in as their bins close."""

    def __init__(self, metrics: tuple[Metric, ...], runs: Runs) -> None:
        self.metrics, self.runs, self.bins = metrics, runs, np.zeros(len(runs.seeds), int)
        shape, dtype = (len(runs.seeds), runs.tasks[0].budget.bins), jnp.result_type(float)
        self.curves = {metric.name: np.full(shape, np.nan, dtype) for metric in metrics}

    def note(self, batch: range, status: dict[str, Any]) -> None:
        """Measure those of a `batch` of the runs that have just closed a bin."""
        closed = batch.start + np.flatnonzero(status["bins"] > self.bins[batch])
        self.bins[batch] = status["bins"]
        for positions, padded in self.runs.padded_batches(closed, _WIDTH):
            rows = positions[np.minimum(np.arange(_WIDTH), len(positions) - 1)] - batch.start
            states = jax.tree.map(lambda x, rows=rows: x[rows], status["agent_state"])
            measured = _measure(self.metrics, *padded.tasks, padded.numbers, padded.keys, states)
            for name, values in jax.device_get(measured).items():
                self.curves[name][positions, self.bins[positions] - 1] = values[: len(positions)]


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _measure(metrics: Any, task: Task, numbers: Any, key: jax.Array, state: Any) -> dict[str, Any]:
    run = Interaction(task.unchecked(agent=with_numbers(task.agent, numbers)), key)
    state = with_keys(state, jax.eval_shape(run.first_agent_state))
    references = task.references or solve_references(run.env, run.agent, metrics)
    return {m.name: m.at_bin_end(run.env, run.agent, state, references[m.name]) for m in metrics}


def without(task: Task, metrics: tuple[Metric, ...]) -> Task:
    """A solved `task` that leaves out these metrics."""
    kept = tuple(metric for metric in task.metrics if metric not in metrics)
    references = task.references and {m.name: task.references[m.name] for m in kept}
    return task.unchecked(metrics=kept, references=references)
