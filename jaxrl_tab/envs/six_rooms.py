"""The six rooms of McCullock's Q-learning tutorial."""

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment

_DOORS = np.array([(0, 4), (1, 3), (1, 5), (2, 3), (3, 4), (4, 5), (5, 5)])
_GOAL = 5


class SixRooms(FiniteEnvironment):
    """Six rooms joined by doors, a task small enough to follow Q-learning by hand.

    Doors join rooms 0–4, 1–3, 1–5, 2–3, 3–4 and 4–5, and one leads from room 5 to itself.

    Observations:
        The state is the room, from 0 to 5. The first is any room that is not terminal, with equal
        chance.

    Actions:
        The action is the room to enter. It is legal if a door leads there.

    Rewards:
        Entering room 5 pays 100, and every other step pays 0.

    Ending:
        The task never ends, unless `goal_ends` makes room 5 terminal.

    References:
        McCullock's Q-learning tutorial.
    """

    goal_ends: bool = fields.flag(doc="Whether room 5 ends the episode, or can be entered again.")
    gamma: float = discount(0.8)

    def model(self) -> Model:
        doors = np.zeros((6, 6), bool)
        doors[*_DOORS.T] = True
        rooms = jnp.arange(6)
        entered = jnp.broadcast_to(rooms[None, :, None], (6, 6, 1))
        return Model.of(
            probability=1.0,
            next_state=entered,
            reward=100 * (entered == _GOAL),
            terminal=(rooms == _GOAL) & self.goal_ends,
            start=rooms[:_GOAL] if self.goal_ends else rooms,
            legal=jnp.asarray(doors | doors.T),
        )
