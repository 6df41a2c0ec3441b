"""Checking what a gymnax task declares against what it does in play."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.spaces import Box, Discrete, Space

_RUNS, _STEPS = 8, 1024
_ROUNDING = 1e-5


class _Seen(NamedTuple):
    """The extremes of the observations, and whether there was ever a fraction or a wrong time."""

    least: Array
    most: Array
    fraction: Array
    miscounted: Array


def space_that_holds(env: Any) -> Space:
    """The declared space of a `Gymnax`, less the bounds of any dimension that play leaves."""
    with jax.core.eval_context():  # `env` is concrete, even if it is being built inside a trace
        least, most, fraction, miscounted = jax.device_get(_play(env, *_script(env.action_space)))
    if miscounted and env.max_episode_steps is not None:
        raise ConfigError(
            "its state's time does not count steps from 0, so gymnax would cut episodes off "
            "elsewhere; count them, or give max_episode_steps=None"
        )
    if isinstance(space := env.observation_space, Discrete):
        if least.size != 1 or fraction or least[0] < 0 or most[0] >= space.size:
            kind = "fractions" if fraction else "observations"
            raise ConfigError(f"it declares {space}, but shows {kind} from {least} to {most}")
        return space
    low, high = np.array(space)
    if least.shape != low.shape:
        raise ConfigError(f"it declares {low.size} numbers an observation, but shows {least.size}")
    left = (least < low - _ROUNDING * abs(low)) | (most > high + _ROUNDING * abs(high))
    low, high = np.where(left, -np.inf, low), np.where(left, np.inf, high)
    return Box(tuple(low.tolist()), tuple(high.tolist()))


@functools.cache
def _script(actions: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step: whether a run begins, the action, and the words of two keys."""
    stream, steps = np.random.default_rng(0), np.arange(_RUNS * _STEPS)
    # Runs that repeat their actions travel further than random ones.
    changes = stream.random(len(steps)) < np.geomspace(1, 1 / 256, _RUNS).repeat(_STEPS)
    chosen = _random_actions(stream, actions, len(steps) + 1)[changes.cumsum()]
    return (
        steps % _STEPS == 0,
        chosen,
        stream.integers(2**32, size=(len(steps), 2, 2), dtype=np.uint32),
    )


def _random_actions(stream: np.random.Generator, space: Space, count: int) -> np.ndarray:
    """Half of the continuous ones lie on a bound, as the hardest pushes travel furthest."""
    if isinstance(space, Discrete):
        return stream.integers(space.size, size=count, dtype=np.int32)
    low, high = np.array(space)
    least, most = np.where(
        np.isfinite(space), space, [np.minimum(high, 0) - 1, np.maximum(low, 0) + 1]
    )
    return least + (most - least) * stream.uniform(-0.5, 1.5, (count, len(low))).clip(0, 1)


@jax.jit
def _play(env: Any, begins: Array, actions: Array, words: Array) -> _Seen:
    limit = np.inf if env.max_episode_steps is None else env.max_episode_steps
    keys, reset = jax.random.wrap_key_data(words, impl="threefry2x32"), jax.jit(env.flat_reset)

    def step(carry: Any, scripted: Any) -> tuple[Any, None]:
        (start, time, seen), (begins, action, keys) = carry, scripted
        time = jnp.where(begins, 0, time) + 1
        first, state = jax.lax.cond(time == 1, reset, lambda _: start, keys[0])
        observation, state, _, terminated = env.flat_step(keys[1], state, action)
        if isinstance(env.observation_space, Box):  # no value is learned where an episode ends
            observation = jnp.where(terminated, first, observation)
        shown = jnp.stack([first, observation]).astype(float)
        seen = _Seen(
            jnp.fmin(seen.least, shown.min(0)),
            jnp.fmax(seen.most, shown.max(0)),
            seen.fraction | (shown % 1 != 0).any(),
            seen.miscounted | (~terminated & jnp.any(getattr(state, "time", time) != time)),
        )
        return ((first, state), jnp.where(terminated | (time >= limit), 0, time), seen), None

    blank = jax.tree.map(jnp.zeros_like, reset.eval_shape(keys[0, 0]))
    far, no = jnp.full(blank[0].shape, np.inf, float), jnp.array(False)
    carry = blank, jnp.int32(0), _Seen(far, -far, no, no)
    return jax.lax.scan(step, carry, (begins, actions, keys))[0][-1]
