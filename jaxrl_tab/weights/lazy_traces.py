"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its traces, and its stamp in a `Ledger`.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.protocols import Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.owed import Owed, ShrinkingOwed
from jaxrl_tab.weights.plain import Reading, outer
from jaxrl_tab.weights.traced import TracedWeights, TraceRule


class _Rows(NamedTuple):
    """The active rows' `weights` and `traces` when read, and what all are owed `since`."""

    weights: Array
    traces: Array
    since: Any


class LazyTraces(TracedWeights, Upkeep):
    """For large tables and tile coding."""

    rows: Array
    ledger: Ledger

    @classmethod
    def start(cls, table: Array, shrinks: bool = False) -> LazyTraces:
        rows = _joined(table, jnp.zeros_like(table), 0)
        return cls(rows, Ledger.start(ShrinkingOwed() if shrinks else Owed(), rows.size))

    @property
    def table(self) -> Array:
        return self._current(self.rows)[0]

    def read(self, active: Active) -> Reading:
        weights, traces = self._current(jnp.asarray(self.rows)[active.indices])
        nothing = jax.tree.map(lambda number: jnp.full((), number, float), self._step(0.0, 1.0))
        return Reading(active, weights.sum(0), _Rows(weights, traces, nothing))

    def active_weights(self, reading: Reading) -> Array:
        """A row for each active feature, as it stood when read."""
        return reading.rows.weights

    def trace(self, reading: Reading, action: Any) -> Array:
        return reading.rows.since.decay * reading.rows.traces.sum(0)[action]

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        weights, traces = _paid(*reading.rows)
        x = outer(reading.active, action, weights.shape[1])
        weights = weights if nudge is None else weights + nudge * x
        return self._written(reading.active, weights, rule(traces, size * x))

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        weights, traces = _paid(*reading.rows)
        visited = jnp.broadcast_to(sizes, traces.shape)
        return self._written(reading.active, weights, accumulating_trace(traces, visited))

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        since = reading.rows.since.then(self._step(0.0, 0.0))
        return self, reading._replace(rows=reading.rows._replace(since=since))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        step, rows = self._step(change, decay, kept), reading.rows
        values = step.kept * reading.values + step.change * rows.since.decay * rows.traces.sum(0)
        moved = self.unchecked(ledger=self.ledger.enter(step))
        return moved, Reading(reading.active, values, rows._replace(since=rows.since.then(step)))

    def upkeep(self, step: Array) -> Self:
        def pay(rows: Array, owed: Any, stamp: Any) -> Array:
            weights, traces = _paid(*_parts(rows), owed)
            return _joined(weights, faded(traces), stamp)

        ledger, rows = self.ledger.upkeep(step, self.rows, pay, stamp_column=-1)
        return self.unchecked(rows=rows, ledger=ledger)

    def _current(self, rows: Array) -> tuple[Array, Array]:
        return _paid(*_parts(rows), self.ledger.owed(rows[:, -1]))

    def _step(self, change: Any, decay: Any, kept: Any = None) -> Any:
        if isinstance(self.ledger.by_stamp, ShrinkingOwed):
            return ShrinkingOwed(1.0 if kept is None else kept, change, decay)
        assert kept is None, "these weights were not made to shrink"
        return Owed(change, decay)

    def _written(self, active: Active, weights: Array, traces: Array) -> Self:
        rows = _joined(weights, traces, self.ledger.now)
        return self.unchecked(rows=self.rows.at[active.indices].set(rows))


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
