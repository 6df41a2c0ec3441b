"""Logging a policy's transitions."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.machine import usable_memory
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.engines.single import check_key, run
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.offline.memory import if_it_fits
from jaxrl_tab.offline.recorder import Recorder
from jaxrl_tab.offline.targets import one_policy
from jaxrl_tab.offline.transitions import Transitions

_COPIES = 3  # the run's own, the one that the engine hands over, and JAX's
# A batch also has a log in each lane of a vector, even an idle one. Longer logs get fewer lanes.
_LANES, _MOST_BYTES_IN_LANES = 16, 2**32


def collect(
    env: Environment,
    policy: Any,
    key: Array,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    engine: str = "auto",
) -> Transitions:
    """Follow a fixed policy and log its transitions, for methods that learn from a batch.

    By steps it is a pure function, which you can `jit` and `vmap`. The steps are those that
    `rl.run` takes with `rl.agents.TD(policy=policy)` and the same key.

    Args:
        env: The environment, with no sweep.
        policy: `[state, action]` probabilities, an action for each state, a function of the
            observation, a `FixedPolicy` or a planner's `Solution`.
        key: One JAX random key.
        steps: The number of steps to log. Each new number compiles. Give this or `episodes`.
        episodes: The number of whole episodes to log, which needs a time limit. The log's length
            then depends on the key, so this cannot be used under `jit` or `vmap`.
        engine: `"fused"`, `"xla"` or `"auto"`, as for `rl.run`.

    Returns:
        The log, as an `rl.offline.Transitions`.

    Raises:
        ConfigError: If the policy does not suit the environment, or the log would not fit in
            memory.

    Examples:
        >>> import jax
        >>> import jaxrl_tab as rl
        >>> env, key = rl.envs.RandomWalk(), jax.random.key(0)
        >>> logged = rl.collect(env, rl.policies.Uniform(), key, steps=100)
        >>> logged.reward.shape, logged.observation[0].item()
        ((100,), 3)
    """
    check_key(key)
    budget = Budget.of(steps, episodes, bins=1)
    check_one_setting("env", env, Environment)
    policy = one_policy(policy)

    def recorded(key: Array, capacity: int, **length: int) -> Any:
        check = functools.partial(_check_memory, capacity * _bytes_a_step(env), f"{budget.unit}s")
        checked = if_it_fits(key, (env, policy), check)
        recorder = Recorder(policy, capacity)
        return run(env, recorder, checked, bins=1, engine=engine, **length).agent_state

    if not budget.by_episodes:
        return recorded(key, budget.total, steps=budget.total).log
    if is_traced((env, policy, key, jnp.negative(0))):
        raise ConfigError(
            "episodes: under jit or vmap the log's length must be known beforehand; give steps, "
            "and mask with `logged.episode < n` or `logged.complete`"
        )
    # The same key takes the same steps, so a first run counts them. Rounding up saves compiles.
    taken = int(recorded(jax.random.clone(key), 1, episodes=budget.total).steps)
    capacity = min(1 << (taken - 1).bit_length(), fields.LARGEST_INTEGER)
    log = recorded(key, capacity, steps=taken).log
    return jax.device_put(jax.tree.map(lambda column: np.asarray(column)[:taken], log))


def _bytes_a_step(env: Environment) -> int:
    """At most: two observations, six numbers and two flags."""
    space = env.observation_space
    numbers = 2 * (len(space.low) if isinstance(space, Box) else 1) + 6
    return numbers * jnp.result_type(float).itemsize + 2


def _check_memory(size: int, field: str, runs: int) -> None:
    """Refuse logs of `size` bytes for so many runs, if they would not fit."""
    in_lanes = 0 if runs == 1 else min(_LANES * size, _MOST_BYTES_IN_LANES)
    if (needed := _COPIES * runs * size + in_lanes) > (total := usable_memory()):
        raise ConfigError(
            f"{field}: collecting {runs * size / 1e9:,.1f} GB of transitions needs "
            f"{needed / 1e9:,.1f} GB of memory, and this process may use {total / 1e9:,.1f} GB; "
            "collect fewer at a time"
        )
