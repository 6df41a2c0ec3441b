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
from jaxrl_tab.loop.compiler import compiler_options
from jaxrl_tab.loop.interaction import Carry, Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.blocks import block_width, with_numbers
from jaxrl_tab.study.workers import local_devices

_SECONDS_A_CALL = 0.5
_FIRST_CALL_STEPS = 64
LISTED = (
    *("observation", "action", "reward", "next_observation"),
    *("terminated", "truncated", "probability"),
)


class Footprint(NamedTuple):
    """The shapes of a block's outcome, and the bytes that it carries from step to step."""

    outcome: dict[str, jax.ShapeDtypeStruct]
    bytes: int


class Program:
    """A batch of runs in three compiled parts, so that Python gets a turn between calls."""

    def __init__(self, task: Task, keep: tuple[str, ...], platform: str) -> None:
        self.keep, self.platform = keep, platform
        self._lock, self._steps_a_call = threading.Lock(), _FIRST_CALL_STEPS
        self._compiled: Any = None
        self._footprint: Footprint | None = None
        self._finish = jax.jit(functools.partial(_finish, keep))
        agent_state = jax.eval_shape(_first_agent_state, task)
        self.state_bytes = _bytes(agent_state)
        step_cost = task.env.step_cost + task.agent.step_cost(task.env)
        self.width = block_width(max(self.state_bytes, 1), step_cost, platform)

    def footprint(self, task: Task, numbers: list[np.ndarray]) -> Footprint:
        """What a block takes and gives, without compiling."""
        if self._footprint is None:
            batch = self._batch(task, numbers, np.zeros(1, np.uint32))
            carry = _start.eval_shape(*batch)
            self._footprint = Footprint(self._finish.eval_shape(*batch, carry), _bytes(carry))
        return self._footprint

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
        shapes = _next_transition.eval_shape(*batch, carry, np.int32(0))
        listed = {name: np.empty((len(steps), *a.shape), a.dtype) for name, a in shapes.items()}
        for row, step in enumerate(steps):
            for name, value in _next_transition(*batch, carry, np.int32(step)).items():
                listed[name][row] = value
            carry, _ = advance(*batch, carry, np.int32(step), np.int32(step + 1))
        return listed, _first(1, finish(*batch, self._advance(batch, carry, steps.stop, None)))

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
        """Go on from `step` to step `last`, or else until the budget is spent."""
        advance, total, done = self._compiled[1], int(batch[0].budget.total), 0.0
        while done < 1 and step != last:
            if step == LARGEST_INTEGER:
                raise ConfigError(f"episodes: a run would need more than {step:,} steps, the limit")
            asked, began = self._steps_a_call, time.perf_counter()
            until = min(step + asked, last or LARGEST_INTEGER)
            carry, status = advance(*batch, carry, np.int32(step), np.int32(until))
            step, spent = map(int, jax.device_get(status))
            if step == until != last:
                speed = asked / (time.perf_counter() - began)
                self._steps_a_call = int(np.clip(speed * _SECONDS_A_CALL, 1, 64 * asked))
            report(done := spent / total)
        return carry

    def _compile(self, batch: Any) -> Any:
        with self._lock:
            if self._compiled is None:
                options = compiler_options(self.platform)
                with ThreadPoolExecutor(1) as beside:
                    start = _start.lower(*batch)
                    carry, step = start.out_info, np.int32(0)
                    first = beside.submit(start.compile, options)
                    last = beside.submit(self._finish.lower(*batch, carry).compile, options)
                    advance = jax.jit(advance_block, donate_argnums=3).lower(
                        *batch, carry, step, step
                    )
                    middle = advance.compile(options)
                self._compiled = first.result(), middle, last.result()
        return self._compiled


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


def _interaction(task: Task, numbers: list[Array], seed: Array) -> Interaction:
    key = jnp.stack([jnp.zeros_like(seed), seed])  # the words of `jax.random.key(seed)`
    return Interaction(task.unchecked(agent=with_numbers(task.agent, numbers)), key)


def _first_agent_state(task: Task) -> Any:
    return Interaction(task, jnp.zeros(2, jnp.uint32)).first_agent_state()


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _start(task: Task, numbers: list[Array], seed: Array) -> Carry:
    return _interaction(task, numbers, seed).start()


def advance_block(
    task: Task, numbers: list[Array], seeds: Array, carry: Carry, step: Array, until: Array
) -> tuple[Carry, tuple[Array, Array]]:
    """The block at step `until` or its end, that step, and the budget spent by its slowest run."""

    def advance(numbers: list[Array], seed: Array, carry: Carry) -> tuple[Carry, Array, Array]:
        interaction = _interaction(task, numbers, seed)
        carry, reached = interaction.advance(carry, step, until)
        return carry, reached, interaction.spent(carry, reached)

    carry, reached, spent = jax.vmap(advance, out_axes=(0, None, 0))(numbers, seeds, carry)
    return carry, (reached, spent.min())


@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _finish(
    keep: tuple[str, ...], task: Task, numbers: list[Array], seed: Array, carry: Carry
) -> dict[str, Array]:
    interaction = _interaction(task, numbers, seed)
    metrics, agent_state = interaction.finish(carry)
    return metrics | {name: interaction.agent.weights(agent_state) for name in keep}


@jax.jit
def _next_transition(
    task: Task, numbers: list[Array], seeds: Array, carry: Carry, step: Array
) -> dict[str, Array]:
    """What the block's first run is about to do."""

    def look(numbers: list[Array], seed: Array, carry: Carry) -> dict[str, Array]:
        transition = _interaction(task, numbers, seed).step(carry, step)[1]
        listed = {name: getattr(transition, name) for name in LISTED}
        return listed | {"episode": transition.clock.episode + 1}

    return {name: values[0] for name, values in jax.vmap(look)(numbers, seeds, carry).items()}
