"""Metrics that the compiler lacks, measured by XLA between calls of a fused program.

So a run has the same bits, and can use a GPU, whatever is measured at the end of its bins.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core.tracing import Traced
from jaxrl_tab.engines.fused import KEY_WORDS, Fused
from jaxrl_tab.engines.resuming import lengthened
from jaxrl_tab.engines.runs import Runs, with_numbers
from jaxrl_tab.engines.stages import State, with_keys
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.names import solve_references

_WIDTH = 16


class Measurements:
    """The curves that `measure` gives for some `runs`, filled in as their bins close."""

    def __init__(self, measure: Traced, runs: Runs, resumed: State | None) -> None:
        self.measure, self.runs, self.bins = measure, runs, np.zeros(len(runs.seeds), int)
        if resumed:
            self.bins[:] = resumed.carry.record.opening.bins_filled
        shapes = curve_shapes(measure, runs.tasks[0])
        self.curves = {
            name: np.full((len(runs.seeds), *like.shape), np.nan, like.dtype)
            if runs.earlier is None
            else lengthened(runs.earlier[name], like)
            for name, like in shapes.items()
        }

    def note(self, batch: range, status: dict[str, Any]) -> None:
        """Measure those of a `batch` of the runs that have just closed a bin."""
        closed = batch.start + np.flatnonzero(status["bins"] > self.bins[batch])
        self.bins[batch] = status["bins"]
        for positions, padded in self.runs.padded_batches(closed, _WIDTH):
            rows = positions[np.minimum(np.arange(_WIDTH), len(positions) - 1)] - batch.start
            shown = jax.tree.map(lambda x, rows=rows: x[rows], _shown(status))
            measured = _measure(self.measure, *padded.tasks, padded.numbers, padded.keys, shown)
            for name, values in jax.device_get(measured).items():
                self.curves[name][positions, self.bins[positions] - 1] = values[: len(positions)]


def curve_shapes(measure: Traced, task: Task) -> dict[str, jax.ShapeDtypeStruct]:
    """Of the curves that `measure` gives for one run."""
    return {
        name: jax.ShapeDtypeStruct((task.budget.bins, *value.shape), jnp.result_type(float))
        for name, value in measure.shapes.items()
    }


def measuring(shapes: Task, metrics: tuple[Metric, ...], fused: Fused) -> Traced:
    """These `metrics` by name, from a run's task, its key, and the step and state that it shows."""

    def measure(task: Task, key: jax.Array, shown: Any) -> dict[str, Any]:
        run, (steps, state) = Interaction(task, key), shown
        state = with_keys(state, fused.state_shapes.carry.agent_state)
        references = task.references or solve_references(run.env, run.agent, metrics)
        return {m.name: run.at_bin_end(m, state, references, steps) for m in metrics}

    return Traced(measure, shapes, KEY_WORDS, _shown(fused.program.output_shapes["advance"]))


def _shown(status: dict[str, Any]) -> tuple[Any, Any]:
    return status["step"], status["agent_state"]


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _measure(measure: Traced, task: Task, numbers: Any, key: jax.Array, shown: Any) -> Any:
    return measure(task.unchecked(agent=with_numbers(task.agent, numbers)), key, shown)


def without(task: Task, metrics: tuple[Metric, ...]) -> Task:
    """A solved `task` that leaves out these metrics."""
    kept = tuple(metric for metric in task.metrics if metric not in metrics)
    references = task.references and {m.name: task.references[m.name] for m in kept}
    return task.unchecked(metrics=kept, references=references)
