"""The observation as its own features."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.features.base import Active, Features


class Identity(Features):
    """The observation as it is: a vector is its own dense features, and a state has a sparse one.

    Use it where the observation already is a vector of features, as a bandit's context is. Nothing
    is scaled, so the observation needs no bounds. On a discrete environment it is a table.

    Examples:
        >>> import jaxrl_tab as rl
        >>> rl.features.Identity(constant=True).size(rl.envs.MountainCar())
        3
    """

    constant: bool = fields.flag(False, doc="Whether to add a last feature that is always 1.")

    def size(self, env: Environment) -> int:
        space = env.observation_space
        return (space.size if isinstance(space, Discrete) else len(space.low)) + self.constant

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        if isinstance(space := env.observation_space, Discrete):
            indices = [observation, space.size] if self.constant else [observation]
            return Active(indices=jnp.asarray(indices, jnp.int32))
        vector = jnp.asarray(observation, float)
        return Active(vector=jnp.append(vector, 1.0) if self.constant else vector)
