"""Weights whose changes take effect only when an episode ends."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import when
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.lazy_traces import LazyTraces
from jaxrl_tab.weights.plain import Reading, Weights
from jaxrl_tab.weights.traced import TracedWeights


class HeldWeights(NamedTuple):
    """`live` learns at every step, but readers see the weights that the episode began with.

    With lazy traces there is no pass over the table at an episode's end either. A row of `live`
    cannot change until it has a trace, so it is copied to `held` when the episode first marks it.
    `copied` says in which episode that was.
    """

    live: TracedWeights
    held: Array
    copied: Array | None
    episode: Array

    @classmethod
    def start(cls, live: TracedWeights) -> HeldWeights:
        table = live.table
        copied = None if isinstance(live, DenseTraces) else jnp.zeros(len(table), jnp.int32)
        return cls(live, table, copied, jnp.int32(0))

    @property
    def table(self) -> Array:
        if self.copied is None:
            return self.held
        return jnp.where(self.copied[:, None] == self.episode, self.held, self.live.table)

    def read(self, active: Active) -> Reading:
        if self.copied is None:
            return Weights(self.held).read(active)
        assert active.indices is not None
        assert isinstance(self.live, LazyTraces)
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
        """If the episode has `ended`, and so its trace is 0, show what it taught."""
        if self.copied is None:
            return self._replace(held=when(ended, lambda: self.live.table, self.held))
        return self._replace(episode=self.episode + ended.astype(jnp.int32))
