"""Gridworlds. The state is `row * columns + column`, counted from the top left."""

from collections.abc import Mapping, Set
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import clean, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs import gridmap
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.gridmap import FLOOR, GOAL, START, WALL

# (down, right), clockwise from north.
KING_MOVES = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
_ROLES = {WALL: "a wall", FLOOR: "the floor", START: "the start"}


def _by_symbol(rewards: Any) -> dict[str, Any]:
    if not isinstance(rewards, Mapping) or any(len(str(symbol)) != 1 for symbol in rewards):
        raise ConfigError(f"must map single characters to numbers; got {rewards!r:.60}")
    checked = {}
    for symbol, reward in rewards.items():
        with naming(repr(symbol)):
            checked[str(symbol)] = clean(fields.Spec(convert=fields.Range()), reward)
    return checked


def _as_symbols(symbols: Any) -> str:
    if isinstance(symbols, str):
        return symbols
    if isinstance(symbols, list | tuple | Set) and all(len(str(one)) == 1 for one in symbols):
        return "".join(map(str, sorted(symbols, key=str) if isinstance(symbols, Set) else symbols))
    raise ConfigError(
        f"must be symbols, as in 'GX' or ['G', 'X']; got {symbols!r:.60}. To try several sets, "
        "write sweep([...]), or in a study file { sweep = [...] }"
    )


def _symbols(default: str, doc: str) -> Any:
    accepts = "text, or a list of symbols"
    return fields.declare(
        fields.Spec(doc=doc, static=True, convert=_as_symbols, accepts=accepts), default
    )


MAP = fields.Spec(
    doc="'#' wall, '.' floor, 'S' start, 'G' exit.",
    static=True,
    convert=gridmap.tidy,
    accepts="text",
)
_REWARDS = fields.Spec(
    doc="Reward for a step that ends on a symbol, in place of `step_reward`.",
    convert=_by_symbol,
    accepts="a number for each symbol",
)


