"""Random walks on a line."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment

_MOST_OUTCOMES = 2**26


class RandomWalk(FiniteEnvironment):
    """A walk from the middle of states 1 to `states`, until it reaches 0 or `states` + 1.

    There is one action: the walk goes either way with equal chance. The defaults are Sutton and
    Barto's Example 6.2. Their longer walks pay `left_reward=-1`.
    """

    states: int = fields.integer(5, 1, static=True, doc="Number of non-terminal states.")
    left_reward: float = fields.number(0.0, doc="Reward for leaving on the left.")
    right_reward: float = fields.number(1.0, doc="Reward for leaving on the right.")
    jump: int = fields.integer(1, 1, static=True, doc="Longest step; all lengths are as likely.")
    max_episode_steps: int | None = time_limit(10_000)

    def validate(self) -> None:
        if 2 * self.states * self.jump > _MOST_OUTCOMES:
            raise self.error("states", f"times jump must be at most {_MOST_OUTCOMES // 2:,}")

    def model(self) -> Model:
        last = self.states + 1
        here = jnp.arange(last + 1, dtype=jnp.int32)
        lengths = jnp.arange(1, self.jump + 1, dtype=jnp.int32)
        steps = jnp.concatenate([-lengths, lengths])
        there = jnp.clip(here[:, None, None] + steps[None, None], 0, last)
        reward = jnp.select([there == 0, there == last], [self.left_reward, self.right_reward], 0.0)
        return Model.of(
            probability=1 / len(steps),
            next_state=there,
            reward=reward,
            terminal=(here == 0) | (here == last),
            start=last // 2,
        )
