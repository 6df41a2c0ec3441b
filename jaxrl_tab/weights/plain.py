"""Weights with no trace."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active


class Reading(NamedTuple):
    """The values of one observation's features, as they were when it was made.

    `values` has every action's value. `rows` is private to the weights that were read.
    """

    active: Active
    values: Array
    rows: Any = None

    def value(self, action: Any = 0) -> Array:
        """One action's value, or the state's."""
        return self.values[action]


class Weights(NamedTuple):
    """A `[feature, action]` table."""

    table: Array

    def read(self, active: Active) -> Reading:
        """wᵀx for every action."""
        return Reading(active, dot(active, active_rows(active, self.table)))

    def value(self, active: Active, action: Any) -> Array:
        """wᵀx for one action."""
        if active.indices is None:
            return self.read(active).value(action)
        return jnp.asarray(self.table)[active.indices, action].sum()

    def add(self, active: Active, action: Any, amount: Any) -> Weights:
        """w ← w + `amount` · x, for one action."""
        amount, actions = jnp.asarray(amount, self.table.dtype), self.table.shape[1]
        if active.indices is None:
            return Weights(self.table + amount * outer(active, action, actions))
        return Weights(jnp.asarray(self.table).at[active.indices, action].add(amount))

    def moved(self, change: Array) -> Weights:
        """w ← w + `change`, a whole table."""
        return Weights(self.table + change)

    def scaled(self, factor: Any) -> Weights:
        """w ← `factor` · w."""
        return Weights(factor * self.table)


def active_rows(active: Active, table: Array) -> Array:
    """The rows of `table` for the active features."""
    return table if active.indices is None else jnp.asarray(table)[active.indices]


def dot(active: Active, rows: Array) -> Array:
    """xᵀ`rows`, where `rows` has one row for each active feature."""
    return (rows if active.vector is None else active.vector[:, None] * rows).sum(0)


def outer(active: Active, action: Any, actions: int) -> Array:
    """The active rows of x(s, a): the features in this action's column, and 0 in the others."""
    features = jnp.ones(active.width) if active.vector is None else active.vector
    return jnp.where(jnp.arange(actions, dtype=jnp.int32)[None] == action, features[:, None], 0)
