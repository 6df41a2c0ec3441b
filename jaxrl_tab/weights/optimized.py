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
    def start(cls, table: Array, optimizer: Callable[[Array], Any]) -> OptimizedWeights:
        rate = jnp.zeros((), table.dtype)
        return cls(table, optimizer(rate).init(table), rate, optimizer)

    def at_rate(self, rate: Any) -> Self:
        """These weights with the learning rate for their next step."""
        return self.unchecked(rate=jnp.asarray(rate, self.table.dtype))

    def read(self, active: Active) -> Reading:
        return Weights(self.table).read(active)

    def add(self, active: Active, action: Any, amount: Any) -> Self:
        return self.moved(Weights(jnp.zeros_like(self.table)).add(active, action, amount).table)

    def moved(self, direction: Array) -> Self:
        change, moments = self.optimizer(self.rate).update(-direction, self.moments, self.table)
        moments = jax.tree.map(
            lambda x: faded(x) if jnp.result_type(x) == self.table.dtype else x, moments
        )
        return self.unchecked(table=self.table + change, moments=moments)
