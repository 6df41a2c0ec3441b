"""Gridworlds given as lists of cells."""

import string
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import clean, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.envs.grid import Grid
from jaxrl_tab.envs.gridmap import FLOOR, GOAL, MOST_CELLS, START, WALL

type Cell = tuple[int, int]

_CLIFF = "C"
_LISTS = {WALL: "walls", START: "starts", GOAL: "goals", _CLIFF: "cliffs"}
_SPARE_SYMBOLS = [one for one in string.ascii_uppercase if one not in _LISTS]
_SPARE_SYMBOLS += map(chr, range(ord("Ā"), ord("Ā") + 256 - len(_SPARE_SYMBOLS)))
_REWARD = fields.Spec(convert=fields.Range())


def from_cells(
    size: Any,
    *,
    starts: Any,
    goals: Any = (),
    walls: Any = (),
    cliffs: Any = (),
    rewards: Any = (),
    **options: Any,
) -> Grid:
    """Make a gridworld from its size and from lists of its special cells.

    A cell is `(row, column)`, counted from 0 at the top left. One cell will do in place of a list.

    Args:
        size: `(rows, columns)`.
        starts: The cells where an episode may begin, each as likely as the others.
        goals: The cells that end an episode.
        walls: The cells that cannot be entered.
        cliffs: The cells that send the agent back to the start.
        rewards: What a step that ends on a cell pays in place of `step_reward`, as
            `{(row, column): reward}` or as a list of `(row, column, reward)`.
        **options: Other fields of `Grid`, such as `step_reward`, `slip` and `gamma`.

    Returns:
        The `Grid`. Cells with a reward get a letter on its map, which they share if they are alike.

    Raises:
        ConfigError: If a cell is off the grid, or is in two of the lists.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.from_cells(
        ...     (2, 4), starts=(1, 0), goals=[(0, 3)], walls=[(1, 1)], rewards={(1, 3): -5}
        ... )
        >>> env.map.split(), env.rewards
        (['...G', 'S#.A'], {'A': -5.0})
    """
    with naming("from_cells"):
        if drawn := {"map", "exits"} & set(options):
            raise ConfigError(f"{min(drawn)}: follows from the cells, and cannot be given")
        with naming("size"):
            shape = _shape(size)
        roles = np.full(shape, FLOOR)
        for role, cells in {WALL: walls, START: starts, GOAL: goals, _CLIFF: cliffs}.items():
            with naming(_LISTS[role]):
                for cell in _cells(cells, shape):
                    if roles[cell] not in (FLOOR, role):
                        raise ConfigError(f"{cell} is also in {_LISTS[roles[cell]]}")
                    roles[cell] = role
        if START not in roles:
            raise ConfigError("starts: needs a cell")
        with naming("rewards"):
            symbols, pay = _lettered(roles, _by_cell(rewards, shape))
        exits, falls = ("".join(np.unique(symbols[roles == role])) for role in (GOAL, _CLIFF))
        text = "\n".join(symbols.view(f"U{shape[1]}").ravel())
        return Grid(text, rewards=pay or None, exits=exits, cliffs=falls, **options)


def as_cell(cell: Any, shape: tuple[int, ...]) -> Cell:
    """`cell` as a pair of whole numbers, which must lie on a grid of this shape."""
    if not _is_sequence(cell) or len(cell) != 2:
        raise ConfigError(f"a cell must be (row, column); got {cell!r:.60}")
    row, column = map(fields.Range(whole=True), cell)
    if not (0 <= row < shape[0] and 0 <= column < shape[1]):
        last = shape[0] - 1, shape[1] - 1
        raise ConfigError(f"{row, column} is off the grid, whose last (row, column) is {last}")
    return row, column


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _shape(size: Any) -> Cell:
    if not _is_sequence(size) or len(size) != 2:
        raise ConfigError(f"must be (rows, columns); got {size!r:.60}")
    rows, columns = map(fields.Range(1, whole=True), size)
    if rows * columns > MOST_CELLS:
        raise ConfigError(f"gives {rows * columns:,} cells; the limit is {MOST_CELLS:,}")
    return rows, columns


def _cells(cells: Any, shape: Cell) -> list[Cell]:
    is_list = isinstance(cells, Set) or (_is_sequence(cells) and all(map(_is_sequence, cells)))
    return [as_cell(cell, shape) for cell in (cells if is_list else [cells])]


def _by_cell(rewards: Any, shape: Cell) -> dict[Cell, Any]:
    if isinstance(rewards, Mapping):
        entries = list(rewards.items())
    elif isinstance(rewards, list | tuple) and all(
        _is_sequence(e) and len(e) == 3 for e in rewards
    ):
        entries = [(entry[:2], entry[2]) for entry in rewards]
    else:
        forms = "{(row, column): reward} or a list of (row, column, reward)"
        raise ConfigError(f"must be {forms}; got {rewards!r:.60}")
    found = {}
    for given, reward in entries:
        if (cell := as_cell(given, shape)) in found:
            raise ConfigError(f"{cell} is listed twice")
        with naming(str(cell)):
            found[cell] = clean(_REWARD, reward)
    return found


def _lettered(roles: np.ndarray, rewards: dict[Cell, Any]) -> tuple[np.ndarray, dict[str, Any]]:
    """The map with a symbol for each role and reward, and what those symbols pay."""
    alike: dict[tuple[str, Any], list[Cell]] = {}
    for cell, reward in rewards.items():
        if roles[cell] == WALL:
            raise ConfigError(f"{cell} is a wall")
        key = reward if isinstance(reward, float) else id(reward)  # a sweep, or a tracer
        alike.setdefault((str(roles[cell]), key), []).append(cell)
    if len(alike) > len(_SPARE_SYMBOLS):
        limit = f"the limit is {len(_SPARE_SYMBOLS)}, so give the task to FiniteMDP"
        raise ConfigError(f"has {len(alike):,} different values; {limit}")

    symbols, pay, spare = roles.copy(), {}, iter(_SPARE_SYMBOLS)
    for (role, _), cells in alike.items():
        keeps_its_symbol = role != FLOOR and len(cells) == np.count_nonzero(roles == role)
        if role == START and not keeps_its_symbol:
            raise ConfigError(f"{cells[0]} is a start, and all starts must pay the same")
        symbol = role if keeps_its_symbol else next(spare)
        symbols[*np.transpose(cells)] = symbol
        pay[symbol] = rewards[cells[0]]
    return symbols, pay
