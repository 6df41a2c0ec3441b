"""A table: one feature for each state."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.features.base import Active, Features


class Tabular(Features):
    """One weight for each state of a discrete environment."""

    def size(self, env: Environment) -> int:
        space = env.observation_space
        if not isinstance(space, Discrete):
            raise ConfigError(
                f"features: {type(env).__name__} has continuous observations, which a table "
                "cannot hold; give the agent features such as TileCoding"
            )
        return space.size

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        return Active(indices=jnp.asarray(observation, jnp.int32).reshape(1))
