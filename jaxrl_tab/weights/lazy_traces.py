"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, its stamp in a `Ledger`, any padding, and its traces in reverse
order. So the row's mirror image has each trace in the place of its weight, and whole rows are
brought up to date at once.
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.owed import Owed, ShrinkingOwed
from jaxrl_tab.weights.plain import Reading
from jaxrl_tab.weights.traced import TracedWeights, TraceRule


class _Rows(NamedTuple):
    """The active rows as stored, and what each was `due` when read.

    Also their summed `traces` at that time, and what all are owed `since`.
    """

    stored: Array
    due: Any
    traces: Any
    since: Any


class LazyTraces(TracedWeights, Upkeep):
    """For large tables and tile coding."""

    rows: Array
    ledger: Ledger
    actions: int = fields.static()

    @classmethod
    def start(cls, table: Array, shrinks: bool = False) -> LazyTraces:
        actions = table.shape[1]
        width = 4 if actions == 1 else math.ceil((2 * actions + 1) / 8) * 8  # whole vectors
        rows = jnp.pad(table, ((0, 0), (0, width - actions)))
        return cls(rows, Ledger.start(ShrinkingOwed() if shrinks else Owed(), rows.size), actions)

    @property
    def table(self) -> Array:
        owed = self.ledger.owed(self.rows[:, self.actions])
        return self._paid(self.rows, owed)[:, : self.actions]

    def read(self, active: Active) -> Reading:
        assert active.indices is not None
        stored = jnp.asarray(self.rows)[active.indices]
        due = self.ledger.owed(stored[:, self.actions])
        total = self._paid(stored, due).sum(0)
        nothing = jax.tree.map(lambda number: jnp.full((), number, float), self._step(0.0, 1.0))
        values, traces = total[: self.actions], total[::-1][: self.actions]
        return Reading(active, values, _Rows(stored, due, traces, nothing))

    def active_weights(self, reading: Reading) -> Array:
        """A row for each active feature, as it stood when read."""
        return self._paid(reading.rows.stored, reading.rows.due)[:, : self.actions]

    def trace(self, reading: Reading, action: Any) -> Array:
        return reading.rows.since.decay * reading.rows.traces[action]

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        column = self._columns
        visited = jnp.where(column[::-1] == action, jnp.asarray(size, float), 0)
        nudges = None if nudge is None else jnp.where(column == action, nudge, 0)
        return self._written(reading, rule, visited, nudges)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        visited = jnp.pad(sizes, (0, self.rows.shape[1] - self.actions))[::-1]
        return self._written(reading, accumulating_trace, visited, None)

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        since = reading.rows.since.then(self._step(0.0, 0.0))
        return self, reading._replace(rows=reading.rows._replace(since=since))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        step, rows = self._step(change, decay, kept), reading.rows
        values = step.kept * reading.values + step.change * rows.since.decay * rows.traces
        moved = self.unchecked(ledger=self.ledger.enter(step))
        rows = rows._replace(since=rows.since.then(step))
        return moved, Reading(reading.active, values, rows)

    def upkeep(self, step: Array) -> Self:
        def pay(rows: Array, owed: Any, stamp: Any) -> Array:
            return self._stamped(self._paid(rows, owed), stamp)

        ledger, rows = self.ledger.upkeep(step, self.rows, pay, stamp_column=self.actions)
        return self.unchecked(rows=rows, ledger=ledger)

    @property
    def _columns(self) -> np.ndarray:
        return np.arange(self.rows.shape[1], dtype=np.int32)

    def _step(self, change: Any, decay: Any, kept: Any = None) -> Any:
        if isinstance(self.ledger.recent, ShrinkingOwed):
            return ShrinkingOwed(1.0 if kept is None else kept, change, decay)
        assert kept is None, "these weights were not made to shrink"
        return Owed(change, decay)

    def _written(self, reading: Reading, rule: TraceRule, visited: Array, nudges: Any) -> Self:
        stored, due, _, since = reading.rows
        rows = self._paid(stored, due.then(since))
        rows = rule(rows, jnp.broadcast_to(visited, rows.shape))
        rows = self._stamped(rows if nudges is None else rows + nudges, self.ledger.now)
        assert reading.active.indices is not None
        return self.unchecked(rows=self.rows.at[reading.active.indices].set(rows))

    def _paid(self, rows: Array, owed: Any) -> Array:
        """`rows` brought up to date, but for their stamps."""
        kept, change, decay = (
            jnp.reshape(x, (-1, 1)) for x in (owed.kept, owed.change, owed.decay)
        )
        weights = kept * rows + change * rows[:, ::-1]
        return jnp.where(self._columns < self.actions, weights, decay * rows)

    def _stamped(self, rows: Array, stamp: Any) -> Array:
        return jnp.where(self._columns == self.actions, jnp.asarray(stamp, rows.dtype), rows)
