"""A table whose rows are brought up to date, from an `UpdateLog`, only when they are used."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import when
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.upkeep import UPKEEP_PERIOD, Upkeep
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.plain import Reading
from jaxrl_tab.weights.update_log import UpdateLog, packed


class LazyRows(Component, Upkeep, base=True):
    """Each of the `rows` ends with its timestamp in the `log`.

    The loop's upkeep leaves the log room for one update a step. Code that is not seen, while it is
    traced, to keep to that checks for room as it runs.
    """

    rows: Array
    log: UpdateLog

    logged_in_step: ClassVar[int | None] = None
    """This step's updates so far. It is no field, so it is `None` once JAX rebuilds the pytree."""

    def read(self, active: Active) -> Reading:
        """As `Weights.read`."""
        raise NotImplementedError

    def caught_up(self, rows: Array, pending: Any, timestamp: Any) -> Array:
        """Stored `rows` after their `pending` updates, with a new `timestamp`."""
        raise NotImplementedError

    def written(self, indices: Array | None, parts: Any) -> Self:
        """With up-to-date `parts` in the rows at these `indices`, or else in all."""
        rows = packed(parts, self.log.now)
        return self.unchecked(rows=rows if indices is None else self.rows.at[indices].set(rows))

    def logged(self, update: Any) -> Self:
        """With an `update` pending for every row."""
        roomy = self if self.logged_in_step == 0 else self._with_room()
        count = None if self.logged_in_step is None else self.logged_in_step + 1
        return roomy.unchecked(log=roomy.log.append(update), logged_in_step=count)

    def upkeep(self, step: Array) -> Self:
        log, rows = self.log.upkeep(step, self.rows, self.caught_up)
        return self.unchecked(rows=rows, log=log)

    def at_run_start(self) -> Self:
        return self if self.logged_in_step == 0 else self.upkeep(jnp.int32(0))

    def at_step_start(self) -> Self:
        return self.unchecked(logged_in_step=0)

    def at_step_end(self) -> Self:
        return self if self.logged_in_step in (0, 1) else self._with_room()

    def refreshed(self, memo: Reading) -> Reading:
        return memo._replace(cache=current(self, memo)) if _is_cached(memo) else memo

    def trusted(self, memo: Reading) -> Reading:
        return memo._replace(cache=Cache(memo.cache.rows, self)) if _is_cached(memo) else memo

    def _with_room(self) -> Self:
        def rewritten() -> Any:
            rows = self.caught_up(self.rows, self.log.pending(self.rows), 0)
            return self.unchecked(rows=rows, log=self.log.emptied())

        return when(self.log.elapsed >= UPKEEP_PERIOD, rewritten, self)


def _is_cached(memo: Any) -> bool:
    return isinstance(memo, Reading) and isinstance(memo.cache, Cache)
