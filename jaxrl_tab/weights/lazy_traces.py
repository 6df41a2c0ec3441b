"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its stamp in a `Ledger`, its traces, and one unused entry.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import pin, put, take
from jaxrl_tab.core.protocols import Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.plain import Reading, outer
from jaxrl_tab.weights.traced import TracedWeights, TraceRule


class Owed(NamedTuple):
    """The map (w, z) → (w + `change` · z, `decay` · z)."""

    change: Any = 0.0
    decay: Any = 1.0

    def nothing(self) -> "Owed":
        return Owed()

    def then(self, later: "Owed") -> "Owed":
        return Owed(self.change + later.change * self.decay, self.decay * later.decay)


class _Rows(NamedTuple):
    """Rows as stored, what each is owed, and the sum of their traces with that paid."""

    stored: Array
    owed: Owed
    traces: Array


class LazyTraces(TracedWeights, Upkeep):
    """For large tables and tile coding."""

    rows: Array
    ledger: Ledger

    @classmethod
    def start(cls, table: Array) -> "LazyTraces":
        rows = jnp.pad(table, ((0, 0), (0, table.shape[1] + 2)))
        return cls(rows, Ledger.start(Owed(), rows.size))

    @property
    def table(self) -> Array:
        return _weights(self.rows, self._owed(self.rows))[:, :-1]

    def read(self, active: Active) -> Reading:
        assert active.indices is not None
        stored = pin(take(self.rows, active.indices))
        owed = self._owed(stored)
        values = pin(unrolled.total(_weights(stored, owed)))
        traces = pin(unrolled.total(owed.decay[:, None] * _halves(stored)[1]))
        return Reading(active, unrolled.entries(values[:-1]), _Rows(stored, owed, traces))

    def trace(self, reading: Reading, action: Any) -> Array:
        return unrolled.pick(reading.rows.traces[:-1], action)

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        active, (stored, owed, _), width = reading.active, reading.rows, self.rows.shape[1]
        assert active.indices is not None
        rows = _paid(stored, owed, self.ledger.now)
        marked = rule(rows, size * outer(active, width // 2 + action, width))
        rows = jnp.where(jnp.arange(width)[None] < width // 2, rows, marked)
        if nudge is not None:
            rows += nudge * outer(active, action, width)
        return self.unchecked(rows=put(self.rows, active.indices, rows))

    def follow(self, change: Array, decay: Array, reading: Reading) -> tuple[Self, Reading]:
        step, (stored, owed, traces) = pin(Owed(change, decay)), reading.rows
        values = unrolled.each(lambda w, z: w + step.change * z, reading.by_action, traces[:-1])
        rows = _Rows(stored, owed.then(step), step.decay * traces)
        moved = self.unchecked(ledger=self.ledger.enter(step))
        return moved, Reading(reading.active, unrolled.entries(values), rows)

    def upkeep(self, step: Array) -> Self:
        ledger, rows = self.ledger.upkeep(step, self.rows, _paid, self._stamp_column)
        return self.unchecked(rows=rows, ledger=ledger)

    @property
    def _stamp_column(self) -> int:
        return self.rows.shape[1] // 2 - 1

    def _owed(self, rows: Array) -> Owed:
        return self.ledger.owed(rows[:, self._stamp_column])


def _halves(rows: Array) -> tuple[Array, Array]:
    half = rows.shape[1] // 2
    return rows[:, :half], rows[:, half:]


def _weights(rows: Array, owed: Owed) -> Array:
    weights, traces = _halves(rows)
    return weights + owed.change[:, None] * traces


def _paid(rows: Array, owed: Owed, stamp: Any) -> Array:
    """`rows` brought up to date. Whole rows are computed at once, as joining halves is slow."""
    count, half = len(rows), rows.shape[1] // 2
    column = jnp.arange(2 * half)[None]
    traces = jnp.broadcast_to(_halves(rows)[1][:, None], (count, 2, half)).reshape(rows.shape)
    paid = jnp.where(
        column < half, rows + owed.change[:, None] * traces, owed.decay[:, None] * rows
    )
    return jnp.where(column == half - 1, jnp.asarray(stamp, rows.dtype), paid)
