"""One run as a pure function."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.checking.pairing import checked_task
from jaxrl_tab.compiler import UnsupportedError
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.component import has_sweep, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.random import words_of
from jaxrl_tab.core.tracing import Traced, afresh
from jaxrl_tab.engines import callback
from jaxrl_tab.engines.fused import Fused, engine_named, refusal
from jaxrl_tab.engines.identity import Programs, Solver, engine_now
from jaxrl_tab.engines.nans import reporting_nans
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction, Run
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

    Returns:
        The run's curves, and the state that the agent ended in.

    Examples:
        >>> import jax
        >>> import jaxrl_tab as rl
        >>> env, agent = rl.envs.CliffWalking(), rl.agents.QLearning()
        >>> run = rl.run(env, agent, jax.random.key(0), steps=5000, bins=10)
        >>> run.metrics["reward"].shape, agent.weights(run.agent_state).shape
        ((10,), (48, 4))
    """
    _check_key(key)
    budget = Budget.of(steps, episodes, bins)
    if has_sweep(env) or has_sweep(agent):
        raise ConfigError("a sweep needs a Study; run takes one setting")
    engine = engine_now(engine_named(engine))
    task = checked_task(env, agent, budget, resolve(metrics))
    task = Solver(task)(task)
    fused = None if engine == "xla" else _fused(task, engine)
    if fused and not is_traced((task, key, jnp.negative(0))):  # nor inside the caller's `jit`
        return reporting_nans(lambda: callback.run_now(fused, task, words_of(key)), task, key)
    may_differentiate = is_traced(task)
    edition = None if fused and not may_differentiate else _edition_for_xla(task, key)
    steps = budget.total if may_differentiate and not budget.by_episodes else None
    return reporting_nans(lambda: _compiled_run(fused, steps, edition, task, key), task, key)


def _check_key(key: Any) -> None:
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


def _edition_for_xla(task: Task, key: Array) -> Hashable:
    """What tells users' code from its earlier self. With no `jit`, nothing is kept anyway."""
    if not has_users_code(task) or jax.config.jax_disable_jit:
        return None
    with afresh(task):
        return Traced(_advance_to_end, task, key).edition


@Programs
def _fused(shapes: Task, engine: str) -> Fused | None:
    """The compiled program for such tasks, or `None` if they are to run on XLA."""
    try:
        fused = Fused(shapes, keep=("agent_state",))
    except UnsupportedError as error:
        if engine == "fused":
            raise refusal(error) from None
        return None
    return None if engine == "auto" and fused.slower_because else fused


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _run(fused: Fused | None, steps: int | None, edition: Hashable, task: Task, key: Array) -> Run:
    if fused:
        return callback.run_later(fused, task, words_of(key))
    with afresh(task):
        return _advance_to_end(task, key)


@_run.defjvp
def _differentiate(
    fused: Fused | None, steps: int | None, edition: Hashable, primals: Any, tangents: Any
) -> tuple[Run, Run]:
    """The usual loop has no fixed length, which reverse mode needs."""

    def scan_to_end(task: Task, key: Array) -> Run:
        interaction = Interaction(task, key)
        return interaction.finish(interaction.scan(interaction.start(), steps or 0)[0])

    with afresh(primals):
        return jax.jvp(_advance_to_end if steps is None else scan_to_end, primals, tangents)


_compiled_run = jax.jit(_run, static_argnums=(0, 1, 2))


def _advance_to_end(task: Task, key: Array) -> Run:
    interaction = Interaction(task, key)
    carry, _ = interaction.advance(interaction.start(), jnp.int32(0), LARGEST_INTEGER)
    return interaction.finish(carry)
