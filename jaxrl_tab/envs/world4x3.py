"""Russell and Norvig's 4×3 world."""

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.envs.grid import Grid, NamedGrid


class World4x3(NamedGrid):
    """Russell and Norvig's 4×3 world, a slippery grid with a good exit and a bad one.

    Their book rewards states, not steps, and `paid_on` says how one becomes the other. With
    `"leaving"`, the values equal the utilities in the third edition, and with `"arrival"` those in
    the fourth. The exits themselves are worth 0 here.

    Observations:
        The state numbers the cells in reading order, and `World4x3.state(x, y)` converts from the
        book's coordinates. Episodes start at (1, 1), and (2, 2) is a wall.

    Actions:
        0 to 3 move north, east, south and west. With probability `slip` the agent moves at right
        angles instead. A move into the wall or the edge stays put.

    Rewards:
        A step that reaches no exit pays `step_reward`. The exit at (4, 3) is worth +1, and the one
        at (4, 2) is worth −1. With `"arrival"`, a step to an exit pays just that. With `"leaving"`,
        it pays `step_reward` plus γ times that.

    Ending:
        The episode terminates at either exit.

    References:
        Russell and Norvig, *Artificial Intelligence: A Modern Approach*, 3rd and 4th editions.
    """

    step_reward: float = fields.number(-0.04, doc="Reward of every state but the exits.")
    slip: float = fields.number(0.2, 0, 1, doc="Chance of a move at right angles, half each way.")
    paid_on: str = fields.choice(
        "leaving", ("leaving", "arrival"), doc="When a state's reward is paid."
    )

    @staticmethod
    def state(x: int, y: int) -> int:
        """Find the state of a cell from the book's coordinates.

        Args:
            x: The column, from 1 at the left to 4.
            y: The row, from 1 at the bottom to 3.

        Returns:
            The state, from 0 to 11.

        Raises:
            ConfigError: If the cell is off the grid.
        """
        if not is_traced((x, y)) and np.any((x < 1) | (x > 4) | (y < 1) | (y > 3)):
            ranges = "x from 1 to 4 and y from 1 to 3"
            raise ConfigError(f"World4x3.state: needs {ranges}; got {x} and {y}")
        return (3 - y) * 4 + x - 1

    def grid(self) -> Grid:
        layout = Grid("...+\n.#.-\nS...", rewards={"+": 1, "-": -1}, exits="+-")
        return layout.unchecked(step_reward=self.step_reward, slip=self.slip)

    def model(self) -> Model:
        model = self.grid().model()
        if self.paid_on == "arrival":
            return model
        at_exit = jnp.where(model.terminated, model.reward, 0)
        return model._replace(reward=self.step_reward + self.gamma * at_exit)
