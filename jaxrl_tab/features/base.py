"""What an agent asks of its features."""

from typing import Any, NamedTuple

from jax import Array

from jaxrl_tab.core.component import Component
from jaxrl_tab.core.protocols import Environment

MOST_FEATURES = 2**26


class Active(NamedTuple):
    """One observation's features. Give one of the two.

    Sparse features are 1 at the `indices`, all distinct, and 0 elsewhere. Dense are a `vector`.
    """

    indices: Array | None = None
    vector: Array | None = None

    @property
    def width(self) -> int:
        """How many features are active at once."""
        (present,) = (part for part in self if part is not None)
        return present.shape[0]


class Features(Component, base=True):
    """A map from observations to feature vectors."""

    def size(self, env: Environment) -> int:
        """The number of features. Raises `ConfigError` if `env` does not suit."""
        raise NotImplementedError

    def draw(self, env: Environment, key: Array) -> Any:
        """Whatever is drawn once per run. The agent keeps it and hands it to `encode`."""
        return None

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        """The features of one observation."""
        raise NotImplementedError
