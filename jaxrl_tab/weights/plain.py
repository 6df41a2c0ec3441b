"""Weights with no trace."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import add, pin, take
from jaxrl_tab.features import Active


class Reading(NamedTuple):
    """The values of one observation's features. It holds until the weights next change.

    `rows` is private to the weights that were read.
    """

    active: Active
    by_action: Any
    rows: Any = None

    @property
    def values(self) -> Array:
        """Every action's value."""
        return jnp.asarray(self.by_action)

    def value(self, action: Any = 0) -> Array:
        """One action's value, or the state's."""
        return unrolled.pick(self.by_action, action)


class Weights(NamedTuple):
    """A `[feature, action]` table."""

    table: Array

    def read(self, active: Active) -> Reading:
        """wᵀx for every action."""
        values = dot(active, active_rows(active, self.table))
        return Reading(active, unrolled.entries(values if len(self.table) == 1 else pin(values)))

    def value(self, active: Active, action: Any) -> Array:
        """wᵀx for one action."""
        if active.indices is None:
            return self.read(active).value(action)
        entries = active.indices * self.table.shape[1] + action
        return pin(unrolled.total(take(self.table.ravel(), entries)))

    def add(self, active: Active, action: Any, amount: Any) -> "Weights":
        """w ← w + `amount` · x, for one action."""
        amount, actions = pin(jnp.asarray(amount, self.table.dtype)), self.table.shape[1]
        if active.indices is None:
            return Weights(self.table + amount * outer(active, action, actions))
        entries = active.indices * actions + action
        return Weights(add(self.table.ravel(), entries, amount).reshape(self.table.shape))

    def moved(self, change: Array) -> "Weights":
        """w ← w + `change`, a whole table."""
        return Weights(pin(self.table + change))


def active_rows(active: Active, table: Array) -> Array:
    """The rows of `table` for the active features."""
    return table if active.indices is None or len(table) == 1 else take(table, active.indices)


def dot(active: Active, rows: Array) -> Array:
    """xᵀ`rows`, where `rows` has one row for each active feature."""
    return unrolled.total(rows if active.vector is None else active.vector[:, None] * rows)


def outer(active: Active, action: Any, actions: int) -> Array:
    """The active rows of x(s, a): the features in this action's column, and 0 in the others."""
    features = jnp.ones(active.width) if active.vector is None else active.vector
    return jnp.where(jnp.arange(actions, dtype=jnp.int32)[None] == action, features[:, None], 0)
