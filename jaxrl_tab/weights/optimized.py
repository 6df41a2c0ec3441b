"""Weights that an optax optimizer moves."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.batching import when
from jaxrl_tab.core.component import Component
from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.plain import Reading, Weights

# `optax.inject_hyperparams` copies its arguments into its state, and reads them only from there.
_INJECTED = jax.tree_util.GetAttrKey("hyperparams")


class OptimizedWeights(Component):
    """Like `Weights`, but each change is a direction that an optax optimizer takes one step along.

    A linear agent keeps its weights so when it is given an `optimizer`. The optimizer sees minus
    the direction as its gradient. A step passes over all the weights, as its own state does.

    Attributes:
        table: The weights, `[feature, action]`.
        moments: The optimizer's state.
        rate: The learning rate of the next step.
        optimizer: A function from a learning rate, which may be traced, to an optax optimizer.
    """

    table: Array
    moments: Any
    rate: Array
    optimizer: Callable[[Array], Any] = fields.static()

    @classmethod
    def start(
        cls, table: Array, optimizer: Callable[[Array], Any], rate: Any = 0.0
    ) -> OptimizedWeights:
        """Weights that have taken no step.

        Args:
            table: The first weights, `[feature, action]`.
            optimizer: A function from a learning rate to an optax optimizer, such as `optax.adam`.
            rate: The first learning rate. Some optimizers, such as Rprop, keep it in their state.

        Returns:
            The weights, with the optimizer's first state.
        """
        rate = jnp.asarray(rate, table.dtype)
        return cls(table, optimizer(rate).init(table), rate, optimizer)

    def at_rate(self, rate: Any) -> Self:
        """Set the learning rate.

        Args:
            rate: A scalar.

        Returns:
            The same weights, whose next steps take that rate.
        """
        return self.unchecked(rate=jnp.asarray(rate, self.table.dtype))

    def read(self, active: Active) -> Reading:
        """As `Weights.read`."""
        return Weights(self.table).read(active)

    def add(self, active: Active, action: Any, amount: Any) -> Self:
        """One step along the change that `Weights.add` would make."""
        return self.moved(self._zeros.add(active, action, amount).table)

    def add_if(self, flag: Array, active: Active, action: Any, amount: Any) -> Self:
        """`add` if `flag` holds. Otherwise the optimizer takes no step."""
        return self.moved_if(flag, self._zeros.add(active, action, amount).table)

    def add_each(self, active: Active, amounts: Array) -> Self:
        """One step along the change that `Weights.add_each` would make."""
        return self.moved(self._zeros.add_each(active, amounts).table)

    def scaled(self, factor: Any) -> Self:
        """As `Weights.scaled`. The optimizer takes no step."""
        return self.unchecked(table=factor * self.table)

    def moved_if(self, flag: Array, direction: Array) -> Self:
        """`moved` if `flag` holds. Otherwise the optimizer takes no step."""
        return when(flag, lambda: self.moved(direction), self)

    def moved(self, direction: Array) -> Self:
        """One step along a `[feature, action]` direction."""
        optimizer = self.optimizer(self.rate)

        def at_this_rate(path: Any, kept: Array, fresh: Array) -> Array:
            return fresh if _INJECTED in path else kept

        moments = jax.tree.map_with_path(at_this_rate, self.moments, optimizer.init(self.table))
        change, moments = optimizer.update(-direction, moments, self.table)
        moments = jax.tree.map(
            lambda x: faded(x) if jax.typeof(x).dtype == self.table.dtype else x, moments
        )
        return self.unchecked(table=self.table + change, moments=moments)

    @property
    def _zeros(self) -> Weights:
        return Weights(jnp.zeros_like(self.table))
