"""Weights whose changes take effect only when an episode ends."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import when
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights
from jaxrl_tab.weights.traced import TracedWeights


class HeldWeights(NamedTuple):
    """Weights that follow a trace in every step, but read as they were when the episode began.

    This turns a rule with traces into its offline form, as REINFORCE is that of actor-critic. On a
    large table no pass over the weights is needed, even at an episode's end: a row cannot change
    until it has a trace, so it is copied when the episode first marks it.

    Attributes:
        live: The weights with this episode's changes, and their trace.
        held: Rows as they were when an episode began, `[feature, action]`.
        copied: The episode for which each row of `held` stands, `[feature]`. It is `None` with
            `DenseTraces`, where all are copied at once.
        episode: How many episodes have ended.
    """

    live: TracedWeights
    held: Array
    copied: Array | None
    episode: Array

    @classmethod
    def start(cls, live: TracedWeights) -> HeldWeights:
        """Hold some weights still.

        Args:
            live: The first weights with a trace of 0, from `with_traces`.

        Returns:
            Weights whose changes show only after `released`.
        """
        table = live.table
        copied = None if isinstance(live, DenseTraces) else jnp.zeros(len(table), jnp.int32)
        return cls(live, table, copied, jnp.int32(0))

    @property
    def table(self) -> Array:
        """The weights that this episode began with, `[feature, action]`."""
        if self.copied is None:
            return self.held
        return jnp.where(self.copied[:, None] == self.episode, self.held, self.live.table)

    def read(self, active: Active) -> Reading:
        """As `Weights.read`, of the weights that this episode began with."""
        if self.copied is None:
            return Weights(self.held).read(active)
        assert active.indices is not None
        live = self.live.read(active)
        is_held = jnp.asarray(self.copied)[active.indices] == self.episode
        latest = self.live.active_weights(live)
        rows = jnp.where(is_held[:, None], jnp.asarray(self.held)[active.indices], latest)
        return Reading(active, rows.sum(0), Cache((rows, live), self))

    def spread(self, reading: Reading, sizes: Array, change: Array, decay: Array) -> HeldWeights:
        """As `TracedWeights.spread`."""
        if self.copied is None:
            return self._replace(live=self.live.spread(reading, sizes, change, decay))
        (rows, latest), indices = current(self, reading).rows, reading.active.indices
        assert indices is not None
        live, held = self.live.spread(latest, sizes, change, decay), self.held.at[indices].set(rows)
        return HeldWeights(live, held, self.copied.at[indices].set(self.episode), self.episode)

    def released(self, ended: Array) -> HeldWeights:
        """Show what an episode has taught, if it is over.

        Args:
            ended: Whether it is, in which case the last `decay` must have been 0.

        Returns:
            The weights for the next step.
        """
        if self.copied is None:
            return self._replace(held=when(ended, lambda: self.live.table, self.held))
        return self._replace(episode=self.episode + ended.astype(jnp.int32))


class OptimizedHeldWeights(NamedTuple):
    """Like `HeldWeights`, but an optimizer takes one step along an episode's summed `changes`."""

    weights: OptimizedWeights
    changes: DenseTraces

    @classmethod
    def start(cls, weights: OptimizedWeights) -> OptimizedHeldWeights:
        return cls(weights, DenseTraces.start(Weights(jnp.zeros_like(weights.table))))

    @property
    def table(self) -> Array:
        return self.weights.table

    def at_rate(self, rate: Any) -> OptimizedHeldWeights:
        return self._replace(weights=self.weights.at_rate(rate))

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def spread(
        self, reading: Reading, sizes: Array, change: Array, decay: Array
    ) -> OptimizedHeldWeights:
        return self._replace(changes=self.changes.spread(reading, sizes, change, decay))

    def released(self, ended: Array) -> OptimizedHeldWeights:
        return when(ended, lambda: self.start(self.weights.moved(self.changes.table)), self)
