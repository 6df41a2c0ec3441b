"""Weights with an eligibility trace."""

from typing import Any, Self

from jax import Array

from jaxrl_tab.core.component import Component
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.plain import Reading
from jaxrl_tab.weights.trace_rules import TraceRule, clearing_trace


class TracedWeights(Component, base=True):
    """Weights w and their trace z. The operations may come in any order, any number of times.

    A `reading` says which features are meant. It may be older than the weights.
    """

    @property
    def table(self) -> Array:
        """The weights."""
        raise NotImplementedError

    def read(self, active: Active) -> Reading:
        """wᵀx for every action."""
        raise NotImplementedError

    def trace(self, reading: Reading, action: Any) -> Array:
        """zᵀx for one action."""
        raise NotImplementedError

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        """z ← rule(z, `size` · x), and w ← w + `nudge` · x."""
        raise NotImplementedError

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        """z ← 0 for every action of the active features. Also gives their new reading."""
        weights = self.mark(reading, 0, clearing_trace(reading.active), 0.0)
        return weights, weights.read(reading.active)

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        """w ← `kept` · w + `change` · z, then z ← `decay` · z.

        Also brings `reading` up to date, which for the latest costs less than reading again.
        """
        raise NotImplementedError

    def nudged(self, reading: Reading, action: Any, amount: Any) -> Self:
        """w ← w + `amount` · x, for one action."""
        return self.mark(reading, action, accumulating_trace, 0.0, amount)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        """z ← z + `sizes`[a] · x, for every action a."""
        raise NotImplementedError

    def spread(self, reading: Reading, sizes: Array, change: Array, decay: Array) -> Self:
        """A whole step: `mark_each`, then `follow`."""
        return self.mark_each(reading, sizes).follow(change, decay, reading)[0]
