"""The textbook's mazes and a corridor, which reward the same kind of progress in three ways."""

from typing import Any

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.grid import MAP, Grid, NamedGrid
from jaxrl_tab.envs.gridmap import GOAL
from jaxrl_tab.envs.switching import Switching

_DYNA_MAZE = """\
.......#G
..#....#.
S.#....#.
..#......
.....#...
........."""


class Maze(NamedGrid):
    """A maze that either pays for reaching the exit or charges for every step.

    Use it to compare the two ways of rewarding the same goal. With γ < 1 they rank policies alike.
    At γ = 1 the exit bonus is the same for any path out, so it does not favour short ones. The
    default map is that of `DynaMaze`.

    Observations:
        The state is `row * columns + column`, counted from the top left.

    Actions:
        0 to 3 move north, east, south and west. A move into a wall stays put.

    Rewards:
        With `"exit_bonus"`, the step to an exit pays 1 and the others pay 0. With `"step_cost"`,
        every step pays −1.

    Ending:
        The episode terminates at an exit.
    """

    map: str = fields.declare(MAP, _DYNA_MAZE)
    reward: str = fields.choice(
        "exit_bonus", ("exit_bonus", "step_cost"), doc="Whether the exit pays or every step costs."
    )
    gamma: float = discount(0.95)

    def validate(self) -> None:
        self.grid()

    def grid(self) -> Grid:
        if self.reward == "step_cost":
            return Grid(self.map)
        return Grid(self.map, step_reward=0, rewards={GOAL: 1})


class DynaMaze(Maze):
    """The 6×9 maze on which the textbook shows how planning speeds up learning.

    Its shortest path takes 14 steps.

    Observations:
        The state is `9 * row + column`, counted from the top left. Episodes start in state 18.

    Actions:
        0 to 3 move north, east, south and west. A move into a wall stays put.

    Rewards:
        By default the step to the exit pays 1, and the others pay 0.

    Ending:
        The episode terminates at the exit, which is state 8 at the top right.

    References:
        Sutton and Barto (2018), Example 8.1.
    """


def _behind_walls(*walls: str) -> Any:
    """The fixed `tasks` of a changing maze, given its fourth row in each."""
    floor = "." * 9
    maps = ("\n".join([floor[1:] + "G", floor, floor, wall, floor, "...S....."]) for wall in walls)
    return fields.declare(fields.Spec(), Parts(map(Maze, maps)), init=False, repr=False)


class BlockingMaze(Switching):
    """A 6×9 maze whose short way round a wall is blocked after 1,000 steps, as a long one opens.

    Use it to see how a planner finds out that its model is wrong. The gap moves from the right end
    of the wall to the left, and the shortest path grows from 10 steps to 16. For another time of
    the change, give `at=[step]`.

    Observations:
        The state is `9 * row + column`, counted from the top left. Episodes start in state 48.

    Actions:
        0 to 3 move north, east, south and west. A move into a wall stays put.

    Rewards:
        The step to the exit pays 1, and the others pay 0.

    Ending:
        The episode terminates at the exit, which is state 8 at the top right. It is cut off if
        the wall closes on the agent.

    References:
        Sutton and Barto (2018), Example 8.2 and Figure 8.4.
    """

    tasks: Any = _behind_walls("########.", ".########")
    at = (1000,)


class ShortcutMaze(Switching):
    """A 6×9 maze in whose wall a shortcut opens after 3,000 steps.

    Use it to test exploration: the old path still works, so nothing tells the agent to look. A gap
    opens at the right end of the wall, and the shortest path shrinks from 16 steps to 10. For
    another time of the change, give `at=[step]`.

    Observations:
        The state is `9 * row + column`, counted from the top left. Episodes start in state 48.

    Actions:
        0 to 3 move north, east, south and west. A move into a wall stays put.

    Rewards:
        The step to the exit pays 1, and the others pay 0.

    Ending:
        The episode terminates at the exit, which is state 8 at the top right.

    References:
        Sutton and Barto (2018), Example 8.3 and Figure 8.5.
    """

    tasks: Any = _behind_walls(".########", ".#######.")
    at = (3000,)


class WalkingCorridor(FiniteEnvironment):
    """An endless corridor, closed into a ring, that rewards walking ahead.

    It is the simplest continuing task: every state's optimal value is 1 / (1 − γ).

    Observations:
        The state is the position in the ring, and starts at 0.

    Actions:
        0 steps ahead, 1 stands still and 2 steps back.

    Rewards:
        A step ahead pays 1, and the other actions pay 0.

    Ending:
        The task never ends.
    """

    length: int = fields.integer(10, 1, 2**24, static=True, doc="Cells in the ring.")
    gamma: float = discount(0.95)

    def model(self) -> Model:
        steps = jnp.array([1, 0, -1], jnp.int32)[None, :, None]
        there = (jnp.arange(self.length, dtype=jnp.int32)[:, None, None] + steps) % self.length
        return Model.of(probability=1.0, next_state=there, reward=steps == 1)
