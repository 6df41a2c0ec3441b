"""What an agent asks of its features."""

from typing import Any, NamedTuple

from jax import Array

from jaxrl_tab.core.component import Component
from jaxrl_tab.core.protocols import Environment

MOST_FEATURES = 2**26


class Active(NamedTuple):
    """The features of one observation, in sparse or in dense form. Give exactly one of the two.

    Attributes:
        indices: The `[active]` indices at which sparse features are 1. They must be distinct, and
            equally many for every observation.
        vector: The `[feature]` values of dense features.
    """

    indices: Array | None = None
    vector: Array | None = None

    @property
    def width(self) -> int:
        """The number of features that are active at once: all of them, if they are dense."""
        (present,) = (part for part in self if part is not None)
        return present.shape[0]


class Features(Component, base=True):
    """The base of all features: a map from observations to feature vectors.

    For your own, subclass it and write `size` and `encode`. Write `draw` too if each run should
    have its own random features.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> class Raw(rl.features.Features):
        ...     def size(self, env):
        ...         return len(env.observation_space.low)
        ...
        ...     def encode(self, env, observation, drawn=None):
        ...         return rl.features.Active(vector=observation)
        >>> Raw().encode(rl.envs.MountainCar(), jnp.array([-0.5, 0.0])).width
        2
    """

    def size(self, env: Environment) -> int:
        """Count the features, and check that they suit the environment.

        Args:
            env: The environment that the features are for.

        Returns:
            The number of features, as a plain Python number. It may depend on static fields only.

        Raises:
            ConfigError: If the features cannot describe this environment's observations.
        """
        raise NotImplementedError

    def draw(self, env: Environment, key: Array) -> Any:
        """Draw whatever is random about the features, once for each run.

        Args:
            env: The environment that the features are for.
            key: A JAX random key, which follows from the run's seed.

        Returns:
            An array or a tuple of arrays, which the agent keeps and hands to `encode`. By default
            it is `None`.
        """
        return None

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        """Compute the features of one observation.

        Args:
            env: The environment that the features are for.
            observation: A scalar state if the environment is discrete, and otherwise a
                `[dimension]` vector.
            drawn: What `draw` returned for this run.

        Returns:
            The features, as an `Active` that holds either their indices or their vector.
        """
        raise NotImplementedError
