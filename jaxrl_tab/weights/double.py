"""Two estimates of the same action values, for double learning."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights


class TwoEstimates(NamedTuple):
    """Two tables that read as their mean.

    Attributes:
        both: The two side by side, `[feature, 2 · action]`, so that one fetch serves both.
    """

    both: Weights

    @classmethod
    def start(cls, table: Array) -> TwoEstimates:
        return cls(Weights(jnp.tile(table, (1, 2))))

    @property
    def table(self) -> Array:
        return _mean(*jnp.split(self.both.table, 2, axis=1))

    def read(self, active: Active) -> Reading:
        return Reading(active, _mean(*self.each(active)))

    def each(self, active: Active) -> tuple[Array, Array]:
        """The action values of the first table, and those of the second."""
        first, second = jnp.split(self.both.read(active).values, 2)
        return first, second

    def add(self, active: Active, to_second: Array, action: Array, amount: Array) -> TwoEstimates:
        """As `Weights.add`, in one of the two tables."""
        column = jnp.where(to_second, self.both.table.shape[1] // 2 + action, action)
        return TwoEstimates(self.both.add(active, column, amount))


class OptimizedTwoEstimates(NamedTuple):
    """Like `TwoEstimates`, with an optimizer for each, so that a step moves only one."""

    first: OptimizedWeights
    second: OptimizedWeights

    @property
    def table(self) -> Array:
        return _mean(self.first.table, self.second.table)

    def at_rate(self, rate: Any) -> OptimizedTwoEstimates:
        return OptimizedTwoEstimates(self.first.at_rate(rate), self.second.at_rate(rate))

    def read(self, active: Active) -> Reading:
        return Reading(active, _mean(*self.each(active)))

    def each(self, active: Active) -> tuple[Array, Array]:
        return self.first.read(active).values, self.second.read(active).values

    def add(
        self, active: Active, to_second: Array, action: Array, amount: Array
    ) -> OptimizedTwoEstimates:
        return OptimizedTwoEstimates(
            self.first.add_if(~to_second, active, action, amount),
            self.second.add_if(to_second, active, action, amount),
        )


def _mean(first: Array, second: Array) -> Array:
    return (first + second) / 2
