"""Two mazes and a corridor: three ways to reward the same kind of progress."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.grid import MAP, Grid, NamedGrid
from jaxrl_tab.envs.gridmap import GOAL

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
