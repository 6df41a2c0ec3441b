"""A table whose rows are brought up to date, from a `Ledger`, only when they are used."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import when
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.protocols import UPKEEP_PERIOD, Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.plain import Reading


class StampedRows(Component, Upkeep, base=True):
    """Each of the `rows` ends with its stamp.

    The loop's upkeep leaves the ledger room for one entry a step. Code that is not seen, while it
    is traced, to keep to that checks for room as it runs.
    """

    rows: Array
    ledger: Ledger

    entries: ClassVar[int | None] = None
    """How many this step has made. It is no field, so it is `None` once JAX rebuilds the pytree."""

    def read(self, active: Active) -> Reading:
        """wᵀx for every action."""
        raise NotImplementedError

    def settled(self, rows: Array, owed: Any, stamp: Any) -> Array:
        """Stored `rows` after what they are `owed`, under a new `stamp`."""
        raise NotImplementedError

    def entered(self, event: Any) -> Self:
        """With `event` owed to every row."""
        roomy = self if self.entries == 0 else self._with_room()
        entries = None if self.entries is None else self.entries + 1
        return roomy.unchecked(ledger=roomy.ledger.enter(event), entries=entries)

    def upkeep(self, step: Array) -> Self:
        ledger, rows = self.ledger.upkeep(step, self.rows, self.settled)
        return self.unchecked(rows=rows, ledger=ledger)

    def at_run_start(self) -> Self:
        return self if self.entries == 0 else self.upkeep(jnp.int32(0))

    def at_step_start(self) -> Self:
        return self.unchecked(entries=0)

    def at_step_end(self) -> Self:
        return self if self.entries in (0, 1) else self._with_room()

    def refreshed(self, memo: Reading) -> Reading:
        return memo._replace(rows=current(self, memo)) if _is_cached(memo) else memo

    def trusted(self, memo: Reading) -> Reading:
        return memo._replace(rows=Cache(memo.rows.rows, self)) if _is_cached(memo) else memo

    def _with_room(self) -> Self:
        def rewritten() -> Any:
            rows = self.settled(self.rows, self.ledger.owed(self.rows[:, -1]), 0)
            return self.unchecked(rows=rows, ledger=self.ledger.emptied())

        return when(self.ledger.elapsed >= UPKEEP_PERIOD, rewritten, self)


def _is_cached(memo: Any) -> bool:
    return isinstance(memo, Reading) and isinstance(memo.rows, Cache)
