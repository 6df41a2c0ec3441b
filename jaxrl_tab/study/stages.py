"""The stages of a block's runs, as pure functions of the task, each run's numbers and its seed."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.loop.interaction import Carry, Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.study.blocks import with_numbers

LISTED = (
    *("observation", "action", "reward", "next_observation"),
    *("terminated", "truncated", "probability"),
)


def _interaction(task: Task, numbers: list[Array], seed: Array) -> Interaction:
    key = jnp.stack([jnp.zeros_like(seed), seed])  # the words of `jax.random.key(seed)`
    return Interaction(task.unchecked(agent=with_numbers(task.agent, numbers)), key)


def first_agent_state(task: Task) -> Any:
    return Interaction(task, jnp.zeros(2, jnp.uint32)).first_agent_state()


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def start(task: Task, numbers: list[Array], seed: Array) -> Carry:
    return _interaction(task, numbers, seed).start()


def advance(
    task: Task, numbers: list[Array], seeds: Array, carry: Carry, step: Array, until: Array
) -> tuple[Carry, tuple[Array, Array]]:
    """Take a block's runs from `step` to `until`, or to their end.

    It also gives the step that was reached, and the budget spent by the slowest run.
    """

    @functools.partial(jax.vmap, out_axes=(0, None, 0))
    def advance_run(numbers: list[Array], seed: Array, carry: Carry) -> tuple[Carry, Array, Array]:
        interaction = _interaction(task, numbers, seed)
        carry, reached = interaction.advance(carry, step, until)
        return carry, reached, interaction.spent(carry, reached)

    carry, reached, spent = advance_run(numbers, seeds, carry)
    return carry, (reached, spent.min())


@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def finish(
    keep: tuple[str, ...], task: Task, numbers: list[Array], seed: Array, carry: Carry
) -> dict[str, Array]:
    interaction = _interaction(task, numbers, seed)
    metrics, agent_state = interaction.finish(carry)
    return metrics | {name: interaction.agent.weights(agent_state) for name in keep}


def next_transition(
    task: Task, numbers: list[Array], seeds: Array, carry: Carry, step: Array
) -> dict[str, Array]:
    """What the block's first run is about to do."""

    def look(numbers: list[Array], seed: Array, carry: Carry) -> dict[str, Array]:
        transition = _interaction(task, numbers, seed).step(carry, step)[1]
        listed = {name: getattr(transition, name) for name in LISTED}
        return listed | {"episode": transition.clock.episode + 1}

    return {name: values[0] for name, values in jax.vmap(look)(numbers, seeds, carry).items()}
