"""Checking a log, and making one from arrays that came from elsewhere."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.offline.transitions import Transitions


def from_arrays(
    env: Environment,
    *,
    observation: Any,
    action: Any,
    reward: Any,
    next_observation: Any,
    terminated: Any = None,
    truncated: Any = None,
    probability: Any = None,
) -> Transitions:
    """Check transitions that were logged elsewhere, and put them in the form of `rl.collect`'s.

    Each array has one entry for each step. The fits take steps in any order, but the estimators and
    traces need episodes that follow one another, each in the order that it was played.

    Args:
        env: The task. It gives γ, the observations and the legal actions, and is never stepped.
        observation: Where each step began: `[step]` states, or `[step, dimension]`.
        action: What was done, numbered from 0.
        reward: What that earned.
        next_observation: The true successor, never the start of the next episode.
        terminated: Whether the task itself ended the episode. By default it never did.
        truncated: Whether the episode was cut off. By default it never was. A step that has both
            flags counts as terminated.
        probability: The chance that each action had. Only importance sampling needs it.

    Returns:
        The log, as an `rl.offline.Transitions`. A probability that was not given is NaN.

    Raises:
        ConfigError: If an array has the wrong shape or an impossible entry, such as an illegal
            action. The message names the array and the step.

    Examples:
        >>> import jaxrl_tab as rl
        >>> logged = rl.offline.from_arrays(
        ...     rl.envs.ChainWalk(),
        ...     observation=[0, 1, 7],
        ...     action=[1, 1, 0],
        ...     reward=[1, 0, 0],
        ...     next_observation=[1, 2, 6],
        ...     truncated=[False, True, False],
        ... )
        >>> logged.episode.tolist(), logged.time.tolist()
        ([0, 0, 1], [0, 1, 0])
    """
    check_one_setting("env", env, Environment)
    given = {
        "observation": observation,
        "action": action,
        "reward": reward,
        "next_observation": next_observation,
    }
    optional = {"terminated": terminated, "truncated": truncated, "probability": probability}
    given |= {name: column for name, column in optional.items() if column is not None}
    if is_traced((env, given)):
        raise ConfigError("from_arrays checks values, so call it outside jit and vmap")
    columns = {}
    for name, column in given.items():
        with naming(name):
            columns[name] = fields.as_array(column)
    _check_shapes(env, columns)
    _check_values(env, columns)

    steps, real = len(columns["action"]), jax.dtypes.canonicalize_dtype(float)
    observed = np.int32 if isinstance(env.observation_space, Discrete) else real
    ended = columns.get("terminated", np.zeros(steps)).astype(bool)
    last = ended | columns.get("truncated", np.zeros(steps)).astype(bool)
    is_first, place = np.concatenate([[True], last[:-1]]), np.arange(steps)
    logged = Transitions._make(
        jax.device_put(
            [
                columns["observation"].astype(observed),
                columns["action"].astype(np.int32),
                columns["reward"].astype(real),
                columns["next_observation"].astype(observed),
                np.where(ended, 0, env.gamma).astype(real),
                ended,
                last & ~ended,
                columns.get("probability", np.full(steps, np.nan)).astype(real),
                (np.cumsum(is_first) - 1).astype(np.int32),
                (place - np.maximum.accumulate(place * is_first)).astype(np.int32),
            ]
        )
    )
    if type(env).legal_actions is not Environment.legal_actions:
        is_legal = np.asarray(_is_legal(env, logged.observation, logged.action))
        _refuse_unless(is_legal, "action", "must be legal", columns["action"])
    return logged


def check_log(env: Environment, logged: Any) -> None:
    """Refuse what is not one log of this task. Under `jit` or `vmap` only its shapes are known."""
    check_one_setting("env", env, Environment)
    if not isinstance(logged, Transitions):
        advice = "make one with rl.collect or rl.offline.from_arrays"
        raise ConfigError(f"logged: must be a Transitions; got a {type(logged).__name__}; {advice}")
    if np.ndim(logged.action) > 1:
        advice = "for a result from each, apply jax.vmap to this function"
        raise ConfigError(f"logged: is a batch of shape {np.shape(logged.action)[:-1]}; {advice}")
    with naming("logged"):
        _check_shapes(env, logged._asdict())
        if is_traced(logged):
            return
        known = {name: np.asarray(column) for name, column in logged._asdict().items()}
        del known["probability"]  # which may be unknown
        _check_values(env, known)
        if not is_traced(env.gamma):
            wanted = np.where(known["terminated"], 0, env.gamma)
            cause = f"must be this environment's gamma, {env.gamma:g}, or 0 on termination"
            is_right = abs(known["discount"] - wanted) < 1e-6
            _refuse_unless(is_right, "discount", cause, known["discount"])


def check_probabilities(logged: Transitions) -> None:
    """Refuse a log that cannot give importance ratios."""
    if not is_traced(logged):
        chance = np.asarray(logged.probability)
        cause = "is needed for importance ratios, and must be above 0"
        _refuse_unless(chance > 0, "logged: probability", cause, chance)


def check_order(logged: Transitions) -> None:
    """Refuse a log whose episodes are shuffled, or begin or break off with no flag."""
    if is_traced(logged):
        return
    log: Any = Transitions._make(map(np.asarray, logged))
    differs = log.observation[1:] != log.next_observation[:-1]
    follows = ~differs.any(tuple(range(1, differs.ndim))) | log.last[:-1]
    cause = "must be the step before's next_observation, unless that step ended an episode"
    _refuse_unless(np.concatenate([[True], follows]), "logged: observation", cause, log.observation)
    times = np.concatenate([[0], np.where(log.last, 0, log.time + 1)[:-1]])
    cause = "must count from 0 in each episode, the first included"
    _refuse_unless(log.time == times, "logged: time", cause, log.time)


@jit_if_built_in
def _is_legal(env: Environment, observation: jax.Array, action: jax.Array) -> Any:
    env = env.draw(jax.random.key(0)).prepare()

    def allows(observation: jax.Array, action: jax.Array) -> Any:
        legal = env.legal_actions(observation)
        return True if legal is None else legal[action]

    return jax.vmap(allows)(observation, action)


def _check_shapes(env: Environment, columns: dict[str, Any]) -> None:
    if len(steps := np.shape(columns["action"])) != 1 or not steps[0]:
        raise ConfigError(f"action: must be [step], with at least one step; got shape {steps}")
    space = env.observation_space
    point = () if isinstance(space, Discrete) else (len(space.low),)
    for name, column in columns.items():
        shape = steps + point if name.endswith("observation") else steps
        if np.shape(column) != shape:
            raise ConfigError(f"{name}: must have shape {shape}; got {np.shape(column)}")


def _check_values(env: Environment, columns: dict[str, np.ndarray]) -> None:
    counts = {"action": env.num_actions, "terminated": 2, "truncated": 2}
    if isinstance(space := env.observation_space, Discrete):
        counts |= {"observation": space.size, "next_observation": space.size}
    for name, column in columns.items():
        if name in counts:
            is_right = (column >= 0) & (column < counts[name])
            if column.dtype.kind == "f":
                is_right &= column % 1 == 0
            cause = f"must be a whole number from 0 to {counts[name] - 1:,}"
        elif name == "probability":
            is_right, cause = (column > 0) & (column <= 1), "must be above 0 and at most 1"
        else:
            is_right, cause = abs(column) <= np.float64(fields.LARGEST_NUMBER), "must be finite"
        _refuse_unless(is_right, name, cause, column)


def _refuse_unless(is_right: np.ndarray, name: str, cause: str, column: np.ndarray) -> None:
    if not is_right.all():
        step = np.argwhere(~is_right)[0, 0]
        raise ConfigError(f"{name}: {cause}; got {column[step]!s} at step {step:,}")
