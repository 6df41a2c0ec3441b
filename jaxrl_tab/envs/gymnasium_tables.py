"""Gymnasium's toy-text environments, read from their transition tables."""

import inspect
import math
from annotationlib import Format
from typing import Any

import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.envs.gymnasium_play import check_against_play
from jaxrl_tab.envs.mdp import FiniteMDP

# These leave observations, actions, rewards and termination as the table has them.
_HARMLESS_WRAPPERS = (
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RenderCollection",
    "TimeLimit",
)


def from_gymnasium(id_or_env: Any, gamma: float = 1.0, **options: Any) -> FiniteMDP:
    """Read one of Gymnasium's toy-text tasks, such as FrozenLake or Taxi, from its tables.

    A Gymnasium `step` is Python, and cannot run inside a compiled loop. So this reads the
    transition table `P` and the start distribution, and plays a copy of the task to check that they
    describe it. It needs the `gymnasium` extra.

    Args:
        id_or_env: An id such as `"FrozenLake-v1"`, or a Gymnasium environment.
        gamma: The discount, which Gymnasium does not define.
        **options: Keywords for `gymnasium.make`, which need an id. `max_episode_steps` can be given
            with an environment too, and replaces the task's own time limit.

    Returns:
        A `FiniteMDP`, which can be solved exactly as well as learned.

    Raises:
        ConfigError: If the task has no tables, has a wrapper that could change what they describe,
            or behaves otherwise than they say.
    """
    gymnasium = import_extra("gymnasium")
    own_limit = {key: options.pop(key) for key in ["max_episode_steps"] if key in options}
    with naming("from_gymnasium"):
        if isinstance(id_or_env, str):
            try:
                env = gymnasium.make(id_or_env, **options)
            except (gymnasium.error.Error, TypeError, KeyError) as error:
                raise ConfigError(f"cannot make {id_or_env!r}: {error}") from None
            _check_options(env.unwrapped, options)
        elif not isinstance(id_or_env, gymnasium.Env):
            raise ConfigError(f"needs an id or a Gymnasium environment; got {id_or_env!r:.60}")
        elif options:
            raise ConfigError(f"{', '.join(options)} can only be given with an id")
        else:
            env = id_or_env

        limits, harmless = [], [getattr(gymnasium.wrappers, name) for name in _HARMLESS_WRAPPERS]
        while isinstance(env, gymnasium.Wrapper):
            if (kind := type(env)) not in harmless:
                name = f"{kind.__module__}.{kind.__qualname__}"
                raise ConfigError(f"P does not describe the wrapper {name}")
            if isinstance(env, gymnasium.wrappers.TimeLimit):
                limits.append(env._max_episode_steps)
            env = env.env
        tables = _read_tables(env)
        limit = {"max_episode_steps": min(limits, default=None)} | own_limit
        mdp = FiniteMDP(**tables, gamma=gamma, **limit)
        check_against_play(env, tables, _longest_episode(mdp.max_episode_steps))
    return mdp


def _check_options(env: Any, options: dict[str, Any]) -> None:
    """Gymnasium takes anything for a switch, and "false" or a sweep would turn it on."""
    for name, parameter in inspect.signature(
        type(env), annotation_format=Format.FORWARDREF
    ).parameters.items():
        if name in options and isinstance(parameter.default, bool):
            with naming(name):
                fields.FLAG.clean(options[name])


def _longest_episode(limit: Any) -> float:
    limits = limit.values if isinstance(limit, Sweep) else [limit]
    return max(one if isinstance(one, int) else math.inf for one in limits)


def _read_tables(env: Any) -> dict[str, Any]:
    for needed in ("P", "initial_state_distrib"):
        if not hasattr(env, needed):
            raise ConfigError(f"{type(env).__name__} has no {needed} table")
    if getattr(env, "fickle_passenger", False):
        raise ConfigError("P does not describe fickle_passenger")
    states, actions = env.observation_space.n, env.action_space.n
    try:
        moves = [[env.P[state][action] for action in range(actions)] for state in range(states)]
    except LookupError as error:
        raise ConfigError(f"P lacks the state or action {error}") from None
    table = np.zeros((states, actions, max(len(move) for row in moves for move in row), 4))
    for state, action in np.ndindex(states, actions):
        if outcomes := moves[state][action]:
            table[state, action, : len(outcomes)] = outcomes
    probability, next_state, reward, terminated = np.moveaxis(table, -1, 0)
    start = np.asarray(env.initial_state_distrib)

    # A terminal state need not be absorbing in P: it is one that play reaches only by terminating.
    continuing = (probability > 0) & (terminated == 0)
    reached, frontier = start > 0, start > 0
    while frontier.any():
        frontier = np.isin(np.arange(states), next_state[frontier][continuing[frontier]]) & ~reached
        reached = reached | frontier
    ends = np.isin(np.arange(states), next_state[(probability > 0) & (terminated != 0)])
    return {
        "probability": probability,
        "next_state": next_state,
        "reward": reward,
        "terminated": terminated,
        "terminal": ends & ~reached,
        "start": start,
    }
