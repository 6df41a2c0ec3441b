"""Features that list the states of a discrete environment."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment, model_or_none, state_count
from jaxrl_tab.features.base import MOST_FEATURES, Active, Features


class _ByState(Features, base=True):
    def states(self, env: Environment) -> int:
        return state_count(env, f"features: {type(self).__name__}", "; try TileCoding")


class StateAggregation(_ByState):
    """Sparse features that give one weight to each group of neighbouring states.

    The states of a discrete environment are split, in their order, into groups of nearly equal
    size. Terminal states at either end are not counted, so the 1000-state walk has ten groups of
    exactly 100. For continuous observations, use `TileCoding(tilings=1)`.

    References:
        Sutton and Barto (2018), Example 9.1.
    """

    groups: int = fields.integer(10, 1, static=True, doc="Number of groups.")

    def size(self, env: Environment) -> int:
        most = min(self.states(env), fields.LARGEST_INTEGER // self.states(env))
        if self.groups > most:
            raise self.error("groups", f"must be at most {most:,} here; got {self.groups:,}")
        return self.groups

    def draw(self, env: Environment, key: Array | None) -> tuple[Array, Array]:
        """Find the states that are to be grouped. Nothing about them is random.

        Args:
            env: The environment that the features are for.
            key: It is not used.

        Returns:
            The first state that is counted, and the number of states that are.
        """
        model = model_or_none(env)
        terminal = jnp.zeros(1, bool) if model is None else model.terminal
        before, after = (jnp.argmin(end).astype(jnp.int32) for end in (terminal, terminal[::-1]))
        return before, self.states(env) - before - after

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        first, count = drawn or self.draw(env, None)
        place = jnp.clip(jnp.asarray(observation, jnp.int32) - first, 0, count - 1)
        return Active(indices=(place * self.groups // count).reshape(1))


class Matrix(_ByState):
    """Dense features that you list yourself, as a row of a matrix for each discrete state.

    Use it for small tasks whose features are a part of the problem, such as `rl.envs.Baird`. The
    matrix needs a row for every state, terminal ones included.
    """

    matrix: Any = fields.array(doc="The features, as [state, feature].")

    def validate(self) -> None:
        if self.matrix.ndim != 2 or not self.matrix.size:
            raise self.error("matrix", f"must be [state, feature]; got {self.matrix.shape}")

    def size(self, env: Environment) -> int:
        rows, columns = self.matrix.shape
        if rows != self.states(env):
            cause = f"has {rows} rows, but there are {self.states(env)} states, terminal ones too"
            raise self.error("matrix", cause)
        return columns

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        return Active(vector=jnp.asarray(self.matrix, float)[observation])


class RandomMatrix(_ByState):
    """Dense features of discrete states, from a random matrix that each run draws for itself.

    Use it to average a comparison over many representations. The matrix follows from the seed, so
    agents that share a seed share it. The defaults are those of `rl.envs.Collision`.

    References:
        Ghiassian and Sutton (2021), "An empirical comparison of off-policy prediction learning
        algorithms on the Collision task".
    """

    columns: int = fields.integer(6, 1, static=True, doc="Number of features.")
    ones: int | None = fields.integer(
        3,
        1,
        optional=True,
        doc="Entries that are 1 in each row, the rest being 0; None for N(0, 1/columns) entries.",
    )

    def validate(self) -> None:
        if isinstance(self.ones, int) and self.ones > self.columns:
            raise self.error("ones", f"must be at most columns, {self.columns}; got {self.ones}")

    def size(self, env: Environment) -> int:
        if self.states(env) * self.columns > MOST_FEATURES:
            raise self.error("columns", f"times states must be at most {MOST_FEATURES:,}")
        return self.columns

    def draw(self, env: Environment, key: Array) -> Array:
        shape = self.states(env), self.columns
        if self.ones is None:
            return jax.random.normal(key, shape, jnp.float32).astype(float) / self.columns**0.5
        shuffled = jnp.argsort(jax.random.bits(key, shape, jnp.uint32), axis=1)
        return (shuffled < self.ones).astype(float)

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        if drawn is None:
            raise ConfigError("drawn: RandomMatrix needs the matrix from draw(env, key)")
        return Active(vector=jnp.asarray(drawn)[observation])
