"""Weights that an optax optimizer moves."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.plain import Reading, Weights

# `optax.inject_hyperparams` copies its arguments into its state, and reads them only from there.
_INJECTED = jax.tree_util.GetAttrKey("hyperparams")


class OptimizedWeights(Component):
    """Like `Weights`, but each change is a direction that the optimizer takes one step along.

    `optimizer` makes a gradient transformation from a learning rate, which may then be traced.
    A step passes over all weights, as the optimizer's own state does.
    """

    table: Array
    moments: Any
    rate: Array
    optimizer: Callable[[Array], Any] = fields.static()

    @classmethod
    def start(
        cls, table: Array, optimizer: Callable[[Array], Any], rate: Any = 0.0
    ) -> OptimizedWeights:
        """Some optimizers, such as Rprop, begin from the first learning `rate`."""
        rate = jnp.asarray(rate, table.dtype)
        return cls(table, optimizer(rate).init(table), rate, optimizer)

    def at_rate(self, rate: Any) -> Self:
        """These weights with the learning rate for their next step."""
        return self.unchecked(rate=jnp.asarray(rate, self.table.dtype))

    def read(self, active: Active) -> Reading:
        return Weights(self.table).read(active)

    def add(self, active: Active, action: Any, amount: Any) -> Self:
        return self.moved(Weights(jnp.zeros_like(self.table)).add(active, action, amount).table)

    def scaled(self, factor: Any) -> Self:
        return self.unchecked(table=factor * self.table)

    def moved(self, direction: Array) -> Self:
        optimizer = self.optimizer(self.rate)

        def at_this_rate(path: Any, kept: Array, fresh: Array) -> Array:
            return fresh if _INJECTED in path else kept

        moments = jax.tree.map_with_path(at_this_rate, self.moments, optimizer.init(self.table))
        change, moments = optimizer.update(-direction, moments, self.table)
        moments = jax.tree.map(
            lambda x: faded(x) if jax.typeof(x).dtype == self.table.dtype else x, moments
        )
        return self.unchecked(table=self.table + change, moments=moments)
