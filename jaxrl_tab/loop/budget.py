"""How long a run lasts, and how its time is divided into bins."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment

MOST_BINS = 10**6
_DEFAULT_BINS = {"step": 100, "episode": 1000}


class Budget(Component):
    """`total` steps or episodes in `bins` bins. Earlier bins take the remainder, one each."""

    unit: str = fields.choice("step", tuple(_DEFAULT_BINS))
    total: Any = fields.integer(1, 1)
    bins: int = fields.integer(1, 1, static=True)

    @classmethod
    def of(cls, steps: Any, episodes: Any, bins: Any) -> Budget:
        """The budget that `run` and `Study` are given."""
        if (steps is None) == (episodes is None):
            raise ConfigError("steps, episodes: give exactly one of the two")
        unit = "episode" if steps is None else "step"
        with naming(f"{unit}s"):
            total = fields.Range(1, whole=True)(episodes if steps is None else steps)
        if bins is None:
            return cls(unit, total, min(total, _DEFAULT_BINS[unit]))
        with naming("bins"):
            return cls(unit, total, fields.Range(1, min(total, MOST_BINS), whole=True)(bins))

    @property
    def by_episodes(self) -> bool:
        return self.unit == "episode"

    @property
    def edges(self) -> np.ndarray:
        """Each bin's last step or episode, counted from 1."""
        return self._edge(np.arange(1, self.bins + 1), np)

    def bins_filled(self, count: Array) -> Array:
        """How many bins are complete after `count` steps or episodes."""
        size, longer = self.total // self.bins, self.total % self.bins
        return jnp.maximum(count // (size + 1), (count - longer) // size).astype(jnp.int32)

    def next_edge(self, filled: Array) -> Array:
        """The count that ends the next bin. After the last bin, one that is never reached."""
        return jnp.where(filled < self.bins, self._edge(filled + 1, jnp), fields.LARGEST_INTEGER)

    def _edge(self, number: Any, xp: Any) -> Any:
        return number * (self.total // self.bins) + xp.minimum(number, self.total % self.bins)

    def check(self, env: Environment) -> None:
        """Refuse a budget that might never be spent."""
        if self.by_episodes and env.max_episode_steps is None:
            raise env.error("max_episode_steps", "must be set for a budget in episodes")
