"""Tasks in a `P` dictionary, as Gymnasium's toy tasks and many courses write them."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.envs.mdp import FiniteMDP
from jaxrl_tab.envs.outcomes import padded

_OUTCOMES = "a list of (probability, next state, reward, done)"


def from_table(
    P: Any,
    gamma: float = 1.0,
    *,
    start: Any = None,
    terminal: Any = (),
    max_episode_steps: int | None = None,
) -> FiniteMDP:
    """Read a task from a dictionary in which `P[state][action]` lists the outcomes.

    States and actions may have any names, such as strings or `(row, column)` pairs, and
    `table_labels` says how they are numbered. An action that a state does not list is illegal
    there. An outcome that is `done` ends the episode. A state is terminal if it has no outcomes, or
    if they all stay put, pay 0 and are `done`.

    Args:
        P: `{state: {action: [(probability, next state, reward, done), ...]}}`. A list will do in
            place of a dictionary whose keys count from 0.
        gamma: The discount.
        start: The first state, a dictionary of states and their probabilities, or an array with
            every state's probability. By default it is the first state that is not terminal.
        terminal: A list of further states that end an episode on entry.
        max_episode_steps: The steps after which an episode is cut off, or `None` for no limit.

    Returns:
        A `FiniteMDP`, which can be solved exactly as well as learned.

    Raises:
        ConfigError: If `P` is not a task's. The message names the state and the action.

    Examples:
        >>> import jaxrl_tab as rl
        >>> P = {
        ...     "in": {"quit": [(1, "out", 10, True)], "stay": [(1, "in", 4, False)]},
        ...     "out": {},
        ... }
        >>> rl.envs.from_table(P, gamma=0.5).terminal
        array([False,  True])
        >>> rl.envs.table_labels(P)
        (['in', 'out'], ['quit', 'stay'])
    """
    with naming("from_table"):
        states, actions = table_labels(P)
        number = {state: position for position, state in enumerate(states)}

        def place(state: int, action: int) -> str:
            return f"P[{states[state]!r}][{actions[action]!r}]"

        counts, outcomes = np.zeros((len(states), len(actions)), int), []
        for state, label in enumerate(states):
            moves = _keyed(P[label])
            for action, name in enumerate(actions):
                try:
                    listed = _read(moves.get(name, ()), number)
                except ConfigError as error:
                    raise ConfigError(f"{place(state, action)}: {error}") from None
                counts[state, action] = len(listed)
                outcomes += listed
        if not outcomes:
            raise ConfigError("P: has no outcomes")
        probability, following, reward, done = np.array(outcomes, float).T
        tables = padded(
            counts,
            place,
            probability=probability,
            next_state=following.astype(np.int32),
            reward=reward,
            terminated=done.astype(bool),
        )

        stays = tables["next_state"] == np.arange(len(states))[:, None, None]
        is_idle = stays & tables["terminated"] & (tables["reward"] == 0)
        is_terminal = (is_idle | (tables["probability"] == 0)).all((1, 2))
        with naming("terminal"):
            if isinstance(terminal, str) or not isinstance(terminal, Iterable):
                raise ConfigError(f"must be a list of states; got {terminal!r:.60}")
            is_terminal[[_number_of(state, number) for state in terminal]] = True
        with naming("start"):
            start = _start(start, number)
        return FiniteMDP(
            **tables,
            terminal=is_terminal,
            start=start,
            legal=None if counts[~is_terminal].all() else (counts > 0) | is_terminal[:, None],
            gamma=gamma,
            max_episode_steps=max_episode_steps,
        )


def table_labels(P: Any) -> tuple[list[Any], list[Any]]:
    """List the states and the actions of a `P` dictionary in the order that `from_table` uses.

    Names that are just the numbers from 0 to n − 1 keep those numbers. Any others are numbered in
    the order in which they first appear as keys.

    Args:
        P: The dictionary, as for `from_table`.

    Returns:
        The states and the actions, each at the position that is its number.
    """
    with naming("P"):
        rows = _keyed(P)
    actions: dict[Any, Any] = {}
    for state, moves in rows.items():
        try:
            actions.update(_keyed(moves))
        except ConfigError as error:
            raise ConfigError(f"P[{state!r}]: {error}") from None
    return _in_order(rows), _in_order(actions)


def _keyed(entries: Any) -> Mapping[Any, Any]:
    if isinstance(entries, list | tuple):
        return dict(enumerate(entries))
    if not isinstance(entries, dict | Mapping):
        raise ConfigError(f"must be a dictionary or a list; got {entries!r:.60}")
    return entries


def _in_order(names: Mapping[Any, Any]) -> list[Any]:
    counted = range(len(names))
    return list(counted if all(number in names for number in counted) else names)


def _read(outcomes: Any, number: Mapping[Any, int]) -> list[tuple[float, int, float, Any]]:
    """The outcomes of one state and action, with each next state as its number."""
    try:
        if all(done in (0, 1) for _, _, _, done in outcomes):
            return [
                (float(chance), number[following], float(reward), done)
                for chance, following, reward, done in outcomes
            ]
    except KeyError as error:
        raise ConfigError(
            f"leads to {error}, which is not a state of P; if it is terminal, list it with {{}}"
        ) from None
    except TypeError, ValueError:
        pass
    raise ConfigError(f"must be {_OUTCOMES}; got {outcomes!r:.60}")


def _number_of(state: Any, number: Mapping[Any, int]) -> int:
    try:
        if not isinstance(state, bool | np.bool_):  # a mask would be read as states 0 and 1
            return number[state]
    except KeyError, TypeError:
        pass
    raise ConfigError(f"{state!r:.60} is not a state of P")


def _start(start: Any, number: Mapping[Any, int]) -> Any:
    """`start` as `FiniteMDP` takes it."""
    if start is None or isinstance(start, list) or (isinstance(start, np.ndarray) and start.ndim):
        return start
    if not isinstance(start, Mapping):
        return _number_of(start, number)
    chances = np.zeros(len(number))
    for state, chance in start.items():
        if not isinstance(chance, numbers.Real):
            raise ConfigError(f"{state!r} needs a probability; got {chance!r:.60}")
        chances[_number_of(state, number)] = chance
    return chances
