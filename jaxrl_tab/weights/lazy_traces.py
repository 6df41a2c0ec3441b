"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its stamp in a `Ledger`, its traces, and one unused entry.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import pin, put, take
from jaxrl_tab.core.protocols import Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.owed import Owed, ShrinkingOwed
from jaxrl_tab.weights.plain import Reading
from jaxrl_tab.weights.traced import TracedWeights, TraceRule


class _Rows(NamedTuple):
    """The active rows as they stood when read, their sum, and what they are owed since."""

    read: Array
    total: Array
    owed: Any


class LazyTraces(TracedWeights, Upkeep):
    """For large tables and tile coding."""

    rows: Array
    ledger: Ledger

    @classmethod
    def start(cls, table: Array, shrinks: bool = False) -> "LazyTraces":
        rows = jnp.pad(table, ((0, 0), (0, table.shape[1] + 2)))
        return cls(rows, Ledger.start(ShrinkingOwed() if shrinks else Owed(), rows.size))

    @property
    def table(self) -> Array:
        return self._up_to_date(self.rows)[:, : self._actions]

    def read(self, active: Active) -> Reading:
        assert active.indices is not None
        rows = pin(self._up_to_date(pin(take(self.rows, active.indices))))
        total = pin(rows.sum(0))
        nothing = jax.tree.map(lambda number: jnp.full((), number, float), self._step(0.0, 1.0))
        values = unrolled.entries(total[: self._actions])
        return Reading(active, values, _Rows(rows, total, nothing))

    def trace(self, reading: Reading, action: Any) -> Array:
        _, total, owed = reading.rows
        return owed.decay * unrolled.pick(total[self._actions + 1 : -1], action)

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        column, dtype = self._columns(reading), self.rows.dtype
        visited = jnp.where(column == self._actions + 1 + action, jnp.asarray(size, dtype), 0)
        nudges = None if nudge is None else jnp.where(column == action, nudge, 0)
        return self._written(reading, rule, visited, nudges)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        visited = jnp.tile(jnp.pad(sizes, (self._actions + 1, 1)), (reading.active.width, 1))
        return self._written(reading, accumulating_trace, visited.ravel(), None)

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        rows = reading.rows
        return self, reading._replace(rows=rows._replace(owed=rows.owed.then(self._step(0.0, 0.0))))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        step, (read, total, owed) = pin(self._step(change, decay, kept)), reading.rows
        rows, actions = _Rows(read, total, owed.then(step)), self._actions
        values = unrolled.each(
            lambda w, z: step.kept * w + step.change * owed.decay * z,
            reading.by_action,
            total[actions + 1 : -1],
        )
        moved = self.unchecked(ledger=self.ledger.enter(step))
        return moved, Reading(reading.active, unrolled.entries(values), rows)

    def upkeep(self, step: Array) -> Self:
        ledger, rows = self.ledger.upkeep(step, self.rows, _paid, stamp_column=self._actions)
        return self.unchecked(rows=rows, ledger=ledger)

    @property
    def _actions(self) -> int:
        return self.rows.shape[1] // 2 - 1

    def _step(self, change: Any, decay: Any, kept: Any = None) -> Any:
        if isinstance(self.ledger.recent, ShrinkingOwed):
            return ShrinkingOwed(1.0 if kept is None else kept, change, decay)
        assert kept is None, "these weights were not made to shrink"
        return Owed(change, decay)

    def _columns(self, reading: Reading) -> np.ndarray:
        return np.tile(np.arange(self.rows.shape[1], dtype=np.int32), reading.active.width)

    def _written(self, reading: Reading, rule: TraceRule, visited: Array, nudges: Any) -> Self:
        """Lays the rows end to end, as one long loop vectorizes and several short ones do not."""
        (rows, _, owed), column, half = reading.rows, self._columns(reading), self._actions + 1
        entries = rows.ravel()
        weights = owed.kept * entries + owed.change * jnp.pad(entries[half:], (0, half))
        weights = weights if nudges is None else weights + nudges
        entries = jnp.where(column < half, weights, rule(owed.decay * entries, visited))
        entries = pin(jnp.where(column == half - 1, self.ledger.now.astype(rows.dtype), entries))
        assert reading.active.indices is not None
        return self.unchecked(
            rows=put(self.rows, reading.active.indices, entries.reshape(rows.shape))
        )

    def _up_to_date(self, rows: Array) -> Array:
        return _paid(rows, self.ledger.owed(rows[:, self._actions]), 0)


def _paid(rows: Array, owed: Any, stamp: Any) -> Array:
    """`rows` brought up to date. Whole rows are computed at once, as joining halves is slow."""
    count, half = len(rows), rows.shape[1] // 2
    column = jnp.arange(2 * half)[None]
    traces = jnp.broadcast_to(rows[:, None, half:], (count, 2, half)).reshape(rows.shape)
    kept, change, decay = (jnp.reshape(x, (-1, 1)) for x in (owed.kept, owed.change, owed.decay))
    paid = jnp.where(column < half, kept * rows + change * traces, decay * rows)
    return jnp.where(column == half - 1, jnp.asarray(stamp, rows.dtype), paid)
