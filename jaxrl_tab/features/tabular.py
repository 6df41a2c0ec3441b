"""A table: one feature for each state."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.protocols import Environment, state_count
from jaxrl_tab.features.base import Active, Features


class Tabular(Features):
    """A table: one sparse feature for each state of a discrete environment.

    With these features a linear method is its tabular form, and nothing that is learned in one
    state carries over to another.
    """

    def size(self, env: Environment) -> int:
        return state_count(env, "features: a table", "; give features such as TileCoding")

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        return Active(indices=jnp.asarray(observation, jnp.int32).reshape(1))
