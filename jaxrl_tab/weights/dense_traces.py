"""The textbook's traces: a pass over all weights in each step."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.plain import Reading, Weights, for_each_row, outer
from jaxrl_tab.weights.trace_rules import TraceRule, marked_features, spread_over
from jaxrl_tab.weights.traced import TracedWeights


class DenseTraces(TracedWeights):
    """`TracedWeights` as two plain tables, with a pass over both in each step.

    `with_traces` chooses this for dense features, and for tables so small that a pass costs less
    than avoiding one. It is also how weights with an optimizer have a trace.

    Attributes:
        weights: w, as `Weights` or `OptimizedWeights`.
        traces: z, `[feature, action]`.
    """

    weights: Any
    traces: Array

    @classmethod
    def start(cls, weights: Any) -> DenseTraces:
        """Give weights a trace.

        Args:
            weights: `Weights` or `OptimizedWeights`.

        Returns:
            Those weights with a trace of 0.
        """
        return cls(weights, jnp.zeros_like(weights.table))

    def at_rate(self, rate: Any) -> Self:
        """As `OptimizedWeights.at_rate`, for weights that have an optimizer."""
        return self.unchecked(weights=self.weights.at_rate(rate))

    @property
    def table(self) -> Array:
        return self.weights.table

    @property
    def trace_table(self) -> Array:
        return self.traces

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def trace(self, reading: Reading, action: Any) -> Array:
        return Weights(self.traces).value(reading.active, action)

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        active = marked_features(rule, reading.active, *self.traces.shape)
        size = spread_over(size, reading.active, active)
        visited = size * outer(active, action, self.traces.shape[1])
        if active.indices is None:
            traces = rule(self.traces, visited)
        else:
            traces = self.traces.at[active.indices].set(rule(self.traces[active.indices], visited))
        weights = self.weights if nudge is None else self.weights.add(reading.active, action, nudge)
        return self.unchecked(weights=weights, traces=traces)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        return self.unchecked(traces=Weights(self.traces).add_each(reading.active, sizes).table)

    def nudged(self, reading: Reading, action: Any, amount: Any) -> Self:
        return self.unchecked(weights=self.weights.add(reading.active, action, amount))

    def moved(self, change: Array) -> Self:
        return self.unchecked(weights=self.weights.moved(change))

    def scaled(self, factor: Any) -> Self:
        return self.unchecked(weights=self.weights.scaled(factor))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        weights = self.weights if kept is None else self.weights.scaled(kept)
        weights = weights.moved(for_each_row(change, len(self.traces)) * self.traces)
        moved = self.unchecked(weights=weights, traces=faded(decay * self.traces))
        return moved, weights.read(reading.active)
