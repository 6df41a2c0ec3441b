"""DeepSea."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment, Sampler


class DeepSea(FiniteEnvironment):
    """A dive through a square grid, in which only one sequence of actions finds the treasure.

    Use it to see how exploration scales. Random play succeeds once in 2^`size` episodes, and each
    step toward the treasure has a cost, so an agent must seek out what it has not tried.

    Observations:
        The state is `row * size + column`. A dive starts at the top left, in state 0.

    Actions:
        Both actions sink one row. One also moves right, and the other left, as far as column 0. A
        coin for each cell says which is which. The coins follow from `seed`, so all runs share
        them, and no action moves right all the way down.

    Rewards:
        Moving right costs `cost` / `size`, and in the last column it also pays 1. The best return
        is therefore 1 − `cost`.

    Ending:
        The episode terminates after `size` steps.

    References:
        Osband and others (2020), *Behaviour Suite for Reinforcement Learning*.
    """

    size: int = fields.integer(10, 2, 1000, static=True, doc="Number of rows, and of columns.")
    cost: float = fields.number(0.01, 0, doc="What moving right all the way down costs.")
    seed: int = fields.integer(0, 0, doc="Seed of the coins that say which action moves right.")
    max_episode_steps: int | None = time_limit(10_000)

    def model(self) -> Model:
        last = self.size - 1
        state = jnp.arange(self.size**2, dtype=jnp.int32)[:, None, None]
        row, column = state // self.size, state % self.size
        is_right = self._coins().reshape(state.shape) == jnp.arange(2).reshape(1, 2, 1)
        next_column = jnp.clip(column + jnp.where(is_right, 1, -1), 0, last)
        model = Model.of(
            probability=1.0,
            next_state=jnp.minimum(row + 1, last) * self.size + next_column,
            reward=jnp.where(is_right, jnp.where(column == last, 1, 0) - self.cost / self.size, 0),
        )
        return model._replace(terminated=jnp.broadcast_to(row == last, is_right.shape))

    def prepare(self) -> Sampler:
        # This cuts no dive short, and tells an agent that plans to the time limit how far that is.
        limit = self.max_episode_steps
        longest = self.size if limit is None else jnp.minimum(limit, self.size)
        return super().prepare().unchecked(max_episode_steps=longest)

    def _coins(self) -> Array:
        """The action that moves right, `[row, column]`."""
        key = jax.random.key(self.seed, impl="threefry2x32")
        coins = (jax.random.bits(key, (self.size, self.size), jnp.uint32) % 2).astype(jnp.int32)
        is_one_sided = (coins.diagonal() == coins[0, 0]).all()
        return coins.at[0, 0].set(jnp.where(is_one_sided, 1 - coins[0, 0], coins[0, 0]))
