"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its traces, and its timestamp in an `UpdateLog`.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.lazy_rows import LazyRows
from jaxrl_tab.weights.pending import PendingUpdate, ShrinkingUpdate, updated
from jaxrl_tab.weights.plain import Reading, active_rows, dot, for_each_row, outer
from jaxrl_tab.weights.trace_rules import TraceRule, marked_features, spread_over
from jaxrl_tab.weights.traced import TracedWeights
from jaxrl_tab.weights.update_log import UpdateLog, packed, unpacked


class _ActiveRows(NamedTuple):
    """The active rows' `weights` and `traces` when they were read, and the update `since`."""

    weights: Array
    traces: Array
    since: Any


class LazyTraces(TracedWeights, LazyRows):
    """For large tables and tile coding."""

    @classmethod
    def start(cls, table: Array, shrinks: bool = False) -> LazyTraces:
        rows = packed((table, jnp.zeros_like(table)), 0)
        log = UpdateLog.start(ShrinkingUpdate() if shrinks else PendingUpdate(), rows.size)
        return cls(rows, log).unchecked(logged_in_step=0)

    @property
    def table(self) -> Array:
        return self._current(self.rows)[0]

    @property
    def trace_table(self) -> Array:
        return self._current(self.rows)[1]

    def read(self, active: Active) -> Reading:
        weights, traces = self._current(active_rows(active, self.rows))
        identity = jax.tree.map(lambda number: jnp.full((), number, float), self._update(0.0, 1.0))
        return self._reading(active, dot(active, weights), _ActiveRows(weights, traces, identity))

    def active_weights(self, reading: Reading) -> Array:
        return self.read(reading.active).cache.rows.weights

    def trace(self, reading: Reading, action: Any) -> Array:
        rows = current(self, reading).rows
        return rows.since.decay * dot(reading.active, rows.traces)[action]

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        marked = marked_features(rule, reading.active, self.rows.shape[0], self._actions)
        is_whole = marked.indices is None
        weights, traces = self._current(self.rows) if is_whole else self._active(reading)
        x = outer(marked, action, self._actions)
        if nudge is not None:
            weights += spread_over(nudge, reading.active, marked) * x
        traces = rule(traces, spread_over(size, reading.active, marked) * x)
        return self.written(marked.indices, (weights, traces))

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        weights, traces = self._active(reading)
        active, visited = reading.active, jnp.broadcast_to(sizes, traces.shape)
        visited = visited if active.vector is None else active.vector[:, None] * visited
        return self.written(active.indices, (weights, accumulating_trace(traces, visited)))

    def moved(self, change: Array) -> Self:
        weights, traces = self._current(self.rows)
        return self.written(None, (weights + change, traces))

    def scaled(self, factor: Any) -> Self:
        weights, traces = self._current(self.rows)
        return self.written(None, (factor * weights, traces))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        if jnp.ndim(change) or (kept is not None and not self._shrinks):  # the log cannot hold it
            weights, traces = self._current(self.rows)
            weights = weights if kept is None else kept * weights
            weights += for_each_row(change, len(traces)) * traces
            return self.written(None, (weights, traces)).follow(jnp.zeros(()), decay, reading)
        update, cache = self._update(change, decay, kept), current(self, reading)
        rows, active, moved = cache.rows, reading.active, self.logged(update)
        values = dot(active, updated(*rows)[0]) if cache.values is None else cache.values
        values = update.kept * values + update.change * rows.since.decay * dot(active, rows.traces)
        return moved, moved._reading(active, values, rows._replace(since=rows.since.then(update)))

    def caught_up(self, rows: Array, pending: Any, timestamp: Any) -> Array:
        weights, traces = unpacked(rows, 2)
        weights, traces = updated(weights, traces, pending)
        return packed((weights, faded(traces)), timestamp)

    @property
    def _actions(self) -> int:
        return self.rows.shape[1] // 2

    @property
    def _shrinks(self) -> bool:
        return isinstance(self.log.by_timestamp, ShrinkingUpdate)

    def _reading(self, active: Active, values: Array, rows: _ActiveRows) -> Reading:
        return Reading(active, values, Cache(rows, self, values))

    def _active(self, reading: Reading) -> tuple[Array, Array]:
        return updated(*current(self, reading).rows)

    def _current(self, rows: Array) -> tuple[Array, Array]:
        weights, traces = unpacked(rows, 2)
        return updated(weights, traces, self.log.pending(rows))

    def _update(self, change: Any, decay: Any, kept: Any = None) -> Any:
        if self._shrinks:
            return ShrinkingUpdate(1.0 if kept is None else kept, change, decay)
        return PendingUpdate(change, decay)
