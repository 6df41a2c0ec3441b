"""Handing an environment to code written for Gymnasium."""

from typing import Any

import jax

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, naming
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.core.protocols import Environment


def to_gymnasium(env: Environment, seed: int = 0) -> Any:
    """`env` as a `gymnasium.Env`, with its time limit. `seed` fixes what is drawn once per run.

    Where some actions are illegal, `info["action_mask"]` marks the others. An illegal one counts
    as the nearest legal one, which `info["action_taken"]` gives.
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
