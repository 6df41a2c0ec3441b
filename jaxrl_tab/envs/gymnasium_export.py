"""Handing an environment to code written for Gymnasium."""

from typing import Any

import jax

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, naming
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.core.protocols import Environment


def to_gymnasium(env: Environment, seed: int = 0) -> Any:
    """Wrap an environment for code that is written for Gymnasium.

    The wrapper takes one step a call, so it is for testing other code on a task, and not for speed.
    It reports the time limit as `truncated`. A task that changes with time counts every step since
    the wrapper was made. It needs the `gymnasium` extra.

    Where some actions are illegal, `info["action_mask"]` marks the legal ones. Gymnasium lets an
    agent take any action, so an illegal one counts as the nearest legal one, which
    `info["action_taken"]` gives. A continuous action is clipped to its box, as it is in a run.

    Args:
        env: The environment, with no sweep in it.
        seed: Fixes whatever the task draws once per run, such as a testbed's arms. No `reset`
            changes that draw.

    Returns:
        A `gymnasium.Env`.
    """
    import_extra("gymnasium")
    from jaxrl_tab.envs.gymnasium_env import GymnasiumEnv

    check_one_setting("env", env, Environment)
    with naming("seed"):
        key = jax.random.key(fields.Range(0, whole=True)(seed))
    return GymnasiumEnv(_prepared(env, key))


@jax.jit  # one compile, and not one for each operation that builds the tables
def _prepared(env: Environment, key: jax.Array) -> Environment:
    return env.draw(key).prepare()
