"""One run as a pure function."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.compiler import UnsupportedError
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.component import has_sweep, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.per_seed import is_per_seed, per_seed_parts
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.random import words_of
from jaxrl_tab.core.tracing import Traced, afresh
from jaxrl_tab.engines import callback
from jaxrl_tab.engines.continuing import checked_checkpoint
from jaxrl_tab.engines.fused import Fused, engine_named, refusal
from jaxrl_tab.engines.identity import Programs, Solver, engine_now
from jaxrl_tab.engines.nans import reporting_nans
from jaxrl_tab.engines.stages import without_keys
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.carry import Carry, Checkpoint, Run, as_run
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.names import resolve


def run(
    env: Environment,
    agent: Agent,
    key: Array,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    bins: int | None = None,
    metrics: Any = (),
    engine: str = "auto",
    after: Run | None = None,
) -> Run:
    """Let one agent learn in one environment, as a pure JAX function.

    Use it inside your own JAX code: you can `jit`, `vmap` and differentiate it. For many seeds or
    settings, a `Study` is simpler. Gradients hold the sampled actions and transitions fixed, and
    reverse mode needs a budget in steps.

    Args:
        env: The environment, with no sweep.
        agent: The agent, with no sweep.
        key: One JAX random key. `jax.random.key(seed)` makes the run that a `Study` makes for that
            seed: bit for bit on the fused engine, and to rounding on XLA.
        steps: The budget in steps. Give this or `episodes`.
        episodes: The budget in episodes, which needs the environment to have a time limit.
        bins: Points on each curve. By default at most 100 by steps, and 1,000 by episodes.
        metrics: Further curves: names, `Metric`s, or functions of `(env, agent, agent_state)`.
        engine: `"fused"`, `"xla"` or `"auto"`, as for a `Study`. Gradients always come from XLA.
        after: A run to continue, for a further budget. With the same arguments and key, the two
            equal one unbroken run. The new curves show only the further budget.

    Returns:
        The run's curves, and the state that the agent ended in.

    Examples:
        >>> import jax
        >>> import jaxrl_tab as rl
        >>> env, agent = rl.envs.CliffWalking(), rl.agents.QLearning()
        >>> run = rl.run(env, agent, jax.random.key(0), steps=5000, bins=10)
        >>> run.metrics["reward"].shape, agent.weights(run.agent_state).shape
        ((10,), (48, 4))
        >>> more = rl.run(env, agent, jax.random.key(0), steps=5000, bins=10, after=run)
    """
    check_key(key)
    budget = Budget.of(steps, episodes, bins)
    if has_sweep(env) or has_sweep(agent):
        raise ConfigError("a sweep needs a Study; run takes one setting")
    engine = engine_now(engine_named(engine))
    task = checked_task(env, agent, budget, resolve(metrics))
    task = _with_own_weights(task, key)
    task = Solver(task)(task)
    fused = None if engine == "xla" else _fused(task, engine)
    earlier = None if after is None else checked_checkpoint(after, task, fused)
    watched = functools.partial(reporting_nans, task=task, key=key, is_afresh=after is None)
    if fused and not is_traced((task, key, earlier, jnp.negative(0))):  # nor inside a `jit`
        return watched(lambda: callback.run_now(fused, task, words_of(key), earlier))
    may_differentiate = is_traced((task, earlier))
    edition = None if fused and not may_differentiate else _edition_for_xla(task, key)
    steps = budget.total if may_differentiate and not budget.by_episodes else None
    return watched(lambda: _compiled_run(fused, steps, edition, task, key, earlier))


def check_key(key: Any) -> None:
    is_array = hasattr(key, "dtype")
    is_typed = is_array and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    is_raw = is_array and key.dtype == jnp.uint32 and key.shape[-1:] in ((2,), (4,))
    if not (is_typed or is_raw):
        raise ConfigError(f"key: must be a JAX key, such as jax.random.key(0); got {key!r:.60}")
    if batch := key.shape if is_typed else key.shape[:-1]:
        raise ConfigError(
            f"key: must be one key, and this is a batch of shape {batch}. For a run from each, "
            "write jax.vmap(lambda key: rl.run(env, agent, key, ...))(keys), or use a Study"
        )


def _with_own_weights(task: Task, key: Array) -> Task:
    """`task` with any `PerSeed` weights replaced by those of the seed that `key` was made from."""
    if not per_seed_parts(task.agent):
        return task
    if is_traced(words := words_of(key)) or words[0]:
        raise ConfigError(
            "initial_weights: differ by seed, so they need a Study, or jax.random.key(seed) "
            "outside jit and vmap. Inside those, give each run its own table as a plain array"
        )

    def own(node: Any) -> Any:
        return node.of(np.asarray(words)[1:])[0] if is_per_seed(node) else node

    return jax.tree.map(own, task, is_leaf=is_per_seed)


def _edition_for_xla(task: Task, key: Array) -> Hashable:
    """What tells users' code from its earlier self. With no `jit`, nothing is kept anyway."""
    if not has_users_code(task) or jax.config.jax_disable_jit:
        return None
    with afresh(task):
        return Traced(_advance_to_end, task, key, None).edition


@Programs
def _fused(shapes: Task, engine: str) -> Fused | None:
    """The compiled program for such tasks, or `None` if they are to run on XLA."""
    try:
        fused = Fused(shapes, keep=("state",))
    except UnsupportedError as error:
        if engine == "fused":
            raise refusal(error) from None
        return None
    return None if engine == "auto" and fused.slower_because else fused


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _run(
    fused: Fused | None,
    steps: int | None,
    edition: Hashable,
    task: Task,
    key: Array,
    after: Checkpoint | None,
) -> Run:
    if fused:
        return callback.run_later(fused, task, words_of(key), after)
    with afresh(task):
        return _advance_to_end(task, key, after)


@_run.defjvp
def _differentiate(
    fused: Fused | None, steps: int | None, edition: Hashable, primals: Any, tangents: Any
) -> tuple[Run, Run]:
    """The usual loop has no fixed length, which reverse mode needs."""

    def scan_to_end(task: Task, key: Array, after: Checkpoint | None) -> Run:
        interaction, carry, step = _set_out(task, key, after)
        return as_run(*interaction.finish(interaction.scan(carry, steps or 0, step)[0]))

    with afresh(primals):
        run, change = jax.jvp(_advance_to_end if steps is None else scan_to_end, primals, tangents)
    return (_batched_like(primals, run) if fused else run), change


def _batched_like(inputs: Any, run: Run) -> Run:
    """Under `vmap`, all of a callback's results are batched, and its derivative's must match."""
    firsts = [jnp.ravel(leaf)[:1] != 0 for leaf in jax.tree.leaves(without_keys(inputs))]
    flag = jnp.concatenate(firsts).any()
    return jax.tree.map(lambda leaf: jax.lax.select(flag, leaf, leaf), run)


_compiled_run = jax.jit(_run, static_argnums=(0, 1, 2))


def _advance_to_end(task: Task, key: Array, after: Checkpoint | None) -> Run:
    interaction, carry, step = _set_out(task, key, after)
    return as_run(*interaction.finish(interaction.advance(carry, step, LARGEST_INTEGER)[0]))


def _set_out(task: Task, key: Array, after: Checkpoint | None) -> tuple[Interaction, Carry, Array]:
    """The run before its first step, and how many steps lie behind it."""
    interaction = Interaction(task, key, first_key=after and after.first_key)
    if after is None:
        return interaction, interaction.start(), jnp.int32(0)
    return interaction, after.with_new_curves(interaction.start(), task.budget), after.ending.steps
