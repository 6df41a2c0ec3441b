"""Random Markov decision processes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.envs.finite import FiniteEnvironment

_MOST_OUTCOMES = 2**20


class RandomMDP(FiniteEnvironment):
    """A random Markov decision process that each run draws for itself.

    Use it to compare agents over many tasks and not just one. Each state and action has `branching`
    different successors, whose probabilities are uniform on the simplex. To plan on one such task,
    or to share it among all runs, call `env.draw(key)`.

    Observations:
        The observation is the state. The first is any state, with equal chance.

    Actions:
        All of the `actions` are legal in every state.

    Rewards:
        Each state and action has a mean reward, drawn from the standard normal distribution. A step
        pays that mean plus normal noise, which is 0 by default.

    Ending:
        The task never ends.
    """

    states: int = fields.integer(10, 1, static=True, doc="Number of states.")
    actions: int = fields.integer(2, 1, static=True, doc="Number of actions.")
    branching: int = fields.integer(
        3, 1, 1024, static=True, doc="Successors of each state and action."
    )
    noise: float = fields.number(0.0, 0, doc="Standard deviation of a reward about its mean.")
    gamma: float = discount(0.9)

    drawn: Any = fields.declare(fields.Spec(), None, init=False, repr=False)

    def validate(self) -> None:
        if self.branching > self.states:
            raise self.error("branching", f"must be at most {self.states}, the number of states")
        if self.states * self.actions * self.branching > _MOST_OUTCOMES:
            raise self.error("states", f"× actions × branching must be at most {_MOST_OUTCOMES:,}")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.states)

    @property
    def num_actions(self) -> int:
        return self.actions

    def legal_actions(self, observation: Array) -> None:
        return None

    def draw(self, key: Array) -> RandomMDP:
        if self.drawn is not None:
            return self
        shape = self.states, self.actions, self.branching
        successor_key, chance_key, reward_key = jax.random.split(key, 3)
        odds = jax.random.exponential(chance_key, shape, jnp.float32) + 1e-30
        rewards = jax.random.normal(reward_key, (*shape[:2], 1), jnp.float32)
        return self.unchecked(drawn=(odds, self._successors(successor_key), rewards))

    def model(self) -> Model:
        if self.drawn is None:
            raise self.error("model", "differs from run to run; call draw(key) first")
        odds, successors, rewards = self.drawn
        odds = jnp.asarray(odds, float)
        return Model.of(
            probability=odds / odds.sum(-1, keepdims=True),
            next_state=successors,
            reward=rewards,
            start=jnp.arange(self.states),
        )._replace(reward_std=jnp.full(odds.shape, self.noise, float))

    def _successors(self, key: Array) -> Array:
        """Floyd's sampling without replacement, whose cost does not grow with the states."""
        pairs = self.states, self.actions

        def choose(position: Array, chosen: Array) -> Array:
            top = jnp.int32(self.states - self.branching + position)
            pick = jax.random.randint(jax.random.fold_in(key, top), pairs, 0, top + 1, jnp.int32)
            repeated = (chosen == pick[..., None]).any(-1)
            return chosen.at[..., position].set(jnp.where(repeated, top, pick))

        none = jnp.full((*pairs, self.branching), -1, jnp.int32)
        return lax.fori_loop(0, self.branching, choose, none)