class Grid(FiniteEnvironment):
    """A gridworld that you draw as a text map.

    In the map, `#` is a wall, `.` the floor, `S` a start and `G` an exit. Any other symbol must be
    named in `rewards`, `exits` or `cliffs`. Indentation and spaces between cells are ignored. The
    map may also be a list of rows, each of them text or a list of symbols, and `from_cells` makes
    one from lists of cells. Walls, exits and cliffs are states that the agent never acts in, so
    their value is 0.

    Observations:
        The state is `row * columns + column`, counted from 0 at the top left. If there are several
        starts, each is equally likely.

    Actions:
        The actions go clockwise from north. There are four, or eight with `king_moves`. A move into
        a wall stays put, and the edge of the map stops a move.

    Rewards:
        A step pays what `rewards` gives for the symbol that it ends on, and otherwise
        `step_reward`.

    Ending:
        The episode terminates at an exit. A cliff sends the agent back to the start, and the
        episode goes on.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.Grid(["S.#G", "...."])
        >>> rl.planning.value_iteration(env).values.reshape(env.cells.shape).round(3)
        array([[-5., -4.,  0.,  0.],
               [-4., -3., -2., -1.]])
    """

    map: str = fields.declare(MAP, fields.MISSING)
    step_reward: float = fields.number(-1.0, doc="Reward for a step that `rewards` does not cover.")
    rewards: dict[str, float] | None = fields.declare(_REWARDS, None)
    exits: str = _symbols(GOAL, "Symbols that end the episode.")
    cliffs: str = _symbols("", "Symbols that send the agent back to the start.")
    slip: float = fields.number(0.0, 0, 1, doc="Chance of a move at right angles, half each way.")
    wind: tuple[int, ...] | None = fields.static(None, doc="Upward push on leaving each column.")
    king_moves: bool = fields.flag(doc="Whether diagonal moves are allowed.")
    max_episode_steps: int | None = time_limit(10_000)

    @property
    def cells(self) -> np.ndarray:
        """The map's symbols as a `[row, column]` array. Reshape values to its shape to see them."""
        return gridmap.cells(self.map)

    @property
    def moves(self) -> np.ndarray:
        """An `[action, 2]` array of the rows down and the columns right that each action moves."""
        return KING_MOVES if self.king_moves else KING_MOVES[::2]

    def validate(self) -> None:
        symbols = set(self.map) - {"\n"}
        if START not in symbols:
            raise self.error("map", f"needs a start cell, {START!r}")
        named = {"rewards": set(self.rewards or ()), "exits": self.exits, "cliffs": self.cliffs}
        if strays := symbols.difference(WALL, FLOOR, START, *named.values()):
            row, column = np.argwhere(self.cells == min(strays))[0] + 1
            cause = f"{min(strays)!r} in row {row}, column {column} has no meaning"
            raise self.error("map", f"{cause}; name it in rewards, exits or cliffs")
        for name, used in named.items():
            reserved = {WALL} if name == "rewards" else set(_ROLES)
            if clash := reserved.intersection(used):
                raise self.error(name, f"cannot include {min(clash)!r}, {_ROLES[min(clash)]}")
            if (absent := set(used) - symbols) and (name, used) != ("exits", GOAL):
                raise self.error(name, f"{min(absent)!r} is not on the map")
        if both := set(self.exits) & set(self.cliffs):
            raise self.error("cliffs", f"{min(both)!r} is also an exit")
        if self.cliffs and self.map.count(START) > 1:
            raise self.error("cliffs", "need a map with a single start")
        if self.wind is not None:
            columns = self.cells.shape[1]
            if not isinstance(self.wind, tuple) or len(self.wind) != columns:
                raise self.error("wind", f"needs a number for each of the {columns} columns")
            with naming(f"{type(self).__name__}.wind"):
                whole = fields.Range(-1000, 1000, whole=True)
                object.__setattr__(self, "wind", tuple(map(whole, self.wind)))

    def model(self) -> Model:
        codes = jnp.asarray(self.cells.view(np.int32).ravel())

        def marked(symbols: str) -> Array:
            return jnp.isin(codes, np.array([ord(symbol) for symbol in symbols], np.int32))

        landing = self._landings(marked(WALL))
        actions = len(self.moves)
        turns = np.array([0, -1, 1]) * (actions // 4)
        entered = landing[:, (np.arange(actions)[:, None] + turns) % actions]
        pay = jnp.full(len(codes), self.step_reward, float)
        for symbol, reward in (self.rewards or {}).items():
            pay = jnp.where(marked(symbol), reward, pay)
        starts = np.flatnonzero(self.cells == START).astype(np.int32)
        chances = jnp.array([1 - self.slip, self.slip / 2, self.slip / 2], float)
        return Model.of(
            probability=chances,
            next_state=jnp.where(marked(self.cliffs)[entered], starts[0], entered),
            reward=pay[entered],
            terminal=marked(WALL + self.exits + self.cliffs),
            start=starts,
        )

    def _landings(self, wall: Array) -> Array:
        """The cell that each move ends on, by `[state, move]`."""
        rows, columns = self.cells.shape
        here = jnp.arange(rows * columns, dtype=jnp.int32)[:, None]
        down, right = self.moves.T.astype(np.int32)[:, None]
        wind = jnp.asarray(self.wind or (0,) * columns, jnp.int32)[here % columns]
        column = jnp.clip(here % columns + right, 0, columns - 1)

        def push(distance: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            """The move, then the wind a cell at a time, so that neither passes through a wall."""
            cell, blocked = carry
            row = here // columns + down - jnp.clip(wind, -distance, distance)
            target = (jnp.clip(row, 0, rows - 1) * columns + column).astype(jnp.int32)
            blocked |= wall[target]
            return jnp.where(blocked, cell, target), blocked

        begin = jnp.broadcast_to(here, column.shape), jnp.zeros(column.shape, bool)
        return jax.lax.fori_loop(0, max(map(abs, self.wind or (0,))) + 1, push, begin)[0]


class NamedGrid(FiniteEnvironment, base=True):
    """A gridworld that stands for a `Grid`, and has only a few fields of its own.

    Its `model` keeps only the outcome of the intended move, so one that slips must write its own.
    """

    max_episode_steps: int | None = time_limit(10_000)

    def grid(self) -> Grid:
        """The `Grid` that it stands for."""
        raise NotImplementedError

    def model(self) -> Model:
        model = self.grid().model()
        outcomes = ("probability", "next_state", "reward", "terminated")
        return model._replace(**{name: getattr(model, name)[..., :1] for name in outcomes})


class CliffWalking(NamedGrid):
    """A 4×12 gridworld whose shortest path runs along the edge of a cliff.

    It tells on-policy from off-policy control. Q-learning learns the path along the edge and falls
    off while it explores, and SARSA learns a longer and safer one.

    Observations:
        The state is `12 * row + column`, counted from the top left. Episodes start at the bottom
        left, in state 36.

    Actions:
        0 to 3 move north, east, south and west.

    Rewards:
        A step into the cliff pays −100, and every other step pays −1.

    Ending:
        The episode terminates at the bottom right, in state 47. A fall sends the agent back to the
        start, and the episode goes on.

    References:
        Sutton and Barto (2018), Example 6.6.
    """

    def grid(self) -> Grid:
        rows = "............\n" * 3 + "SCCCCCCCCCCG"
        return Grid(rows, rewards={"C": -100}, cliffs="C")


class WindyGridworld(NamedGrid):
    """A 7×10 gridworld in which a wind pushes the agent north in the middle columns.

    Many policies never reach the goal, so it suits methods that learn during an episode.

    Observations:
        The state is `10 * row + column`, counted from the top left. Episodes start in state 30.

    Actions:
        The four actions, or eight with `king_moves`, go clockwise from north. The wind of the
        column that the agent leaves adds 0, 1 or 2 cells north to the move.

    Rewards:
        Every step pays −1.

    Ending:
        The episode terminates when a step ends in state 37.

    References:
        Sutton and Barto (2018), Example 6.5 and, for king's moves, Exercise 6.9.
    """

    king_moves: bool = fields.flag(doc="Whether diagonal moves are allowed.")

    def grid(self) -> Grid:
        calm = "..........\n" * 3
        wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
        return Grid(calm + "S......G..\n" + calm, wind=wind, king_moves=self.king_moves)
