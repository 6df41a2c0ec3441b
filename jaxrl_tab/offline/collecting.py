"""Logging a policy's transitions."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import check_one_setting, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.machine import usable_memory
from jaxrl_tab.core.protocols import Environment, action_box
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.engines.single import check_key, run
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.carry import Run
from jaxrl_tab.offline.memory import if_it_fits
from jaxrl_tab.offline.recorder import Recorder, Recording
from jaxrl_tab.offline.targets import one_policy
from jaxrl_tab.offline.transitions import Transitions

# XLA makes one kernel of a loop only while its arrays are small, and is otherwise 20 times slower.
_BYTES_A_PIECE = 2**18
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

    def recorded(key: Array, capacity: int, **length: Any) -> Any:
        check = functools.partial(_check_memory, capacity * _bytes_a_step(env), f"{budget.unit}s")
        checked = if_it_fits(key, (env, policy), check)
        piece = max(_BYTES_A_PIECE // _bytes_a_step(env), 1)
        if engine == "xla" and capacity > piece:
            return _in_pieces(env, Recorder(policy, piece), checked, _Length(capacity))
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


@jax.tree_util.register_static
class _Length(NamedTuple):
    steps: int


@jit_if_built_in
def _in_pieces(env: Environment, recorder: Recorder, key: Array, length: _Length) -> Recording:
    """One run, continued again and again with room for only a piece of its log."""

    def piece(earlier: Run | None, _: None = None) -> tuple[Run, Transitions]:
        steps, same_key = recorder.capacity, jax.random.clone(key)
        now = run(env, recorder, same_key, steps=steps, bins=1, engine="xla", after=earlier)
        return now, now.agent_state.log

    def joined(first: Array, later: Array) -> Array:
        return jnp.concatenate([first, later.reshape(-1, *first.shape[1:])])[: length.steps]

    earlier, first = piece(None)
    last, later = jax.lax.scan(piece, earlier, length=(length.steps - 1) // recorder.capacity)
    return last.agent_state._replace(log=jax.tree.map(joined, first, later))


def _bytes_a_step(env: Environment) -> int:
    """At most: two observations, an action, five numbers and two flags."""
    space = env.observation_space
    numbers = 2 * (len(space.low) if isinstance(space, Box) else 1) + 5
    numbers += len(box.low) if (box := action_box(env)) else 1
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
