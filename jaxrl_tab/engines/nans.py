"""`jax_debug_nans` for a whole run.

JAX's own check would stop at a healthy run's curves, which are NaN where no episode has ended, and
cannot see into a compiled loop. So it is turned off around a run. The step that makes a first NaN
is found instead, and taken again without `jit`, where JAX names the line.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.blame import nans_wanted
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.loop.carry import Carry, Run
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task, is_drawn


def reporting_nans(compute: Callable[[], Run], task: Task, key: Array, is_afresh: bool) -> Run:
    """`compute()`, which makes the run of this `task` and `key`, or continues one."""
    if not jax.config.jax_debug_nans:
        return compute()
    is_known = is_afresh and not is_traced((task, key, jnp.negative(0)))  # nor inside a `jit`
    with nans_reported([(task, key)] * is_known, is_prepared=False):
        run = compute()
    if not is_known:
        _final_state_of_a_run(run.agent_state)
    return run


@contextlib.contextmanager
def nans_reported(runs: Iterable[tuple[Task, Array]], is_prepared: bool) -> Iterator[None]:
    """If JAX is to debug NaNs, raise for the first that a component makes, and for no other.

    `runs` are the tasks and keys of those that begin inside.
    """
    if not jax.config.jax_debug_nans:
        yield
        return
    with jax.debug_nans(False), nans_wanted.set(True):
        if not jax.config.jax_disable_jit:
            _search(runs, is_prepared)
        yield


def _search(runs: Iterable[tuple[Task, Array]], is_prepared: bool) -> None:
    def interaction(task: Task, key: Array) -> Interaction:
        return Interaction(task, key, task.env if is_prepared and not is_drawn(task.env) else None)

    before_a_nan = jax.jit(lambda task, key: _before_a_nan(interaction(task, key)))
    for task, key in runs:
        carry, step, is_found = before_a_nan(task, jax.random.clone(key))
        if not is_found:
            continue
        try:
            with jax.disable_jit(), jax.debug_key_reuse(False):  # with both, JAX may recurse
                run = interaction(task, key)
                run.whole_step(run.start() if step == 0 else carry, step)
            raise FloatingPointError("a component gave NaN, though no operation of JAX made it")
        except FloatingPointError as error:
            error.add_note(f"This is the first NaN of a run, in its step {int(step) + 1:,}.")
            raise


def _before_a_nan(run: Interaction) -> tuple[Carry, Array, Array]:
    """The run as the first step that makes a NaN begins, that step, and whether there is one."""

    def attempt(now: tuple[Carry, Array, Array]) -> tuple[Carry, Array, Array]:
        before, step, _ = now
        after, transition = run.whole_step(before, step)
        closed = jnp.arange(run.budget.bins + 1) < after.record.opening.bins_filled
        curves = [jnp.where(closed, after.record.curves[m.name].T, 0) for m in run.task.metrics]
        is_found = _has_nan((after.upcoming, after.agent_state, transition, curves))
        return lax.cond(
            is_found, lambda: (before, step, is_found), lambda: (after, step + 1, is_found)
        )

    def goes_on(now: tuple[Carry, Array, Array]) -> Array:
        return ~now[2] & (run.spent(*now[:2]) < run.budget.total)

    return lax.while_loop(goes_on, attempt, (run.start(), jnp.int32(0), jnp.bool(False)))


def _has_nan(tree: Any) -> Array:
    """A constant does not count: it stands for something unknown."""
    computed = filter(is_traced, _reals(tree))
    return jnp.stack([jnp.bool(False), *(jnp.isnan(x).any() for x in computed)]).any()


@jax.jit
def _final_state_of_a_run(state: Any) -> list[Array]:
    """JAX checks what this returns, and shows its name."""
    return [jnp.max(x, initial=0) for x in _reals(state)]


def _reals(tree: Any) -> list[Array]:
    return [x for x in jax.tree.leaves(tree) if jnp.issubdtype(jax.typeof(x).dtype, jnp.floating)]
