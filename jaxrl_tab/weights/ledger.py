"""A record of what has happened to every row of a table, so that no step need touch them all.

A row is stored as it stood when it was last written, with a stamp. What it is *owed* since then is
a few numbers, looked up by that stamp. Nothing is divided or dropped, so this is exact.

Keeping what is owed up to date costs one operation for each stamp in use, so stamps come in two
levels. The `recent` ones are updated every step. Upkeep merges them into the `older` ones, and when
those run out it rewrites every row and starts again.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import select, update_if
from jaxrl_tab.core.protocols import UPKEEP_PERIOD

_RECENT = UPKEEP_PERIOD + 1


class Ledger(NamedTuple):
    """Stamps below `first_recent` are owed `older`, and then all that `recent` covers.

    What is owed is a named tuple of numbers, a decay last, with `nothing()` and `then(later)`.
    """

    recent: Any
    older: Any
    first_recent: Array
    elapsed: Array

    @classmethod
    def start(cls, nothing: Any, table_size: int) -> Ledger:
        # Balances the merges against the rewrites. Odd, so that runs use different cache lines.
        periods = round(math.sqrt(table_size / 32)) | 1
        older = _repeated(nothing, periods * _RECENT)
        return cls(_repeated(nothing, _RECENT), older, jnp.int32(0), jnp.int32(0))

    @property
    def now(self) -> Array:
        """The stamp for a row that is written now."""
        return self.first_recent + self.elapsed

    def owed(self, stamps: Array) -> Any:
        stamps = stamps.astype(jnp.int32)
        before = select(stamps < self.first_recent, _at(self.older, stamps), self.older.nothing())
        return before.then(_at(self.recent, jnp.maximum(stamps - self.first_recent, 0)))

    def enter(self, event: Any) -> Ledger:
        """Owe every row `event` as well. At most once a step."""
        in_use = jnp.arange(_RECENT, dtype=jnp.int32) <= self.elapsed
        # Without its upkeep the ledger runs out of stamps. That must not pass for a result.
        event = select(self.elapsed < UPKEEP_PERIOD, event, jax.tree.map(lambda _: jnp.nan, event))
        recent = select(in_use, self.recent.then(event), event.nothing())
        return self._replace(recent=recent, elapsed=self.elapsed + 1)

    def upkeep(
        self, step: Array, rows: Array, pay: Callable[[Array, Any, Any], Array], stamp_column: int
    ) -> tuple[Ledger, Array]:
        """Merge the recent stamps. `pay(rows, owed, stamp)` rewrites rows when none are left."""
        periods = len(self.older[0]) // _RECENT
        period = (step // UPKEEP_PERIOD - 1) % periods
        everything_recent = jax.tree.map(lambda by_stamp: by_stamp[0], self.recent)
        older = jax.tree.map(
            lambda merged, recent: lax.dynamic_update_slice(merged, recent, [period * _RECENT]),
            self.older.then(everything_recent),
            self.recent,
        )
        rows = update_if(
            period == periods - 1,
            lambda rows: pay(rows, _at(older, rows[:, stamp_column].astype(jnp.int32)), 0),
            rows,
        )
        recent = _repeated(older.nothing(), _RECENT)
        return Ledger(recent, older, (period + 1) % periods * _RECENT, jnp.int32(0)), rows


def _repeated(owed: Any, count: int) -> Any:
    return jax.tree.map(lambda number: jnp.full(count, number, float), owed)


def _at(by_stamp: Any, stamps: Array) -> Any:
    return jax.tree.map(lambda numbers: jnp.asarray(numbers)[stamps], by_stamp)
