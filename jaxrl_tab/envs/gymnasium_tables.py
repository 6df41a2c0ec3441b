"""Gymnasium's toy-text environments, read from their transition tables."""

import copy
from typing import Any

import numpy as np

from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra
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
_PROBES = 2000


def from_gymnasium(id_or_env: Any, gamma: float = 1.0, **options: Any) -> FiniteMDP:
    """The task that a Gymnasium environment's `P` table and start distribution describe.

    Give an id, with any `options` for `gymnasium.make`, or an environment. Its time limit carries
    over unless `max_episode_steps` is given. One that behaves otherwise than `P` says is refused.
    """
    gymnasium = import_extra("gymnasium")
    own_limit = {key: options.pop(key) for key in ["max_episode_steps"] if key in options}
    with naming("from_gymnasium"):
        if isinstance(id_or_env, str):
            try:
                env = gymnasium.make(id_or_env, **options)
            except (gymnasium.error.Error, TypeError, KeyError) as error:
                raise ConfigError(f"cannot make {id_or_env!r}: {error}") from None
        elif not isinstance(id_or_env, gymnasium.Env):
            raise ConfigError(f"needs an id or a Gymnasium environment; got {id_or_env!r:.60}")
        elif options:
            raise ConfigError(f"{', '.join(options)} can only be given with an id")
        else:
            env = id_or_env

        limits = []
        while isinstance(env, gymnasium.Wrapper):
            if type(env).__name__ not in _HARMLESS_WRAPPERS:
                raise ConfigError(f"P does not describe the wrapper {type(env).__name__}")
            if isinstance(env, gymnasium.wrappers.TimeLimit):
                limits.append(env._max_episode_steps)
            env = env.env
        tables = _read_tables(env)
        limit = {"max_episode_steps": min(limits, default=None)} | own_limit
        mdp = FiniteMDP(**tables, gamma=gamma, **limit)
        _check_against_play(env, tables)
    return mdp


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


def _check_against_play(env: Any, tables: dict[str, Any]) -> None:
    """Play a copy at random, and refuse a `step` or `reset` that does what the tables rule out."""
    env, choices = copy.copy(env), np.random.default_rng(0)
    env.render_mode, state = None, None
    for probe in range(_PROBES):
        if state is None:
            state, _ = env.reset(seed=probe)
            if not tables["start"][state]:
                raise ConfigError(f"initial_state_distrib does not describe a start in {state}")
        action = int(choices.integers(env.action_space.n))
        following, reward, terminated, _, _ = env.step(action)
        seen = {"next_state": following, "reward": reward, "terminated": terminated}
        matches = [abs(tables[name][state, action] - value) < 1e-6 for name, value in seen.items()]
        if not (np.all(matches, axis=0) & (tables["probability"][state, action] > 0)).any():
            raise ConfigError(f"P does not describe action {action} in state {state}: {seen}")
        state = None if terminated else following
