"""The program that runs a block, on whichever engine suits it."""

import functools
import math
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.compiler import Cpu, UnsupportedError, room_for, rows_of
from jaxrl_tab.core.blame import blaming
from jaxrl_tab.core.fields import LARGEST_INTEGER, Range
from jaxrl_tab.core.tracing import afresh, combined
from jaxrl_tab.engines.between_calls import Measurements, measuring, without
from jaxrl_tab.engines.fused import Fused, one_lane, refusal
from jaxrl_tab.engines.identity import Programs, debugging
from jaxrl_tab.engines.runs import Outcome, Runs
from jaxrl_tab.engines.stages import Batch, Report
from jaxrl_tab.engines.xla import OnXla
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.metric import Metric

_LONG_CURVE_BYTES, _FEW_RUNS = 2**18, 8
_COST = Range(0)


class Program:
    """All that is compiled for tasks like `task`, whose leaves may be only shapes.

    Attributes:
        engine: The `Fused` or `OnXla` program.
        cause: Why it is on XLA, if it is.
        apart: The metrics that XLA measures between a fused program's calls, with their causes.
    """

    def __init__(self, task: Task, keep: tuple[str, ...], engine: str) -> None:
        self.task, self.keep, self.apart = task, keep, dict[Metric, str]()
        self.engine, self.cause = self._choose(engine)
        self.outcome_shapes = self.engine.outcome_shapes | {
            metric.name: jax.ShapeDtypeStruct((task.budget.bins,), jnp.result_type(float))
            for metric in self.apart
        }
        self._measuring = None
        if isinstance(self.engine, Fused) and self.apart:
            self._measuring = measuring(task, tuple(self.apart), self.engine)
        self.run_bytes = _bytes(self.engine.state_shapes)
        self.env_bytes = _bytes((self.engine.env_shapes, task.references))
        self._agent_bytes = max(_bytes(self.engine.state_shapes.carry.agent_state), 1)
        self._curve_bytes = _bytes(self.engine.state_shapes.carry.record.curves)

    @property
    def is_fused(self) -> bool:
        return isinstance(self.engine, Fused)

    @functools.cached_property
    def digest(self) -> str:
        """Of all that it computes, for folders and workers to compare."""
        return combined(*(part.digest for part in (self.engine, self._measuring) if part))

    @property
    def edition(self) -> Hashable:
        return self.engine.edition, self._measuring and self._measuring.edition

    def width(self, task: Task, platform: str = "cpu") -> int:
        """The runs in a full block."""
        if jax.config.jax_disable_jit and not self.is_fused:
            return 1  # so that a debugger sees one run's values
        with blaming(task.env, "step_cost"):
            step_cost = _COST(task.env.step_cost)
        with blaming(task.agent, "step_cost"):
            step_cost += _COST(task.agent.step_cost(task.env))
        return _block_width(
            self._agent_bytes, self._curve_bytes, step_cost, platform, self.is_fused
        )

    def run(self, runs: Runs, device: Any, report: Report) -> Outcome:
        """The outcome of `runs`. `report` hears the share done, and may raise to stop them."""
        count, total = len(runs.seeds), int(runs.tasks[0].budget.total)
        outcome = room_for(count, self.engine.outcome_shapes)
        measurements = self._measuring and Measurements(self._measuring, runs)
        for batch in self._batches(self.engine, runs, device):

            def watch(share: float, status: dict[str, Any], own: range = batch.runs) -> None:
                if measurements:
                    measurements.note(own, status)
                report((own.start + share * len(own)) / count)

            batch.call("start")
            self.engine.paces[device].advance(batch, total, watch)
            batch.call("finish", out=rows_of(outcome, batch.runs))
        return outcome | measurements.curves if measurements else outcome

    def replay(self, run: Runs, device: Any, steps: range) -> tuple[Outcome, Outcome]:
        """One run's transitions at `steps`, and its outcome but for the metrics measured apart."""
        engine, device = (self._looking, one_lane()) if self.is_fused else (self.engine, device)
        total, listed = int(run.tasks[0].budget.total), {}
        for batch in self._batches(engine, run, device):
            advance = functools.partial(engine.paces[device].advance, batch, total, lambda *_: None)
            batch.call("start")
            advance(range(steps.start))
            for row, step in enumerate(steps):
                for name, (value,) in batch.call("look").items():
                    if name not in listed:
                        listed[name] = np.empty((len(steps), *value.shape), value.dtype)
                    listed[name][row] = value
                batch.call("advance", step + 1)
            advance(range(steps.stop, LARGEST_INTEGER))
            outcome = batch.call("finish")
        return listed, outcome

    @functools.cached_property
    def _looking(self) -> Fused:
        with afresh(self.task):
            return Fused(without(self.task, tuple(self.apart)), self.keep, looks=True)

    def _batches(self, engine: Fused | OnXla, runs: Runs, device: Any) -> Iterator[Batch]:
        if isinstance(engine, OnXla):
            return engine.batches(runs, self.width(runs.tasks[0], device.platform), device)
        is_mostly_idle = isinstance(device, Cpu) and len(runs.seeds) < _FEW_RUNS
        if is_mostly_idle and self._curve_bytes > _LONG_CURVE_BYTES:  # idle lanes hold curves too
            device = one_lane()
        return engine.batches(without(runs.for_compiler(), tuple(self.apart)), runs.keys, device)

    def _choose(self, engine: str) -> tuple[Fused | OnXla, str | None]:
        cause: str | None = f"{flag} is on" if (flag := debugging()) else "it was asked for"
        if engine != "xla":
            try:
                fused = self._fuse()
                if engine == "fused" or not (cause := fused.slower_because):
                    return fused, None
            except UnsupportedError as error:
                if engine == "fused":
                    raise refusal(error) from None
                cause = f"the fused engine lacks {error}"
        self.apart = {}
        return OnXla(self.task, self.keep), cause

    def _fuse(self) -> Fused:
        """The whole task if it can be, or else all but the metrics that stand in the way."""
        at_bin_end = [metric for metric in self.task.metrics if not metric.each_step]
        try:
            return Fused(self.task, self.keep)
        except UnsupportedError:
            if not at_bin_end:
                raise
        for metric in at_bin_end:
            others = tuple(other for other in at_bin_end if other != metric)
            try:
                Fused(without(self.task, others), self.keep)
            except UnsupportedError as error:
                self.apart[metric] = str(error)
        return Fused(without(self.task, tuple(self.apart)), self.keep, shows_bins=True)


program_for = Programs(Program)
"""The program for `(task, keep, engine)`, where the task is solved."""


def _bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _block_width(
    state_bytes: int, curve_bytes: int, step_cost: float, platform: str, is_fused: bool
) -> int:
    """The runs in a block: a power of two that follows from one run's size and the device kind.

    Wide blocks spread the cost of each call and each file. Narrow ones save memory, and lose less
    when a study is stopped.
    """
    if platform == "cpu":
        narrowest = 128 if state_bytes <= 2**16 else 64
        width = min(max(2**20 / state_bytes, narrowest), 1024, 2**28 / state_bytes)
        width = min(width, max(2**18 / max(step_cost, 1), 32 if is_fused else 8))
        width = min(width, max(2**26 / curve_bytes, 32 if is_fused else 1))
    else:  # a fused block is done in parts if the GPU's memory cannot hold it
        largest = max(state_bytes, curve_bytes)
        width = min(2**17, 2**35 / largest) if is_fused else min(2**14, 2**31 / largest)
    return 2 ** max(int(math.log2(width)), 0)
