"""Checking a Gymnasium task's tables against what it does in play."""

import collections
import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxrl_tab.core.errors import ConfigError

type Policy = Callable[[int], int]
_STEPS, _STEPS_OF_USERS_CODE = 2000, 12_000
_LOOKAHEAD = 200
_FALSE_ALARM = 1e-12


def check_against_play(env: Any, tables: dict[str, Any], limit: float) -> None:
    """Play a copy, and refuse a `step` or `reset` that the tables and the `limit` do not fit."""
    env = copy.copy(env)
    env.render_mode = None
    if type(env).__module__.startswith("gymnasium."):
        _play(env, tables, _exploring(tables), _STEPS, limit)
    else:  # it may count steps, which only a long episode shows
        for policy in (_exploring(tables), _lasting(tables)):
            _play(env, tables, policy, _STEPS_OF_USERS_CODE, limit)


def _exploring(tables: dict[str, Any]) -> Policy:
    """Heads for the nearest untried action, by learning how far off one is."""
    distances = np.random.default_rng(0).random(tables["probability"].shape[:2])
    last = None

    def act(state: int) -> int:
        nonlocal last
        if last is not None:
            distances[last] = max(distances[last], 1 + distances[state].min())
        last = state, int(distances[state].argmin())
        return last[1]

    return act


def _lasting(tables: dict[str, Any]) -> Policy:
    """Keeps the episode going for as long as it can."""
    going_on = tables["probability"] * (tables["terminated"] == 0)
    following, steps = tables["next_state"].astype(int), np.zeros(len(going_on))
    for _ in range(_LOOKAHEAD):
        by_action = (going_on * (1 + steps[following])).sum(-1)
        steps = by_action.max(1)
    return by_action.argmax(1).item


def _play(env: Any, tables: dict[str, Any], policy: Policy, steps: int, limit: float) -> None:
    columns = ("probability", "next_state", "reward", "terminated")
    outcomes, time = np.stack([tables[name] for name in columns], -1), 0
    starts: list[int] = []
    successors = collections.defaultdict(list)
    for step in range(steps):
        if time == 0:
            state, _ = env.reset(seed=None if step else 0)
            if not tables["start"][state]:
                raise ConfigError(f"initial_state_distrib does not describe a start in {state}")
            starts.append(state)
        action, time = policy(state), time + 1
        following, reward, terminated, truncated, _ = env.step(action)
        if not any(
            chance > 0 and (to, ends) == (following, terminated) and abs(pay - reward) < 1e-6
            for chance, to, pay, ends in outcomes[state, action].tolist()
        ):
            seen = {"next_state": following, "reward": reward, "terminated": terminated}
            raise ConfigError(f"P does not describe action {action} in state {state}: {seen}")
        if truncated and not terminated and time < limit:
            raise ConfigError(
                f"P does not describe the cut-off at step {time}, in state {following}; "
                f"if that is a time limit, give max_episode_steps={time}"
            )
        successors[state, action].append(following)
        state, time = following, 0 if terminated or time >= limit else time

    if _is_implausible(starts, np.arange(len(outcomes)), tables["start"]):
        raise ConfigError("initial_state_distrib does not describe how often each start comes")
    for (state, action), drawn in successors.items():
        chances, states = outcomes[state, action].T[:2]
        if _is_implausible(drawn, states.astype(int), chances):
            raise ConfigError(
                f"P does not describe the chances of action {action} in state {state}"
            )


def _is_implausible(drawn: list[int], states: np.ndarray, chances: np.ndarray) -> bool:
    """Whether some state's share of the draws is further off than Hoeffding's bound allows."""
    expected = np.bincount(states, chances)
    gap = abs(np.bincount(drawn, minlength=len(expected)) / len(drawn) - expected).max()
    return 2 * math.exp(-2 * len(drawn) * gap**2) < _FALSE_ALARM
