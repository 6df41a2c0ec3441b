"""Three ways to reward the same kind of progress."""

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
    """A maze that pays 1 for leaving it, or charges 1 for every step.

    At γ = 1 the exit bonus is the same for any path out, so it does not favour short ones.
    """

    map: str = fields.declare(MAP, _DYNA_MAZE)
    reward: str = fields.choice("exit_bonus", ("exit_bonus", "step_cost"), doc="What is paid for.")
    gamma: float = discount(0.95)

    def validate(self) -> None:
        self.grid()

    def grid(self) -> Grid:
        if self.reward == "step_cost":
            return Grid(self.map)
        return Grid(self.map, step_reward=0, rewards={GOAL: 1})


class DynaMaze(Maze):
    """The maze of Sutton and Barto's Example 8.1, whose shortest path is 14 steps."""


class WalkingCorridor(FiniteEnvironment):
    """An endless corridor, as a ring. The actions step ahead, which pays 1, stand and step back."""

    length: int = fields.integer(10, 1, 2**24, static=True, doc="Cells in the ring.")
    gamma: float = discount(0.95)

    def model(self) -> Model:
        steps = jnp.array([1, 0, -1], jnp.int32)[None, :, None]
        there = (jnp.arange(self.length, dtype=jnp.int32)[:, None, None] + steps) % self.length
        return Model.of(probability=1.0, next_state=there, reward=steps == 1)
