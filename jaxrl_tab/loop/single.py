"""One run as a pure function."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.compiler import UnsupportedError
from jaxrl_tab.core.component import has_sweep, is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.random import words_of
from jaxrl_tab.loop import callback
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.fused import ENGINE, Fused, Signature, refusal, signature
from jaxrl_tab.loop.interaction import Interaction, Run
from jaxrl_tab.loop.metrics import resolve
from jaxrl_tab.loop.task import Task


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
    """Let `agent` learn in `env` for a budget of `steps` or of `episodes`.

    This is pure: `jit`, `vmap` and differentiate it. Gradients hold the sampled actions and
    transitions fixed, and reverse mode needs a budget in steps. With `jax.random.key(seed)` it
    makes the run that a `Study` makes for that seed: bit for bit on the fused engine, and to
    rounding on XLA.

    `engine` is `"fused"`, `"xla"` or `"auto"`, as for a `Study`. Gradients always come from XLA.
    """
    if not hasattr(key, "dtype") or (key.ndim == 0 and jnp.issubdtype(key.dtype, jnp.number)):
        raise ConfigError(f"key: must be a JAX key, such as jax.random.key(0); got {key!r}")
    budget = Budget.of(steps, episodes, bins)
    if has_sweep(env) or has_sweep(agent):
        raise ConfigError("a sweep needs a Study; run takes one setting")
    with naming("engine"):
        engine = ENGINE.clean(engine)
    task = Task(env, agent, budget, resolve(metrics)).solved()
    is_debugging = engine == "auto" and jax.config.jax_disable_jit
    fused = None if engine == "xla" or is_debugging else _fused(signature(task), engine)
    if fused and not is_traced((task, key, jnp.negative(0))):  # nor inside the caller's `jit`
        return callback.run_now(fused, task, words_of(key))
    has_length = is_traced(task) and not budget.by_episodes  # a traced task may be differentiated
    return _compiled_run(fused, budget.total if has_length else None, task, key)


@functools.lru_cache(256)
def _fused(signature: Signature, engine: str) -> Fused | None:
    """The compiled program for such tasks, or `None` if they are to run on XLA."""
    try:
        fused = Fused(signature.shapes, keep=("agent_state",))
    except UnsupportedError as error:
        if engine == "fused":
            raise refusal(error) from None
        return None
    return None if engine == "auto" and fused.slower_because else fused


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _run(fused: Fused | None, steps: int | None, task: Task, key: Array) -> Run:
    return callback.run_later(fused, task, words_of(key)) if fused else _advance_to_end(task, key)


@_run.defjvp
def _differentiate(_: Any, steps: int | None, primals: Any, tangents: Any) -> tuple[Run, Run]:
    """The usual loop has no fixed length, which reverse mode needs."""

    def scan_to_end(task: Task, key: Array) -> Run:
        interaction = Interaction(task, key)
        return interaction.finish(interaction.scan(interaction.start(), steps or 0)[0])

    return jax.jvp(_advance_to_end if steps is None else scan_to_end, primals, tangents)


_compiled_run = jax.jit(_run, static_argnums=(0, 1))


def _advance_to_end(task: Task, key: Array) -> Run:
    interaction = Interaction(task, key)
    carry, _ = interaction.advance(interaction.start(), jnp.int32(0), LARGEST_INTEGER)
    return interaction.finish(carry)
