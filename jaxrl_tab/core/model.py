"""The finite model, which serves both sampling and planning."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Model(NamedTuple):
    """A finite task as padded `[state, action, outcome]` arrays. Padding has probability 0.

    An outcome that is `terminated` ends the episode, and nothing is earned after it. A `terminal`
    state is one that the agent never acts in, such as an exit or a wall: its value is 0, and
    metrics leave it out. `legal` is `[state, action]`; `None` allows everything. Episodes begin in
    one of `start_states`, with `start_probability`.
    """

    probability: Array
    next_state: Array
    reward: Array
    terminated: Array
    terminal: Array
    start_states: Array
    start_probability: Array
    reward_std: Array | None = None
    legal: Array | None = None

    @property
    def num_states(self) -> int:
        return self.probability.shape[0]

    @property
    def num_actions(self) -> int:
        return self.probability.shape[1]

    @property
    def start(self) -> Array:
        """The start distribution over all states."""
        nowhere = jnp.zeros(self.num_states, self.start_probability.dtype)
        return nowhere.at[self.start_states].add(self.start_probability)
