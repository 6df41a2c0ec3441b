"""Exact traces over sparse features, with no pass over all weights in a step.

A feature's row holds its weights, a stamp, and its traces, as they stood when it was last written.
What has happened to every row since then is `Owed`: two numbers, looked up by the stamp. Nothing is
divided or dropped, so this is exact for any λ and at any episode's end.

Keeping what is owed up to date costs one operation for each stamp in use, so stamps come in two
levels. The `recent` ones are updated every step. Upkeep merges them into the `older` ones, and when
those run out it rewrites every row and starts again.
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import pin, put, select, take, update_if
from jaxrl_tab.core.protocols import UPKEEP_PERIOD, Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Reading, outer
from jaxrl_tab.weights.traced import TracedWeights, TraceRule

_RECENT = UPKEEP_PERIOD + 1


class Owed(NamedTuple):
    """The map (w, z) → (w + `change` · z, `decay` · z)."""

    change: Array
    decay: Array

    @classmethod
    def nothing(cls, *shape: int) -> "Owed":
        return cls(jnp.zeros(shape), jnp.ones(shape))

    def then(self, later: "Owed") -> "Owed":
        return Owed(self.change + later.change * self.decay, self.decay * later.decay)

    def at(self, stamps: Array) -> "Owed":
        return pin(Owed(take(self.change, stamps), take(self.decay, stamps)))


class _Rows(NamedTuple):
    """Rows as stored, what each is owed, and the sum of their traces with that paid."""

    stored: Array
    owed: Owed
    traces: Array


class LazyTraces(TracedWeights, Upkeep):
    """Stamps below `first_recent` are owed `older`, and then all that `recent` covers."""

    rows: Array
    recent: Owed
    older: Owed
    first_recent: Array
    elapsed: Array

    @classmethod
    def start(cls, table: Array) -> "LazyTraces":
        rows = jnp.pad(table, ((0, 0), (0, table.shape[1] + 2)))
        # Balances the merges against the rewrites. Odd, so that runs use different cache lines.
        periods = round(math.sqrt(rows.size / 32)) | 1
        older = Owed.nothing(periods * _RECENT)
        return cls(rows, Owed.nothing(_RECENT), older, jnp.int32(0), jnp.int32(0))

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
        rows = _paid(stored, owed, self.first_recent + self.elapsed)
        rows = rule(rows, size * outer(active, width // 2 + action, width))
        if nudge is not None:
            rows += nudge * outer(active, action, width)
        return self.unchecked(rows=put(self.rows, active.indices, rows))

    def follow(self, change: Array, decay: Array, reading: Reading) -> tuple[Self, Reading]:
        step, (stored, owed, traces) = pin(Owed(change, decay)), reading.rows
        values = unrolled.each(lambda w, z: w + step.change * z, reading.by_action, traces[:-1])
        rows = _Rows(stored, owed.then(step), step.decay * traces)
        in_use = jnp.arange(_RECENT, dtype=jnp.int32) <= self.elapsed
        recent = select(in_use, self.recent.then(step), Owed.nothing())
        moved = self.unchecked(recent=recent, elapsed=self.elapsed + 1)
        return moved, Reading(reading.active, unrolled.entries(values), rows)

    def upkeep(self, step: Array) -> Self:
        periods = len(self.older.change) // _RECENT
        period = (step // UPKEEP_PERIOD - 1) % periods
        everything_recent = pin(Owed(self.recent.change[0], self.recent.decay[0]))
        older = jax.tree.map(
            lambda merged, recent: lax.dynamic_update_slice(merged, recent, [period * _RECENT]),
            pin(self.older.then(everything_recent)),
            self.recent,
        )
        rows = update_if(
            period == periods - 1, lambda rows: _paid(rows, older.at(_stamps(rows)), 0), self.rows
        )
        return self.unchecked(
            rows=rows,
            recent=Owed.nothing(_RECENT),
            older=older,
            first_recent=(period + 1) % periods * _RECENT,
            elapsed=jnp.int32(0),
        )

    def _owed(self, rows: Array) -> Owed:
        stamps = _stamps(rows)
        before = select(stamps < self.first_recent, self.older.at(stamps), Owed.nothing())
        return pin(before.then(self.recent.at(jnp.maximum(stamps - self.first_recent, 0))))


def _halves(rows: Array) -> tuple[Array, Array]:
    half = rows.shape[1] // 2
    return rows[:, :half], rows[:, half:]


def _stamps(rows: Array) -> Array:
    return pin(_halves(rows)[0][:, -1].astype(jnp.int32))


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
