"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its traces, and its stamp in a `Ledger`.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.owed import Owed, ShrinkingOwed
from jaxrl_tab.weights.plain import Reading, active_rows, dot, outer
from jaxrl_tab.weights.stamped import StampedRows
from jaxrl_tab.weights.trace_rules import TraceRule, marked_features
from jaxrl_tab.weights.traced import TracedWeights


class _Rows(NamedTuple):
    """The active rows' `weights` and `traces` when read, and what all are owed `since`."""

    weights: Array
    traces: Array
    since: Any


class LazyTraces(TracedWeights, StampedRows):
    """For large tables and tile coding."""

    @classmethod
    def start(cls, table: Array, shrinks: bool = False) -> LazyTraces:
        rows = _joined(table, jnp.zeros_like(table), 0)
        ledger = Ledger.start(ShrinkingOwed() if shrinks else Owed(), rows.size)
        return cls(rows, ledger).unchecked(entries=0)

    @property
    def table(self) -> Array:
        return self._current(self.rows)[0]

    def read(self, active: Active) -> Reading:
        weights, traces = self._current(active_rows(active, self.rows))
        nothing = jax.tree.map(lambda number: jnp.full((), number, float), self._step(0.0, 1.0))
        return self._reading(active, dot(active, weights), _Rows(weights, traces, nothing))

    def active_weights(self, reading: Reading) -> Array:
        """A row for each active feature, as it stood when this `reading` came from `read`."""
        return reading.rows.rows.weights

    def trace(self, reading: Reading, action: Any) -> Array:
        rows = current(self, reading).rows
        return rows.since.decay * dot(reading.active, rows.traces)[action]

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        active = marked_features(rule, reading.active, self.rows.shape[0], self._actions)
        is_whole = active.indices is None
        weights, traces = self._current(self.rows) if is_whole else self._active(reading)
        x = outer(active, action, self._actions)
        weights = weights if nudge is None else weights + nudge * x
        return self._written(active.indices, weights, rule(traces, size * x))

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        weights, traces = self._active(reading)
        active, visited = reading.active, jnp.broadcast_to(sizes, traces.shape)
        visited = visited if active.vector is None else active.vector[:, None] * visited
        return self._written(active.indices, weights, accumulating_trace(traces, visited))

    def spread(self, reading: Reading, sizes: Array, change: Array, decay: Array) -> Self:
        return self.mark_each(reading, sizes).entered(self._step(change, decay))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        if kept is not None and not self._shrinks:
            weights, traces = self._current(self.rows)
            return self._written(None, kept * weights, traces).follow(change, decay, reading)
        step, cache = self._step(change, decay, kept), current(self, reading)
        rows, active, moved = cache.rows, reading.active, self.entered(step)
        values = dot(active, _paid(*rows)[0]) if cache.values is None else cache.values
        values = step.kept * values + step.change * rows.since.decay * dot(active, rows.traces)
        rows = rows._replace(since=rows.since.then(step))
        return moved, moved._reading(active, values, rows)

    def settled(self, rows: Array, owed: Any, stamp: Any) -> Array:
        weights, traces = _paid(*_parts(rows), owed)
        return _joined(weights, faded(traces), stamp)

    @property
    def _actions(self) -> int:
        return self.rows.shape[1] // 2

    @property
    def _shrinks(self) -> bool:
        return isinstance(self.ledger.by_stamp, ShrinkingOwed)

    def _reading(self, active: Active, values: Array, rows: _Rows) -> Reading:
        return Reading(active, values, Cache(rows, self, values))

    def _active(self, reading: Reading) -> tuple[Array, Array]:
        return _paid(*current(self, reading).rows)

    def _current(self, rows: Array) -> tuple[Array, Array]:
        return _paid(*_parts(rows), self.ledger.owed(rows[:, -1]))

    def _step(self, change: Any, decay: Any, kept: Any = None) -> Any:
        if self._shrinks:
            return ShrinkingOwed(1.0 if kept is None else kept, change, decay)
        return Owed(change, decay)

    def _written(self, indices: Array | None, weights: Array, traces: Array) -> Self:
        """With new rows at these `indices`, or else everywhere."""
        rows = _joined(weights, traces, self.ledger.now)
        return self.unchecked(rows=rows if indices is None else self.rows.at[indices].set(rows))


def _parts(rows: Array) -> tuple[Array, Array]:
    """The weights and the traces of `rows`, as stored."""
    actions = rows.shape[1] // 2
    return rows[:, :actions], rows[:, actions:-1]


def _joined(weights: Array, traces: Array, stamp: Any) -> Array:
    stamps = jnp.full((len(weights), 1), stamp, weights.dtype)
    return jnp.concatenate([weights, traces, stamps], axis=1)


def _paid(weights: Array, traces: Array, owed: Any) -> tuple[Array, Array]:
    """Both brought up to date, given what each row or all of them are `owed`."""
    kept, change, decay = (jnp.reshape(x, (-1, 1)) for x in (owed.kept, owed.change, owed.decay))
    return kept * weights + change * traces, decay * traces
