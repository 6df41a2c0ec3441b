"""Cat, mouse and cheese, after DeWolf's Q-learning example."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition, discount
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.envs import gridmap
from jaxrl_tab.envs.finite import check_step
from jaxrl_tab.envs.grid import KING_MOVES, MAP

_HOUSE = """\
##############
#....#.......#
#.##.#.##.##.#
#.#.......#..#
#.#.##.##.#.##
#...#...#....#
###.#.#.#.##.#
#.....#....#.#
#.###.####.#.#
#............#
##############"""
_SIGHT = np.array([(d, r) for d in range(-2, 3) for r in range(-2, 3) if 0 < abs(d) + abs(r) <= 2])
_MOST_CELLS = 10_000
EATEN, FED, HUNGRY = -100.0, 50.0, -1.0


class Positions(NamedTuple):
    """Each is a number among the map's free cells, in reading order."""

    mouse: Array
    cat: Array
    cheese: Array


class _Layout(NamedTuple):
    """Tables by free cell. `neighbours` and `in_sight` hold −1 for a wall.

    `view` numbers the distinct sights by `[mouse, cat's place in sight, cheese's]`, with 0 for a
    place out of sight.
    """

    coordinates: np.ndarray
    neighbours: np.ndarray
    in_sight: np.ndarray
    view: np.ndarray


class CatAndMouse(Environment):
    """A mouse looks for cheese while a cat heads straight for it.

    The mouse sees only its surroundings, so the task is partially observable and has no model. The
    map wraps at its edges. After each of the mouse's moves, the cat moves to the neighbouring cell
    that is nearest the mouse, or to a random one if that cell is a wall. Results count the events
    `eaten` and `fed`.

    Observations:
        One whole number stands for what lies in the 12 cells within a Manhattan distance of 2:
        walls, the cat and the cheese. Walls do not block the view.

    Actions:
        The eight actions move the mouse one cell, clockwise from north. A move into a wall stays
        put.

    Rewards:
        Being caught pays −100, reaching the cheese pays 50, and any other step pays −1.

    Ending:
        The task never ends. A mouse or a cheese that is eaten reappears on a random empty cell.

    References:
        DeWolf's cat-and-mouse example of Q-learning. The default map is this package's own.
    """

    map: str = fields.declare(dataclasses.replace(MAP, doc="'#' wall, '.' floor."), _HOUSE)
    gamma: float = discount(0.9)

    def validate(self) -> None:
        if strays := set(self.map) - {gridmap.WALL, gridmap.FLOOR, "\n"}:
            raise self.error("map", f"takes only '#' and '.'; got {min(strays)!r}")
        if not 3 <= (free := self.map.count(gridmap.FLOOR)) <= _MOST_CELLS:
            raise self.error("map", f"needs from 3 to {_MOST_CELLS:,} free cells; got {free:,}")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(int(_layout(self.map).view.max()) + 1)

    @property
    def num_actions(self) -> int:
        return len(KING_MOVES)

    @property
    def events(self) -> dict[str, Callable[[Transition], Array]]:
        return {"eaten": lambda step: step.reward == EATEN, "fed": lambda step: step.reward == FED}

    def reset(self, key: Array) -> tuple[Array, Positions]:
        chances, free = jax.random.uniform(key, (3,), jnp.float32), len(_layout(self.map).view)
        mouse = _free_cell(chances[0], free, free, free)
        cat = _free_cell(chances[1], free, mouse, mouse)
        state = Positions(mouse, cat, _free_cell(chances[2], free, mouse, cat))
        return self._observe(state), state

    def step(
        self, key: Array, state: Positions, action: Array
    ) -> tuple[Array, Positions, Array, Array]:
        check_step(self, action=action)
        layout = _layout(self.map)
        wander, reappear = jax.random.uniform(key, (2,), jnp.float32)
        ahead = jnp.asarray(layout.neighbours)[state.mouse, action]
        mouse = jnp.where(ahead < 0, state.mouse, ahead)
        cat = jnp.where(state.cat == mouse, state.cat, self._chase(state.cat, mouse, wander))
        eaten = cat == mouse
        fed = ~eaten & (mouse == state.cheese)
        elsewhere = _free_cell(reappear, len(layout.view), cat, state.cheese)
        state = Positions(
            jnp.where(eaten, elsewhere, mouse), cat, jnp.where(fed, elsewhere, state.cheese)
        )
        return (
            self._observe(state),
            state,
            jnp.select([eaten, fed], [EATEN, FED], HUNGRY),
            jnp.bool_(False),
        )

    def _chase(self, cat: Array, mouse: Array, chance: Array) -> Array:
        """The neighbour nearest the mouse or, if that is a wall, any free one."""
        layout = _layout(self.map)
        coordinates = jnp.asarray(layout.coordinates)
        gap = coordinates[mouse] - coordinates[cat]
        nearest = jnp.argmin(((gap[None] - jnp.asarray(KING_MOVES, int)) ** 2).sum(1))
        options = jnp.asarray(layout.neighbours)[cat]
        at_random = kernels.sample(kernels.uniform(options >= 0), chance)
        chosen = jnp.where(options[nearest] >= 0, options[nearest], options[at_random])
        return jnp.where(chosen >= 0, chosen, cat)

    def _observe(self, state: Positions) -> Array:
        layout, places = _layout(self.map), len(_SIGHT) + 1
        in_sight = jnp.asarray(layout.in_sight)[state.mouse]
        cat, cheese = (
            jnp.where(in_sight == cell, jnp.arange(1, places), 0).max() for cell in state[1:]
        )
        return jnp.asarray(layout.view)[state.mouse, cat, cheese]


def _free_cell(chance: Array, cells: int, taken: Any, also_taken: Any) -> Array:
    """The cell that `chance` selects, apart from two that are taken; `cells` stands for none."""
    low, high = jnp.minimum(taken, also_taken), jnp.maximum(taken, also_taken)
    high = jnp.where(high == low, cells, high)
    choices = cells - (low < cells).astype(jnp.int32) - (high < cells).astype(jnp.int32)
    cell = (chance * choices).astype(jnp.int32)
    cell += cell >= low
    return cell + (cell >= high)


@functools.lru_cache(16)
def _layout(text: str) -> _Layout:
    free = gridmap.cells(text) != gridmap.WALL
    coordinates = np.argwhere(free)
    number = np.full(free.shape, -1)
    number[free] = np.arange(len(coordinates))

    def around(offsets: np.ndarray) -> np.ndarray:
        return number[*np.moveaxis((coordinates[:, None] + offsets) % free.shape, -1, 0)]

    # A sight is a number in base 4, with a digit for each cell: empty, wall, cheese or cat.
    in_sight = around(_SIGHT)
    digits = 4 ** np.arange(len(_SIGHT))
    shown_at = ((in_sight[:, :, None] == in_sight[:, None]) & (in_sight[:, None] >= 0)) @ digits
    cat = np.pad(shown_at, ((0, 0), (1, 0)))[:, :, None]
    cheese = np.swapaxes(cat, 1, 2)
    sights = ((in_sight < 0) @ digits)[:, None, None] + 3 * cat + 2 * cheese * (cheese != cat)
    view = np.unique(sights, return_inverse=True)[1]
    return _Layout(*(t.astype(np.int32) for t in (coordinates, around(KING_MOVES), in_sight, view)))
