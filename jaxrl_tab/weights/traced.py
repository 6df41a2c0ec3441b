"""Weights with an eligibility trace."""

from collections.abc import Callable
from typing import Any, Self

from jax import Array

from jaxrl_tab.core.component import Component
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.plain import Reading

TraceRule = Callable[[Array, Array], Array]


class TracedWeights(Component, base=True):
    """Weights w and their trace z. A step marks its visit, reads on, and follows the trace."""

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
        """z ← rule(z, `size` · x), and w ← w + `nudge` · x. The rule must leave z be where x is 0.

        `reading` must be the latest: from `read` or `follow`, with no change to the weights since.
        """
        raise NotImplementedError

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        """z ← 0 for every action of the active features. A `mark` must come next."""
        raise NotImplementedError

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        """w ← `kept` · w + `change` · z, then z ← `decay` · z; at most once a step.

        Also brings `reading` up to date, which costs less than reading again. `kept` is for weights
        that were made to shrink.
        """
        raise NotImplementedError

    def nudged(self, reading: Reading, action: Any, amount: Any) -> Self:
        """w ← w + `amount` · x, for one action. `reading` must be the latest."""
        return self.mark(reading, action, accumulating_trace, 0.0, amount)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        """z ← z + `sizes`[a] · x, for every action a."""
        raise NotImplementedError

    def spread(self, reading: Reading, sizes: Array, change: Array, decay: Array) -> Self:
        """A whole step: `mark_each`, then `follow`."""
        return self.mark_each(reading, sizes).follow(change, decay, reading)[0]
