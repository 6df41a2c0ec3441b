"""The gambler's problem."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment


class Gambler(FiniteEnvironment):
    """The gambler's problem: bet on coin flips until you are ruined or reach a goal.

    It is the textbook's test of value iteration. A state's value is the chance of reaching the goal
    from it, and many states have several optimal stakes.

    Observations:
        The state is the capital, from 0 to `goal`. An episode starts with any capital from 1 to
        `goal` − 1, with equal chance.

    Actions:
        The action is the stake, which is won or lost. A legal stake is at least 1, at most the
        capital, and at most what is still needed to reach the goal.

    Rewards:
        Reaching the goal pays 1, and every other step pays 0.

    Ending:
        The episode terminates when the capital is 0 or `goal`.

    References:
        Sutton and Barto (2018), Example 4.3.
    """

    win_probability: float = fields.number(0.4, 0, 1, doc="Chance of winning a stake.")
    goal: int = fields.integer(100, 2, 10_000, static=True, doc="Capital that ends the game.")
    max_episode_steps: int | None = time_limit(10_000)

    def model(self) -> Model:
        capital, stake = jnp.arange(self.goal + 1)[:, None], jnp.arange(self.goal // 2 + 1)[None]
        after = jnp.clip(jnp.stack([capital + stake, capital - stake], axis=-1), 0, self.goal)
        return Model.of(
            probability=jnp.array([self.win_probability, 1 - self.win_probability]),
            next_state=after,
            reward=after == self.goal,
            terminal=capital[:, 0] % self.goal == 0,
            start=jnp.arange(1, self.goal),
            legal=(stake >= 1) & (stake <= jnp.minimum(capital, self.goal - capital)),
        )
