"""A log of the updates that apply to every row of a table, so that no step need touch them all.

A row is stored as it stood when it was last written, with a timestamp. All the updates since then
compose into one *pending* update of a few numbers, which is looked up by that timestamp. Nothing is
divided, and only traces that have faded to almost nothing are dropped.

Logging an update costs one operation for each timestamp in use. So a step reaches only the recent
timestamps, those of this period, and upkeep passes the whole period on to the older ones. When the
timestamps run out, it rewrites every row and starts again.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import select, update_if
from jaxrl_tab.core.upkeep import UPKEEP_PERIOD
from jaxrl_tab.weights.fading import faded

_RECENT = UPKEEP_PERIOD + 1


class UpdateLog(NamedTuple):
    """The pending update for each timestamp.

    An update is a named tuple of numbers, a decay last, with `identity()` and `then(later)`.

    Attributes:
        by_timestamp: An update whose numbers are `[timestamp]`. One before `first_recent` reaches
            only to the start of this period, and is followed by that of `first_recent`.
        first_recent: The timestamp at which this period began.
        elapsed: How many updates this period has had.
    """

    by_timestamp: Any
    first_recent: Array
    elapsed: Array

    @classmethod
    def start(cls, identity: Any, table_size: int) -> UpdateLog:
        periods = max(round(math.sqrt(table_size / 12)), 1)  # balances upkeep against the rewrites
        updates = jax.tree.map(lambda number: jnp.full(periods * _RECENT, number, float), identity)
        return cls(updates, jnp.int32(0), jnp.int32(0))

    @property
    def now(self) -> Array:
        """The timestamp for a row that is written now."""
        return self.first_recent + self.elapsed

    def pending(self, rows: Array) -> Any:
        """The update that each of these stored `rows` has missed."""
        timestamps = _timestamps(rows)
        own = self._at(timestamps)
        return select(timestamps < self.first_recent, own.then(self._at(self.first_recent)), own)

    def append(self, update: Any) -> UpdateLog:
        """Log an `update` of every row. There is room for `UPKEEP_PERIOD` between upkeeps."""
        longer = self._with_recent(_then(self._recent, update))
        return longer._replace(elapsed=self.elapsed + 1)._with_nothing_pending_now()

    def emptied(self) -> UpdateLog:
        """For rows that have all been brought up to date, with the timestamp 0."""
        return UpdateLog(self.by_timestamp, jnp.int32(0), jnp.int32(0))._with_nothing_pending_now()

    def upkeep(
        self, step: Array, rows: Array, caught_up: Callable[[Array, Any, Any], Array]
    ) -> tuple[UpdateLog, Array]:
        """Begin the next period. If none is left, rewrite `rows` by `LazyRows.caught_up`."""
        older = _then(self.by_timestamp, self._at(self.first_recent))
        merged = self._replace(by_timestamp=older)._with_recent(self._recent)
        # From the step, which is the same for a whole batch, so that the branch stays one.
        first_recent = step // UPKEEP_PERIOD % (len(older[0]) // _RECENT) * _RECENT
        rows = update_if(
            first_recent == 0, lambda rows: caught_up(rows, merged._at(_timestamps(rows)), 0), rows
        )
        log = UpdateLog(merged.by_timestamp, first_recent, jnp.int32(0))
        return log._with_nothing_pending_now(), rows

    @property
    def _recent(self) -> Any:
        return jax.tree.map(
            lambda numbers: lax.dynamic_slice(numbers, [self.first_recent], [_RECENT]),
            self.by_timestamp,
        )

    def _with_recent(self, recent: Any) -> UpdateLog:
        def written(numbers: Array, new: Array) -> Array:
            return lax.dynamic_update_slice(numbers, new, [self.first_recent])

        return self._replace(by_timestamp=jax.tree.map(written, self.by_timestamp, recent))

    def _with_nothing_pending_now(self) -> UpdateLog:
        """A timestamp gathers updates even while it is unused."""
        updates = jax.tree.map(
            lambda old, new: old.at[self.now].set(new),
            self.by_timestamp,
            self.by_timestamp.identity(),
        )
        return self._replace(by_timestamp=updates)

    def _at(self, timestamps: Array) -> Any:
        return jax.tree.map(
            lambda numbers: jnp.asarray(numbers).at[timestamps].get(wrap_negative_indices=False),
            self.by_timestamp,
        )


def packed(parts: Any, timestamp: Any) -> Array:
    """Rows to store: some `[row, action]` arrays side by side, and then their `timestamp`."""
    timestamps = jnp.full((len(parts[0]), 1), timestamp, parts[0].dtype)
    return jnp.concatenate([*parts, timestamps], axis=1)


def unpacked(rows: Array, count: int) -> list[Array]:
    """The `count` arrays that were `packed` into `rows`."""
    width = (rows.shape[1] - 1) // count
    return [rows[:, part * width : (part + 1) * width] for part in range(count)]


def _timestamps(rows: Array) -> Array:
    return rows[:, -1].astype(jnp.int32)


def _then(update: Any, later: Any) -> Any:
    *others, decay = update.then(later)
    return type(update)(*others, faded(decay))
