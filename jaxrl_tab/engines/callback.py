"""The fused engine as a JAX function: called at once, or called back from the user's `jit`."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxrl_tab.compiler import Cpu, PerRun, room_for, rows_of
from jaxrl_tab.core.component import structure_of
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.machine import usable_cores, usable_memory
from jaxrl_tab.engines.fused import Fused, one_lane
from jaxrl_tab.engines.resuming import packed_size
from jaxrl_tab.engines.runs import KEPT_STATE
from jaxrl_tab.engines.stages import with_keys, without_keys
from jaxrl_tab.loop.carry import Checkpoint, Run, as_run
from jaxrl_tab.loop.task import Task

_MOST_RUNS_A_BLOCK = 1024
_SECONDS_FOR_THREADS = 0.003  # less work than this is done sooner by one
_on_device = jax.jit(lambda arrays: arrays)  # quicker than `device_put` for many small ones


def run_now(fused: Fused, task: Task, words: Array, after: Checkpoint | None) -> Run:
    """One run, from values that are known."""
    inputs = task, words, without_keys(after)
    outcome = _run_all(fused, _shapes_of(*inputs), jax.tree.map(np.asarray, inputs))
    return _as_run(fused, _on_device(outcome))


def run_later(fused: Fused, task: Task, words: Array, after: Checkpoint | None) -> Run:
    """One run, from traced values. Under `vmap`, one callback does all the runs."""
    shapes = _shapes_of(*(given := (task, words, without_keys(after))))

    def on_host(inputs: Any) -> Any:
        inputs = jax.tree.map(_from_halves, inputs, shapes)
        return jax.tree.map(_in_halves, _run_all(fused, shapes, inputs))

    # A callback may run on a thread where 64-bit types are off, so they travel as 32-bit halves.
    def halved(x: Any) -> Any:
        return lax.bitcast_convert_type(x, np.uint32) if x.dtype.itemsize == 8 else x

    def whole(x: Array, like: Any) -> Array:
        return lax.bitcast_convert_type(x, like.dtype) if like.dtype.itemsize == 8 else x

    outcome = jax.pure_callback(
        on_host,
        jax.eval_shape(functools.partial(jax.tree.map, halved), fused.outcome_shapes),
        jax.tree.map(halved, given),
        vmap_method="expand_dims",
    )
    return _as_run(fused, jax.tree.map(whole, outcome, fused.outcome_shapes))


def _shapes_of(*inputs: Any) -> Any:
    return jax.tree.unflatten(*structure_of(inputs))


def _from_halves(x: Any, like: Any) -> np.ndarray:
    x = np.asarray(x)
    return np.ascontiguousarray(x).view(like.dtype)[..., 0] if like.dtype.itemsize == 8 else x


def _in_halves(x: np.ndarray) -> np.ndarray:
    return x[..., None].view(np.uint32) if x.itemsize == 8 else x


def _as_run(fused: Fused, outcome: dict[str, Any]) -> Run:
    checkpoint, like = outcome.pop(KEPT_STATE), fused.state_shapes.carry
    ending = checkpoint.ending._replace(
        upcoming=with_keys(checkpoint.ending.upcoming, like.upcoming),
        agent_state=with_keys(checkpoint.ending.agent_state, like.agent_state),
    )
    return as_run(outcome, checkpoint._replace(ending=ending))


def _run_all(fused: Fused, shapes: Any, inputs: Any) -> Any:
    """The outcomes for `inputs`, whose leaves have batch axes, that broadcast, before `shapes`."""

    def batch_shape(leaf: np.ndarray, like: Any) -> tuple[int, ...]:
        return leaf.shape[: leaf.ndim - like.ndim]

    leaves = jax.tree.leaves(inputs), jax.tree.leaves(shapes)
    batch = np.broadcast_shapes(*map(batch_shape, *leaves, strict=True))

    def pooled(leaf: np.ndarray, like: Any) -> PerRun:
        own = batch_shape(leaf, like)
        rows = np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch).ravel()
        return PerRun(leaf.reshape(math.prod(own), *like.shape), rows)

    (task, keys, after), runs = jax.tree.map(pooled, inputs, shapes), math.prod(batch)
    if (needed := 2 * runs * packed_size(fused.outcome_shapes)) > usable_memory():
        cause = f"need {needed / 1e9:,.1f} GB of memory for their results, which is too much"
        raise ConfigError(f"{runs:,} runs {cause}; use fewer runs, bins or metrics")
    outcome = room_for(runs, fused.outcome_shapes)
    cpu = one_lane() if runs == 1 else Cpu.host()
    pace, total = fused.paces[cpu], task.budget.total.values.item()

    def run_block(block: range) -> None:
        words, earlier = jax.tree.map(lambda leaf: leaf.values[leaf.rows[block]], (keys, after))
        own, resumed = _task_of(task, np.array(block)), None
        if earlier:
            fresh = fused.state_shapes
            carry = earlier.with_new_curves(fresh.carry, own.budget)
            resumed = fresh._replace(step=earlier.ending.steps, key=words, carry=carry)
        for part in fused.batches(own, earlier.first_key if earlier else words, cpu, resumed):
            part.call("start")
            pace.advance(part, total)
            part.call("finish", out=rows_of(outcome, block[part.runs.start : part.runs.stop]))

    workers = 1 if pace.seconds(runs, total) < _SECONDS_FOR_THREADS else usable_cores()
    size = min(fused.share(runs, workers), _MOST_RUNS_A_BLOCK)
    blocks = [range(runs)[first : first + size] for first in range(0, runs, size)]
    if workers == 1 or len(blocks) == 1:  # on this thread, where Ctrl-C reaches it
        for block in blocks:
            run_block(block)
    else:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run_block, blocks))
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), outcome)


def _task_of(task: Any, runs: np.ndarray) -> Task:
    """The inputs of some `runs`, in the form that the engine takes."""

    def own(leaf: PerRun) -> PerRun:
        if len(leaf.values) == 1:
            return PerRun(leaf.values, 0 * runs)
        assert leaf.rows is not None
        used, rows = np.unique(leaf.rows[runs], return_inverse=True)
        return PerRun(leaf.values[used], rows)

    def of_agent(leaf: PerRun) -> Any:
        return leaf.values[0] if len(leaf.values) == 1 and leaf.values.ndim > 1 else own(leaf)

    # Of the leaves that differ, each combination that occurs is one environment.
    differing = [leaf.rows[runs] for leaf in jax.tree.leaves(task.env) if len(leaf.values) > 1]
    firsts, variants = runs[:1], 0 * runs
    if differing:
        _, places, variants = np.unique(
            np.stack(differing), return_index=True, return_inverse=True, axis=1
        )
        firsts = runs[places]
    return task.unchecked(
        env=jax.tree.map(lambda leaf: PerRun(leaf.values[leaf.rows[firsts]], variants), task.env),
        agent=jax.tree.map(of_agent, task.agent),
        budget=jax.tree.map(lambda leaf: leaf.values[0], task.budget),
        references=jax.tree.map(own, task.references),
    )
