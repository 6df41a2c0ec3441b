"""Multi-armed bandits."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields, unrolled
from jaxrl_tab.core.batching import pin
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import Environment, discount
from jaxrl_tab.core.spaces import Discrete


class Bandit(Environment):
    """One state, and arms that pay normal rewards. It never ends.

    By default it is the 10-armed testbed of Sutton and Barto's section 2.3: each run draws its own
    arm means. The environment's state holds them.
    """

    arms: int = fields.integer(None, 1, 2**20, static=True, doc="10, unless `means` says.")
    means: Any = fields.array(None, doc="Each arm's mean; None draws them for each run.")
    noise: float = fields.number(1.0, 0, doc="Standard deviation of a reward.")
    center: float = fields.number(0.0, doc="Mean of the drawn means.")
    spread: float = fields.number(1.0, 0, doc="Standard deviation of the drawn means.")
    gamma: float = discount(0.0)

    def validate(self) -> None:
        if self.means is not None and (self.means.ndim != 1 or not self.means.size):
            raise self.error("means", f"needs one number for each arm; got {self.means.shape}")
        if self.arms not in (None, self.num_actions):
            raise self.error("arms", f"is {self.arms}, but means has {self.num_actions} entries")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(1)

    @property
    def num_actions(self) -> int:
        return (self.arms or 10) if self.means is None else len(self.means)

    def draw(self, key: Array) -> "Bandit":
        if self.means is not None:
            return self
        means = self.center + self.spread * jax.random.normal(key, (self.num_actions,))
        return self.unchecked(means=means)

    def reset(self, key: Array) -> tuple[Array, Array]:
        return jnp.int32(0), jnp.asarray(self.draw(key).means, float)

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        reward = unrolled.pick(state, action) + self.noise * pin(jax.random.normal(key))
        return jnp.int32(0), state, reward, jnp.bool_(False)

    def model(self) -> Model:
        if self.means is None:
            raise self.error("means", "differ from run to run; give them, or call draw(key) first")
        shape = (1, self.num_actions, 1)
        return Model(
            probability=jnp.ones(shape),
            next_state=jnp.zeros(shape, jnp.int32),
            reward=jnp.asarray(self.means, float).reshape(shape),
            terminated=jnp.zeros(shape, bool),
            terminal=jnp.zeros(1, bool),
            start_states=jnp.zeros(1, jnp.int32),
            start_probability=jnp.ones(1),
            reward_std=jnp.full(shape, self.noise, float),
        )
