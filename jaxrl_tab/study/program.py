"""The compiled program that runs a block."""

import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.loop.interaction import Carry
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study import stages
from jaxrl_tab.study.blocks import block_width
from jaxrl_tab.study.workers import local_devices, use_the_wait

_SECONDS_A_CALL = 0.5
_FIRST_CALL_STEPS = 64
_look = jax.jit(stages.next_transition)


class Footprint(NamedTuple):
    """The shapes of a block's outcome, and of what it carries from step to step."""

    outcome: dict[str, jax.ShapeDtypeStruct]
    carry: Carry

    @property
    def bytes(self) -> int:
        return _bytes(self.carry)


class Compiled(NamedTuple):
    """The parts of a program."""

    start: jax.stages.Compiled
    advance: jax.stages.Compiled
    finish: jax.stages.Compiled


class Program:
    """A block of `width` runs in three compiled parts, so that Python gets a turn in between."""

    def __init__(self, task: Task, keep: tuple[str, ...], platform: str) -> None:
        self.keep, self.platform = keep, platform
        self._lock = threading.Lock()
        self.compiled: Compiled | None = None
        self._footprint: Footprint | None = None
        self._finish = jax.jit(functools.partial(stages.finish, keep))
        agent_state = jax.eval_shape(stages.first_agent_state, task)
        self.state_bytes = _bytes(agent_state)
        step_cost = task.env.step_cost + task.agent.step_cost(task.env)
        self.width = block_width(max(self.state_bytes, 1), step_cost, platform)
        self._steps_a_call = _FIRST_CALL_STEPS

    def footprint(self, task: Task, numbers: list[np.ndarray]) -> Footprint:
        """What a block takes and gives, without compiling."""
        return self._footprint or self._trace(self._batch(task, numbers, np.zeros(1, np.uint32)))

    def run(
        self,
        task: Task,
        numbers: list[np.ndarray],
        seeds: np.ndarray,
        report: Callable[[float], None],
    ) -> dict[str, np.ndarray]:
        """The outcome of these runs. `report` hears the share done, and may raise to stop them."""
        batch = self._batch(task, numbers, seeds)
        start, _, finish = self._compile(batch)
        carry = self._advance(batch, start(*batch), 0, None, report)
        return _first(len(seeds), finish(*batch, carry))

    def replay(
        self, task: Task, numbers: list[np.ndarray], seeds: np.ndarray, steps: range
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """One run's transitions at `steps`, and its outcome."""
        batch = self._batch(task, numbers, seeds)
        start, advance, finish = self._compile(batch)
        carry = self._advance(batch, start(*batch), 0, steps.start)
        shapes = _look.eval_shape(*batch, carry, np.int32(0))
        listed = {name: np.empty((len(steps), *a.shape), a.dtype) for name, a in shapes.items()}
        for row, step in enumerate(steps):
            for name, value in _look(*batch, carry, np.int32(step)).items():
                listed[name][row] = value
            carry, _ = advance(*batch, carry, *map(np.int32, (step, step + 1)))
        return listed, _first(1, finish(*batch, self._advance(batch, carry, steps.stop, None)))

    def _trace(self, batch: Any) -> Footprint:
        if self._footprint is None:
            carry = stages.start.eval_shape(*batch)
            self._footprint = Footprint(self._finish.eval_shape(*batch, carry), carry)
        return self._footprint

    def _batch(self, task: Task, numbers: list[np.ndarray], seeds: np.ndarray) -> Any:
        padding = np.minimum(np.arange(self.width), len(seeds) - 1)
        return jax.device_put((task, [column[padding] for column in numbers], seeds[padding]))

    def _advance(
        self,
        batch: Any,
        carry: Carry,
        step: int,
        last: int | None,
        report: Callable[[float], None] = lambda share: None,
    ) -> Carry:
        """Take the runs from `step` to step `last`, or else until the budget is spent."""
        advance, total, done = self._compile(batch).advance, int(batch[0].budget.total), 0.0
        while done < 1 and step != last:
            if step == LARGEST_INTEGER:
                raise ConfigError(f"episodes: a run would need more than {step:,} steps, the limit")
            asked, began = self._steps_a_call, time.perf_counter()
            until = min(step + asked, last or LARGEST_INTEGER)
            carry, status = advance(*batch, carry, *map(np.int32, (step, until)))
            step, spent = map(int, jax.device_get(status))
            if step == until != last:
                speed = asked / (time.perf_counter() - began)
                self._steps_a_call = int(np.clip(speed * _SECONDS_A_CALL, 1, 64 * asked))
            report(done := spent / total)
        return carry

    def _compile(self, batch: Any) -> Compiled:
        with self._lock:
            if self.compiled is None:
                carry, counts = self._trace(batch).carry, [np.int32(0)] * 2
                advance = jax.jit(stages.advance, donate_argnums=3)
                with ThreadPoolExecutor(1) as beside:
                    middle = beside.submit(advance.lower(*batch, carry, *counts).compile)
                    first = stages.start.lower(*batch).compile()
                    last = self._finish.lower(*batch, carry).compile()
                    use_the_wait()
                self.compiled = Compiled(first, middle.result(), last)
        return self.compiled


_programs: dict[Any, Program] = {}
_finding = threading.Lock()
_MOST_PROGRAMS = 256


def program_for(task: Task, keep: tuple[str, ...]) -> Program:
    """The program for tasks like this one. Numbers and seeds never call for a new one."""
    leaves, structure = jax.tree.flatten(task)
    device, precision = (
        local_devices()[0],
        (jnp.result_type(float), jax.default_matmul_precision.value),
    )
    signature = structure, tuple(map(jax.typeof, leaves)), keep, device, precision
    with _finding:
        if signature not in _programs:
            if len(_programs) == _MOST_PROGRAMS:
                del _programs[next(iter(_programs))]
            _programs[signature] = Program(task, keep, device.platform)
        return _programs[signature]


def _bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _first(runs: int, outcome: dict[str, Array]) -> dict[str, np.ndarray]:
    return {name: values[:runs] for name, values in jax.device_get(outcome).items()}
