"""Random walks on a line."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment

_MOST_OUTCOMES = 2**26


class RandomWalk(FiniteEnvironment):
    """A random walk along a line of states, with an exit at each end.

    It is the textbook's test of prediction methods, and the defaults give its five-state walk. The
    19-state walk is `RandomWalk(19, left_reward=-1)`, and the 1000-state walk is
    `RandomWalk(1000, left_reward=-1, jump=100)`.

    Observations:
        The walk is on states 1 to `states`, and starts in the middle one, rounded down. States 0
        and `states` + 1 are the exits.

    Actions:
        There is one action. It moves left or right with equal chance, by any distance from 1 to
        `jump`. A move that would pass an exit stops there.

    Rewards:
        Reaching an exit pays `left_reward` or `right_reward`, and every other step pays 0.

    Ending:
        The episode terminates at either exit.

    References:
        Sutton and Barto (2018), Examples 6.2, 7.1 and 9.1.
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
