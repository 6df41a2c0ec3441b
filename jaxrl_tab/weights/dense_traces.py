"""The textbook's traces: a pass over all weights in each step."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.plain import Reading, Weights, outer
from jaxrl_tab.weights.trace_rules import TraceRule, marked_features
from jaxrl_tab.weights.traced import TracedWeights


class DenseTraces(TracedWeights):
    """For dense features, and for tables so small that a pass costs less than avoiding one."""

    weights: Any
    traces: Array

    @classmethod
    def start(cls, weights: Any) -> DenseTraces:
        """`Weights` or `OptimizedWeights` with an empty trace."""
        return cls(weights, jnp.zeros_like(weights.table))

    def at_rate(self, rate: Any) -> Self:
        """The same, with the learning rate for the optimizer's next step."""
        return self.unchecked(weights=self.weights.at_rate(rate))

    @property
    def table(self) -> Array:
        return self.weights.table

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def trace(self, reading: Reading, action: Any) -> Array:
        return Weights(self.traces).value(reading.active, action)

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        active = marked_features(rule, reading.active, *self.traces.shape)
        visited = size * outer(active, action, self.traces.shape[1])
        if active.indices is None:
            traces = rule(self.traces, visited)
        else:
            traces = self.traces.at[active.indices].set(rule(self.traces[active.indices], visited))
        weights = self.weights if nudge is None else self.weights.add(active, action, nudge)
        return self.unchecked(weights=weights, traces=traces)

    def mark_each(self, reading: Reading, sizes: Array) -> Self:
        active = reading.active
        if active.vector is not None:
            return self.unchecked(traces=self.traces + jnp.outer(active.vector, sizes))
        assert active.indices is not None
        return self.unchecked(traces=self.traces.at[active.indices].add(sizes[None]))

    def nudged(self, reading: Reading, action: Any, amount: Any) -> Self:
        return self.unchecked(weights=self.weights.add(reading.active, action, amount))

    def follow(
        self, change: Array, decay: Array, reading: Reading, kept: Any = None
    ) -> tuple[Self, Reading]:
        weights = self.weights if kept is None else self.weights.scaled(kept)
        weights = weights.moved(change * self.traces)
        moved = self.unchecked(weights=weights, traces=faded(decay * self.traces))
        return moved, weights.read(reading.active)
