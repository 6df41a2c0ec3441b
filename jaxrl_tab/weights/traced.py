"""Weights with an eligibility trace."""

from typing import Any, Self

from jax import Array

from jaxrl_tab.core.component import Component
from jaxrl_tab.features import Active
from jaxrl_tab.kernels import accumulating_trace
from jaxrl_tab.weights.plain import Reading, active_rows
from jaxrl_tab.weights.trace_rules import TraceRule, clearing_trace


class TracedWeights(Component, base=True):
    """Weights w and their eligibility trace z, both `[feature, action]`. `with_traces` makes them.

    The operations may come in any order, any number of times. A `reading` only says which features
    x are meant, so it may be older than the weights. `[active]` is the shape `[active.width]`.
    """

    @property
    def table(self) -> Array:
        """All of w, `[feature, action]`."""
        raise NotImplementedError

    @property
    def trace_table(self) -> Array:
        """All of z, `[feature, action]`."""
        raise NotImplementedError

    def read(self, active: Active) -> Reading:
        """wᵀx for every action.

        Args:
            active: The features, x.

        Returns:
            The features with their values, for the other operations.
        """
        raise NotImplementedError

    def active_weights(self, reading: Reading) -> Array:
        """The weights of the active features.

        Args:
            reading: The features.

        Returns:
            Their rows of `table`, `[active, action]`.
        """
        return active_rows(reading.active, self.table)

    def trace(self, reading: Reading, action: Any) -> Array:
        """zᵀx for one action.

        Args:
            reading: The features, x.
            action: The column.

        Returns:
            A scalar.
        """
        raise NotImplementedError

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        """Note a visit: z ← rule(z, `size` · x), and w ← w + `nudge` · x.

        Args:
            reading: The features, x.
            action: The column.
            rule: An elementwise function of the trace and the features, such as
                `rl.kernels.accumulating_trace`.
            size: A scalar, or `[active]` to put each feature's own step size into the trace.
            nudge: A scalar or `[active]`, if the weights are to change as well.

        Returns:
            The new weights and trace.
        """
        raise NotImplementedError

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        """z ← z + `sizes`[a] · x, for every action a.

        Args:
            reading: The features, x.
            sizes: `[action]`.

        Returns:
            The same weights with the new trace.
        """
        raise NotImplementedError

    def cleared(self, reading: Reading) -> tuple[Self, Reading]:
        """z ← 0 for every action of the active features.

        Args:
            reading: The features.

        Returns:
            The same weights with the new trace, and a new reading of those features.
        """
        weights = self.mark(reading, 0, clearing_trace(reading.active), 0.0)
        return weights, weights.read(reading.active)

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        """w ← `kept` · w + `change` · z, then z ← `decay` · z.

        Args:
            change: A scalar such as αδ. It may also be `[feature]`, for a step size for each, which
                takes a pass over all the weights.
            decay: A scalar such as γλ, or 0 to end the trace.
            reading: Any features whose new values are wanted. For the latest reading, this costs
                less than reading again.
            kept: The share of w that is left, if not all.

        Returns:
            The new weights and trace, and `reading` with its new values.
        """
        raise NotImplementedError

    def nudged(self, reading: Reading, action: Any, amount: Any) -> Self:
        """w ← w + `amount` · x, for one action.

        Args:
            reading: The features, x.
            action: The column.
            amount: A scalar or `[active]`.

        Returns:
            The new weights, with the same trace.
        """
        return self.mark(reading, action, accumulating_trace, 0.0, amount)

    def moved(self, change: Array) -> Self:
        """w ← w + `change`, in a pass over all the weights.

        Args:
            change: `[feature, action]`.

        Returns:
            The new weights, with the same trace.
        """
        raise NotImplementedError

    def scaled(self, factor: Any) -> Self:
        """w ← `factor` · w, in a pass over all the weights.

        Args:
            factor: A scalar.

        Returns:
            The new weights, with the same trace.
        """
        raise NotImplementedError

    def spread(self, reading: Reading, sizes: Array, change: Array, decay: Array) -> Self:
        """A whole step of a policy gradient: `mark_each`, then `follow`.

        Args:
            reading: The features, x.
            sizes: As for `mark_each`.
            change: As for `follow`.
            decay: As for `follow`.

        Returns:
            The new weights and trace.
        """
        return self.mark_each(reading, sizes).follow(change, decay, reading)[0]
