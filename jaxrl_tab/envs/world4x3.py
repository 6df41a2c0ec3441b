"""Russell and Norvig's 4×3 world."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.envs.grid import Grid, NamedGrid


class World4x3(NamedGrid):
    """A slippery grid with a good exit and a bad one.

    The book rewards states, not steps. Paying a state's reward on `"leaving"` it, and an exit's on
    entry, makes the values equal the third edition's utilities; `"arrival"` gives the fourth's.
    """

    step_reward: float = fields.number(-0.04, doc="Reward of every state but the exits.")
    slip: float = fields.number(0.2, 0, 1, doc="Chance of a move at right angles, half each way.")
    paid_on: str = fields.choice(
        "leaving", ("leaving", "arrival"), doc="When a state's reward is paid."
    )

    @staticmethod
    def state(x: int, y: int) -> int:
        """The state of the book's cell (x, y), with (1, 1) at the bottom left."""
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
