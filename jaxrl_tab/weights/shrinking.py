"""Weights that are all drawn towards 0 in each step, as regularization does."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.lazy_rows import LazyRows
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights, active_rows, dot, outer
from jaxrl_tab.weights.update_log import UpdateLog, packed, unpacked

_SMALL_TABLE = 64


def shrinking(
    weights: Weights | OptimizedWeights, example: Active
) -> DenseShrinking | LazyShrinking:
    """`weights` with `shrink_and_add`, in the faster form for features like `example`."""
    is_small = example.indices is None or weights.table.size <= _SMALL_TABLE
    if is_small or isinstance(weights, OptimizedWeights):
        return DenseShrinking(weights)
    rows = packed((weights.table,), 0)
    return LazyShrinking(rows, UpdateLog.start(_Scaling(), rows.size)).unchecked(logged_in_step=0)


class DenseShrinking(NamedTuple):
    """`Weights` or `OptimizedWeights`, with a pass over all of them in each step."""

    weights: Any

    @property
    def table(self) -> Array:
        return self.weights.table

    def at_rate(self, rate: Any) -> DenseShrinking:
        return DenseShrinking(self.weights.at_rate(rate))

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def shrink_and_add(self, pull: Any, active: Active, action: Any, amount: Any) -> DenseShrinking:
        """w ← w − `pull` · w + `amount` · x. An optimizer takes one step along the whole change."""
        if isinstance(self.weights, OptimizedWeights):
            change = Weights(-pull * self.table).add(active, action, amount)
            return DenseShrinking(self.weights.moved(change.table))
        return DenseShrinking(Weights(faded((1 - pull) * self.table)).add(active, action, amount))


class _Scaling(NamedTuple):
    """The map w → `decay` · w, for an `UpdateLog`."""

    decay: Any = 1.0

    def identity(self) -> _Scaling:
        return _Scaling()

    def then(self, later: _Scaling) -> _Scaling:
        return _Scaling(self.decay * later.decay)


class LazyShrinking(LazyRows):
    """Like `DenseShrinking`, but a row shrinks only when it is next used."""

    @property
    def table(self) -> Array:
        return self._current(self.rows)

    def read(self, active: Active) -> Reading:
        return Reading(active, dot(active, self._current(active_rows(active, self.rows))))

    def shrink_and_add(self, pull: Any, active: Active, action: Any, amount: Any) -> Self:
        """As `DenseShrinking.shrink_and_add`."""
        rows = (1 - pull) * self._current(active_rows(active, self.rows))
        rows += amount * outer(active, action, rows.shape[1])
        return self.logged(_Scaling(1 - pull)).written(active.indices, (rows,))

    def caught_up(self, rows: Array, pending: Any, timestamp: Any) -> Array:
        return packed((_scaled(rows, pending),), timestamp)

    def _current(self, rows: Array) -> Array:
        return _scaled(rows, self.log.pending(rows))


def _scaled(rows: Array, pending: _Scaling) -> Array:
    (weights,) = unpacked(rows, 1)
    return faded(jnp.reshape(pending.decay, (-1, 1)) * weights)
