"""Weights with no trace."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.features import Active


class Reading(NamedTuple):
    """An observation's features, and the values that some weights gave them.

    `read` makes one, and a linear agent's decision carries one as its `memo`. The values stay as
    they were, however the weights change afterwards.

    Attributes:
        active: The features, x.
        values: wᵀx for every action, `[action]`. State values have one entry.
        cache: What the weights that were read keep here to save work. Pass it on untouched.
    """

    active: Active
    values: Array
    cache: Any = None

    def value(self, action: Any = None) -> Array:
        """One entry of `values`.

        Args:
            action: The action. Leave it out for a state value.

        Returns:
            A scalar.
        """
        if action is None and len(self.values) > 1:
            raise ConfigError(
                f"value: needs an action, as this reading has {len(self.values)} values"
            )
        return self.values[0 if action is None else action]


class Weights(NamedTuple):
    """A table of linear weights. On sparse features, a step touches only the active rows.

    It also suits any other number that a method keeps for each feature, such as a count or a step
    size. Below, `[active]` is the shape `[active.width]`: an entry for each index of sparse
    features, or for every one of dense features.

    Attributes:
        table: The weights, `[feature, action]`.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax.numpy as jnp
        >>> x = rl.features.Active(indices=jnp.array([0, 2]))
        >>> weights = rl.weights.Weights(jnp.zeros((3, 1))).add(x, 0, jnp.array([0.5, 0.25]))
        >>> weights.table[:, 0].tolist(), weights.read(x).value().item()
        ([0.5, 0.0, 0.25], 0.75)
    """

    table: Array

    def read(self, active: Active) -> Reading:
        """wᵀx for every action.

        Args:
            active: The features, x.

        Returns:
            The features with their values.
        """
        return Reading(active, dot(active, active_rows(active, self.table)))

    def value(self, active: Active, action: Any) -> Array:
        """wᵀx for one action, which on sparse features fetches no other action's weights.

        Args:
            active: The features, x.
            action: The column.

        Returns:
            A scalar.
        """
        if active.indices is None:
            return self.read(active).value(action)
        return self.entries(active, action).sum()

    def entries(self, active: Active, action: Any) -> Array:
        """The weight of each active feature.

        Args:
            active: The features.
            action: The column.

        Returns:
            The weights, `[active]`.
        """
        return jnp.asarray(self.table)[_rows(active), action]

    def with_entries(self, active: Active, action: Any, entries: ArrayLike) -> Weights:
        """Replace what `entries` gives.

        Args:
            active: The features.
            action: The column.
            entries: Their new weights, `[active]` or a scalar.

        Returns:
            The new weights.
        """
        return Weights(jnp.asarray(self.table).at[_rows(active), action].set(entries))

    def add(self, active: Active, action: Any, amount: Any) -> Weights:
        """w ← w + `amount` · x, for one action.

        Args:
            active: The features, x.
            action: The column.
            amount: A scalar such as αδ, or `[active]` to give each feature its own step size.

        Returns:
            The new weights.
        """
        amount = jnp.asarray(amount, self.table.dtype)
        by_row = for_each_row(amount, active.width)
        if active.indices is None:
            return Weights(self.table + by_row * outer(active, action, self.table.shape[1]))
        return Weights(jnp.asarray(self.table).at[active.indices, action].add(amount))

    def add_if(self, flag: Array, active: Active, action: Any, amount: Any) -> Weights:
        """`add`, if a condition holds. Unlike an amount of 0, this also suits an optimizer.

        Args:
            flag: A boolean scalar.
            active: The features, x.
            action: The column.
            amount: As for `add`.

        Returns:
            The new weights.
        """
        return self.add(active, action, jnp.where(flag, amount, 0))

    def add_each(self, active: Active, amounts: Array) -> Weights:
        """w ← w + `amounts`[a] · x, for every action a.

        Args:
            active: The features, x.
            amounts: `[action]`.

        Returns:
            The new weights.
        """
        if active.vector is not None:
            return Weights(self.table + jnp.outer(active.vector, amounts))
        return Weights(jnp.asarray(self.table).at[active.indices].add(amounts[None]))

    def moved(self, change: Array) -> Weights:
        """w ← w + `change`, in a pass over all the weights.

        Args:
            change: `[feature, action]`.

        Returns:
            The new weights.
        """
        return Weights(self.table + change)

    def scaled(self, factor: Any) -> Weights:
        """w ← `factor` · w, in a pass over all the weights.

        Args:
            factor: A scalar.

        Returns:
            The new weights.
        """
        return Weights(factor * self.table)


def active_values(active: Active) -> Array:
    """The value of each active feature, for a rule that goes feature by feature.

    It lines up with `Weights.entries`, so that one rule serves sparse and dense features, and
    touches no others. For the whole vector, see `rl.features.as_vector`.

    Args:
        active: One observation's features.

    Returns:
        `[active.width]`: a 1 for each index of sparse features, or the vector of dense ones.
    """
    return jnp.ones(active.width) if active.vector is None else active.vector


def active_rows(active: Active, table: Array) -> Array:
    """The rows of `table` for the active features."""
    return table if active.indices is None else jnp.asarray(table)[active.indices]


def dot(active: Active, rows: Array) -> Array:
    """xᵀ`rows`, where `rows` has one row for each active feature."""
    return (rows if active.vector is None else active.vector[:, None] * rows).sum(0)


def outer(active: Active, action: Any, actions: int) -> Array:
    """The active rows of x(s, a): the features in this action's column, and 0 in the others."""
    is_chosen = jnp.arange(actions, dtype=jnp.int32)[None] == action
    return jnp.where(is_chosen, active_values(active)[:, None], 0)


def for_each_row(amount: Any, rows: int) -> Any:
    """A scalar, or a number for each of so many `rows`, in a shape that can multiply them."""
    if (shape := jnp.shape(amount)) not in ((), (1,), (rows,)):
        cause = f"an amount must be a scalar, or have one entry for each of the {rows} features"
        raise ConfigError(f"{cause} that it applies to; got shape {list(shape)}")
    return jnp.asarray(amount)[:, None] if shape else amount


def _rows(active: Active) -> Array | slice:
    return slice(None) if active.indices is None else active.indices
