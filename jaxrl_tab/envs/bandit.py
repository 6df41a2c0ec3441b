"""Multi-armed bandits."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import Environment, discount
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.envs.finite import check_step


class Bandit(Environment):
    """One state, and arms that pay normal rewards. It never ends.

    By default it is the 10-armed testbed of Sutton and Barto's section 2.3: each run draws its own
    arm means. The environment's state holds them.
    """

    arms: int = fields.integer(None, 1, 2**20, static=True, doc="10, unless `means` says.")
    means: Any = fields.array(None, doc="Each arm's mean; None draws them for each run.")
    noise: float = fields.number(1.0, 0, doc="Standard deviation of a reward.")
    noises: Any = fields.array(None, doc="One for each arm, in place of `noise`.")
    center: float = fields.number(0.0, doc="Mean of the drawn means.")
    spread: float = fields.number(1.0, 0, doc="Standard deviation of the drawn means.")
    gamma: float = discount(0.0)

    def validate(self) -> None:
        if self.means is not None and (self.means.ndim != 1 or not self.means.size):
            raise self.error("means", f"needs one number for each arm; got {self.means.shape}")
        if self.arms not in (None, self.num_actions):
            raise self.error("arms", f"is {self.arms}, but means has {self.num_actions} entries")
        if self.noises is not None and self.noises.shape != (self.num_actions,):
            raise self.error("noises", f"needs {self.num_actions} numbers; got {self.noises.shape}")
        if self.noises is not None and not is_traced(self.noises) and (self.noises < 0).any():
            raise self.error("noises", f"must not be negative; got {self.noises.min()}")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(1)

    @property
    def num_actions(self) -> int:
        return (self.arms or 10) if self.means is None else len(self.means)

    def draw(self, key: Array) -> Bandit:
        if self.means is not None:
            return self
        means = self.center + self.spread * jax.random.normal(key, (self.num_actions,))
        return self.unchecked(means=means)

    def reset(self, key: Array) -> tuple[Array, Array]:
        return jnp.int32(0), jnp.asarray(self.draw(key).means, float)

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        noise = jnp.asarray(self._noise)[action]
        reward = jnp.asarray(state)[action] + noise * jax.random.normal(key)
        return jnp.int32(0), state, reward, jnp.bool_(False)

    def model(self) -> Model:
        if self.means is None:
            raise self.error("means", "differ from run to run; give them, or call draw(key) first")
        model = Model.of(probability=1.0, next_state=0, reward=self.means.reshape(1, -1, 1))
        return model._replace(
            reward_std=jnp.broadcast_to(self._noise[None, :, None], model.reward.shape)
        )

    def regret(self, state: Array, action: Array) -> Array:
        """How far this arm's mean is now below the best."""
        return jnp.max(state) - jnp.asarray(state)[action]

    @property
    def _noise(self) -> Array:
        return jnp.asarray(self.noise if self.noises is None else self.noises, float).reshape(-1)


class DriftingBandit(Bandit):
    """Arm means that start level and take a normal step after every pull (Exercise 2.5).

    Its model is that of the first step; `regret` and `optimal_action` follow the drift.
    """

    spread: float = fields.number(0.0, 0, doc="Standard deviation of the first means.")
    drift: float = fields.number(0.01, 0, doc="Standard deviation of each step of a mean.")

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        pull_key, drift_key = jax.random.split(key)
        observation, _, reward, terminated = super().step(pull_key, state, action)
        drifted = state + self.drift * jax.random.normal(drift_key, state.shape)
        return observation, drifted, reward, terminated


class TwoDoors(Bandit):
    """The left door is the better, but one bad first try can put a greedy agent off it for good."""

    means: Any = fields.array((3.0, 2.0), doc="Mean reward behind each door.")
    noises: Any = fields.array((3.0, 1.0), doc="Standard deviation behind each door.")
