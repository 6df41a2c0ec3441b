"""A record of what has happened to every row of a table, so that no step need touch them all.

A row is stored as it stood when it was last written, with a stamp. What it is *owed* since then is
a few numbers, looked up by that stamp. Nothing is divided or dropped, so this is exact.

Keeping what is owed up to date costs one operation for each stamp in use. So a step updates only
the recent stamps, those of this period, and upkeep passes the whole period on to the older ones.
When the stamps run out, it rewrites every row and starts again.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import select, update_if
from jaxrl_tab.core.protocols import UPKEEP_PERIOD
from jaxrl_tab.weights.fading import faded

_RECENT = UPKEEP_PERIOD + 1


class Ledger(NamedTuple):
    """A stamp below `first_recent` is owed its own entry, and then that of `first_recent`.

    What is owed is a named tuple of numbers, a decay last, with `nothing()` and `then(later)`.
    """

    by_stamp: Any
    first_recent: Array
    elapsed: Array

    @classmethod
    def start(cls, nothing: Any, table_size: int) -> Ledger:
        periods = max(round(math.sqrt(table_size / 12)), 1)  # balances upkeep against the rewrites
        entries = jax.tree.map(lambda number: jnp.full(periods * _RECENT, number, float), nothing)
        return cls(entries, jnp.int32(0), jnp.int32(0))

    @property
    def now(self) -> Array:
        """The stamp for a row that is written now."""
        return self.first_recent + self.elapsed

    def owed(self, stamps: Array) -> Any:
        stamps = stamps.astype(jnp.int32)
        own = self._at(stamps)
        return select(stamps < self.first_recent, own.then(self._at(self.first_recent)), own)

    def enter(self, event: Any) -> Ledger:
        """Owe every row `event` as well. There is room for `UPKEEP_PERIOD` between upkeeps."""
        entered = self._with_recent(_then(self._recent, event))
        return entered._replace(elapsed=self.elapsed + 1)._with_new_stamp()

    def emptied(self) -> Ledger:
        """For rows that have all been brought up to date, and stamped 0."""
        return Ledger(self.by_stamp, jnp.int32(0), jnp.int32(0))._with_new_stamp()

    def upkeep(
        self, step: Array, rows: Array, pay: Callable[[Array, Any, Any], Array]
    ) -> tuple[Ledger, Array]:
        """Begin the next period. `pay(rows, owed, stamp)` rewrites rows when none is left."""
        older = _then(self.by_stamp, self._at(self.first_recent))
        merged = self._replace(by_stamp=older)._with_recent(self._recent)
        # From the step, which is the same for a whole batch, so that the branch stays one.
        first_recent = step // UPKEEP_PERIOD % (len(older[0]) // _RECENT) * _RECENT
        rows = update_if(
            first_recent == 0,
            lambda rows: pay(rows, merged._at(rows[:, -1].astype(jnp.int32)), 0),
            rows,
        )
        return Ledger(merged.by_stamp, first_recent, jnp.int32(0))._with_new_stamp(), rows

    @property
    def _recent(self) -> Any:
        return jax.tree.map(
            lambda numbers: lax.dynamic_slice(numbers, [self.first_recent], [_RECENT]),
            self.by_stamp,
        )

    def _with_recent(self, recent: Any) -> Ledger:
        def written(numbers: Array, new: Array) -> Array:
            return lax.dynamic_update_slice(numbers, new, [self.first_recent])

        return self._replace(by_stamp=jax.tree.map(written, self.by_stamp, recent))

    def _with_new_stamp(self) -> Ledger:
        """The stamp `now` is owed nothing, whatever its entry gathered while it was unused."""
        nothing = self.by_stamp.nothing()
        entries = jax.tree.map(lambda old, new: old.at[self.now].set(new), self.by_stamp, nothing)
        return self._replace(by_stamp=entries)

    def _at(self, stamps: Array) -> Any:
        return jax.tree.map(
            lambda numbers: jnp.asarray(numbers).at[stamps].get(wrap_negative_indices=False),
            self.by_stamp,
        )


def _then(owed: Any, later: Any) -> Any:
    *others, decay = owed.then(later)
    return type(owed)(*others, faded(decay))
