"""Four Rooms."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs import gridmap
from jaxrl_tab.envs.cells import as_cell
from jaxrl_tab.envs.grid import Grid, NamedGrid
from jaxrl_tab.envs.gridmap import FLOOR, GOAL, START, WALL

_ROOMS = gridmap.cells("""\
#############
#.....#.....#
#.....#.....#
#...........#
#.....#.....#
#.....#.....#
##.####.....#
#.....###.###
#.....#.....#
#.....#.....#
#...........#
#.....#.....#
#############""")


class FourRooms(NamedGrid):
    """Four rooms on a 13×13 grid, joined by four doors, in which moves are unreliable.

    It is the usual task for options and for representations that find bottlenecks.

    Observations:
        The state is `13 * row + column`, counted from the top left. 104 of the cells are open.

    Actions:
        0 to 3 move north, east, south and west. With chance `slip`, one of the other three moves is
        made instead. A move into a wall stays put.

    Rewards:
        The step into the goal pays 1, and the others pay 0.

    Ending:
        The episode terminates at the goal. By default that is the east door, and the paper's other
        goal is (9, 9).

    References:
        Sutton, Precup and Singh (1999), *Between MDPs and Semi-MDPs: A Framework for Temporal
        Abstraction in Reinforcement Learning*.
    """

    goal: Any = fields.static((7, 9), doc="The cell that ends an episode, as (row, column).")
    start: Any = fields.declare(
        fields.Spec(
            doc="Where episodes begin, as (row, column); None for any other open cell.",
            static=True,
            optional=True,
            convert=fields.STATIC.convert,
        ),
        (1, 1),
    )
    slip: float = fields.number(1 / 3, 0, 1, doc="Chance of another move, a third each way.")
    gamma: float = discount(0.9)

    def validate(self) -> None:
        for name in ("goal",) if self.start is None else ("goal", "start"):
            with naming(f"{type(self).__name__}.{name}"):
                cell = as_cell(getattr(self, name), _ROOMS.shape)
            if _ROOMS[cell] == WALL:
                raise self.error(name, f"{cell} is a wall")
            object.__setattr__(self, name, cell)
        if self.start == self.goal:
            raise self.error("start", f"{self.start} is the goal")

    def grid(self) -> Grid:
        cells = _ROOMS.copy()
        cells[cells == FLOOR if self.start is None else self.start] = START
        cells[self.goal] = GOAL
        return Grid(list(map("".join, cells)), step_reward=0, rewards={GOAL: 1})

    def model(self) -> Model:
        sure = super().model()  # its actions are this task's outcomes
        return Model.of(
            probability=jnp.where(np.eye(4, dtype=bool), 1 - self.slip, self.slip / 3),
            next_state=sure.next_state.swapaxes(1, 2),
            reward=sure.reward.swapaxes(1, 2),
            terminal=sure.terminal,
            start=sure.start_states,
        )
