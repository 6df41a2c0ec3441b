"""The gambler's problem."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment


class Gambler(FiniteEnvironment):
    """Bet on coin flips until ruin or the `goal`, which pays 1 (Sutton and Barto's Example 4.3).

    The state is the capital, at first any from 1 to `goal` − 1 alike. The action is the stake, at
    most what is held and what is still needed. A stake of 0, which changes nothing, is illegal.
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
