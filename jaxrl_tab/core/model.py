"""The finite model, which serves both sampling and planning."""

from typing import Any, NamedTuple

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

    @classmethod
    def of(
        cls,
        *,
        probability: Any,
        next_state: Any,
        reward: Any,
        terminal: Any = False,
        start: Any = None,
        legal: Array | None = None,
    ) -> Model:
        """A model whose episodes end on entering a `terminal` state.

        The first three broadcast against each other. `start` lists equally likely first states;
        by default, the first that is not terminal.
        """
        probability, next_state, reward = jnp.broadcast_arrays(probability, next_state, reward)
        terminal = jnp.broadcast_to(terminal, len(next_state))
        start = jnp.atleast_1d(terminal.argmin() if start is None else start)
        return cls(
            probability=probability.astype(float),
            next_state=next_state.astype(jnp.int32),
            reward=reward.astype(float),
            terminated=terminal[next_state],
            terminal=terminal,
            start_states=start.astype(jnp.int32),
            start_probability=jnp.full(len(start), 1 / len(start), float),
            legal=legal,
        )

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
