"""The compiled program that runs a block."""

import functools
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.loop.interaction import Carry, Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.blocks import block_width, with_numbers
from jaxrl_tab.study.compiler import compiler_options

_SECONDS_A_CALL = 0.5
_FIRST_CALL_STEPS = 64


class Program:
    """A batch of runs in three compiled parts, so that Python gets a turn between calls."""

    def __init__(self, task: Task, keep: tuple[str, ...], platform: str) -> None:
        self.keep, self.platform = keep, platform
        self._lock, self._steps_a_call = threading.Lock(), _FIRST_CALL_STEPS
        self._compiled: Any = None
        agent_state = jax.eval_shape(_first_agent_state, task)
        self.weights_shape = jax.eval_shape(type(task.agent).weights, task.agent, agent_state).shape
        self.state_bytes = sum(
            math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(agent_state)
        )
        step_cost = task.env.step_cost + task.agent.step_cost(task.env)
        self.width = block_width(max(self.state_bytes, 1), step_cost, platform)

    def run(
        self,
        task: Task,
        numbers: list[np.ndarray],
        seeds: np.ndarray,
        report: Callable[[float], None],
    ) -> dict[str, np.ndarray]:
        """The outcome of these runs. `report` hears the share done, and may raise to stop them."""
        padding = np.minimum(np.arange(self.width), len(seeds) - 1)
        batch = jax.device_put((task, [column[padding] for column in numbers], seeds[padding]))
        start, advance, finish = self._compile(batch)
        carry, step, done = start(*batch), 0, 0.0
        while done < 1:
            if step == LARGEST_INTEGER:
                raise ConfigError(f"episodes: a run would need more than {step:,} steps, the limit")
            asked, began = self._steps_a_call, time.perf_counter()
            until = min(step + asked, LARGEST_INTEGER)
            carry, status = advance(*batch, carry, np.int32(step), np.int32(until))
            step, spent = map(int, jax.device_get(status))
            if step == until:
                speed = asked / (time.perf_counter() - began)
                self._steps_a_call = int(np.clip(speed * _SECONDS_A_CALL, 1, 64 * asked))
            report(done := spent / int(task.budget.total))
        outcome = jax.device_get(finish(*batch, carry))
        return {name: values[: len(seeds)] for name, values in outcome.items()}

    def _compile(self, batch: Any) -> Any:
        with self._lock:
            if self._compiled is None:
                start = jax.jit(_start).lower(*batch)
                carry, step = start.out_info, np.int32(0)
                advance = jax.jit(advance_block, donate_argnums=3).lower(*batch, carry, step, step)
                finish = jax.jit(functools.partial(_finish, self.keep)).lower(*batch, carry)
                options = compiler_options(self.platform)
                self._compiled = [part.compile(options) for part in (start, advance, finish)]
        return self._compiled


_programs: dict[Any, Program] = {}
_MOST_PROGRAMS = 256


def program_for(task: Task, keep: tuple[str, ...]) -> Program:
    """The program for tasks like this one. Numbers and seeds never call for a new one."""
    leaves, structure = jax.tree.flatten(task)
    device = jax.default_device.value or jax.devices()[0]
    signature = structure, tuple(map(jax.typeof, leaves)), keep, device, jnp.result_type(float)
    if signature not in _programs:
        if len(_programs) == _MOST_PROGRAMS:
            del _programs[next(iter(_programs))]
        _programs[signature] = Program(task, keep, getattr(device, "platform", str(device)))
    return _programs[signature]


def _interaction(task: Task, numbers: list[Array], seed: Array) -> Interaction:
    key = jnp.stack([jnp.zeros_like(seed), seed])  # the words of `jax.random.key(seed)`
    return Interaction(task.unchecked(agent=with_numbers(task.agent, numbers)), key)


def _first_agent_state(task: Task) -> Any:
    return Interaction(task, jnp.zeros(2, jnp.uint32)).first_agent_state()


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
