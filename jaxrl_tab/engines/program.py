"""The program that runs a block, on whichever engine suits it."""

import contextlib
import functools
import math
import time
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.compiler import Cpu, UnsupportedError, room_for, rows_of
from jaxrl_tab.core.blame import blaming
from jaxrl_tab.core.fields import Range
from jaxrl_tab.core.tracing import afresh, combined
from jaxrl_tab.engines.between_calls import Measurements, curve_shapes, measuring, without
from jaxrl_tab.engines.fused import Fused, one_lane, refusal
from jaxrl_tab.engines.identity import Programs, debugging
from jaxrl_tab.engines.resuming import packed, packed_size, resumed
from jaxrl_tab.engines.runs import KEPT_STATE, UNDER_WAY, Outcome, Runs
from jaxrl_tab.engines.stages import LISTED_STEPS, Report, State
from jaxrl_tab.engines.xla import OnXla
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.metric import Metric

_LONG_CURVE_BYTES, _FEW_RUNS, _COSTLY_STEP = 2**18, 8, 1000
_COST = Range(0)


class Leg(NamedTuple):
    """How far some runs have come: the first are `finished`, and any next ones `paused`.

    To go on, the paused are given as `Runs.earlier`. Those after them have not been touched.
    """

    finished: Outcome
    paused: Outcome | None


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
        self.outcome_shapes, self._measuring = dict(self.engine.outcome_shapes), None
        if kept := self.outcome_shapes.get(KEPT_STATE):
            self.outcome_shapes[KEPT_STATE] = jax.ShapeDtypeStruct((packed_size(kept),), np.uint8)
        if isinstance(self.engine, Fused) and self.apart:
            self._measuring = measuring(task, tuple(self.apart), self.engine)
            self.outcome_shapes |= curve_shapes(self._measuring, task)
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
        return _block_width(
            self._agent_bytes, self._curve_bytes, _step_cost(task), platform, self.is_fused
        )

    def run(self, runs: Runs, device: Any, report: Report) -> Outcome:
        """The outcome of `runs`. `report` hears the share done, and may raise to stop them."""
        return self.leg(runs, device, report, math.inf).finished

    def leg(self, runs: Runs, device: Any, report: Report, seconds: float) -> Leg:
        """As `run`, but pause once it has worked for so many `seconds`."""
        count, total = len(runs.seeds), int(runs.tasks[0].budget.total)
        outcome, done, paused = room_for(count, self.engine.outcome_shapes), 0, None
        kept = self.engine.outcome_shapes.get(KEPT_STATE)
        states, deadline = resumed(runs.earlier, self.engine.state_shapes, kept), None
        measurements = self._measuring and Measurements(self._measuring, runs, states)
        measured = measurements.curves if measurements else {}

        def watch(own: range, share: float, status: dict[str, Any]) -> bool:
            nonlocal deadline
            if measurements:
                measurements.note(own, status)
            report((own.start + share * len(own)) / count)
            deadline = deadline or time.monotonic() + seconds  # from now, when all has compiled
            return time.monotonic() >= deadline

        with contextlib.closing(self._batches(self.engine, runs, device, states)) as batches:
            for batch in batches:
                batch.call("start")
                pace = self.engine.paces[device]
                if not pace.advance(batch, total, functools.partial(watch, batch.runs)):
                    paused = rows_of(measured, batch.runs) | {UNDER_WAY: packed(batch.state())}
                    break
                batch.call("finish", out=rows_of(outcome, batch.runs))
                done = batch.runs.stop
                if deadline and time.monotonic() >= deadline:
                    break
        outcome = rows_of(outcome | measured, range(done))
        return Leg(outcome | {KEPT_STATE: packed(outcome[KEPT_STATE])} if kept else outcome, paused)

    def replay(self, run: Runs, device: Any, steps: range) -> tuple[Outcome, Outcome]:
        """One run's transitions at `steps`, and its outcome but for the metrics measured apart."""
        engine, device = (self._listing, one_lane()) if self.is_fused else (self.engine, device)
        total, listed = int(run.tasks[0].budget.total), {}
        for batch in self._batches(engine, run, device):
            batch.call("start")
            engine.paces[device].advance(batch, total, steps=steps.start)
            for first in range(0, len(steps), LISTED_STEPS):
                count = min(len(steps) - first, LISTED_STEPS)
                for name, (rows,) in batch.call("listing", count).items():
                    if name not in listed:
                        listed[name] = np.empty((len(steps), *rows.shape[1:]), rows.dtype)
                    listed[name][first : first + count] = rows[:count]
            engine.paces[device].advance(batch, total)
            outcome = batch.call("finish")
        return listed, outcome

    @functools.cached_property
    def _listing(self) -> Fused:
        with afresh(self.task):
            return Fused(without(self.task, tuple(self.apart)), self.keep, lists=True)

    def _batches(
        self, engine: Fused | OnXla, runs: Runs, device: Any, states: State | None = None
    ) -> Any:
        if isinstance(engine, OnXla):
            return engine.batches(runs, self.width(runs.tasks[0], device.platform), device, states)
        if isinstance(device, Cpu) and self._wastes_lanes(runs):
            device = one_lane()
        task = without(runs.for_compiler(), tuple(self.apart))
        return engine.batches(task, runs.keys, device, states)

    def _wastes_lanes(self, runs: Runs) -> bool:
        """Idle lanes hold curves and take steps too, which may cost more than compiling again."""
        if len(runs.seeds) < _FEW_RUNS and self._curve_bytes > _LONG_CURVE_BYTES:
            return True
        return len(runs.seeds) == 1 and _step_cost(runs.tasks[0]) > _COSTLY_STEP

    def _choose(self, engine: str) -> tuple[Fused | OnXla, str | None]:
        cause: str | None = f"{flag} is on" if (flag := debugging()) else "it was asked for"
        if engine != "xla":
            try:
                fused = self._fuse(may_choose=engine == "auto")
                if engine == "fused" or not (cause := fused.slower_because):
                    return fused, None
            except UnsupportedError as error:
                if engine == "fused":
                    raise refusal(error) from None
                cause = f"the fused engine lacks {error}"
        self.apart = {}
        return OnXla(self.task, self.keep), cause

    def _fuse(self, may_choose: bool) -> Fused:
        """The whole task, or else all but the metrics that would take it to XLA."""
        at_bin_end = [metric for metric in self.task.metrics if not metric.each_step]
        try:
            whole = Fused(self.task, self.keep)
            if not (at_bin_end and may_choose and whole.slower_because):
                return whole
        except UnsupportedError:
            if not at_bin_end:
                raise
        for metric in at_bin_end:
            others = tuple(other for other in at_bin_end if other != metric)
            try:
                cause = Fused(without(self.task, others), self.keep).slower_because
                if cause and may_choose:
                    self.apart[metric] = cause
            except UnsupportedError as error:
                self.apart[metric] = f"the fused engine lacks {error}"
        return Fused(without(self.task, tuple(self.apart)), self.keep, shows_bins=True)


program_for = Programs(Program)
"""The program for `(task, keep, engine)`, where the task is solved."""


def _step_cost(task: Task) -> float:
    with blaming(task.env, "step_cost"):
        cost = _COST(task.env.step_cost)
    with blaming(task.agent, "step_cost"):
        return cost + _COST(task.agent.step_cost(task.env))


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
