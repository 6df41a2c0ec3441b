"""The textbook's traces: a pass over all weights in each step."""

from typing import Any, Self

from jax import Array

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import pin, put, take
from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Reading, Weights, outer
from jaxrl_tab.weights.traced import TracedWeights, TraceRule


class DenseTraces(TracedWeights):
    """For dense features, and for tables so small that a pass costs less than avoiding one."""

    weights: Weights
    traces: Array

    @property
    def table(self) -> Array:
        return self.weights.table

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def trace(self, reading: Reading, action: Any) -> Array:
        return unrolled.pick(Weights(self.traces).read(reading.active).by_action, action)

    def mark(
        self, reading: Reading, action: Any, rule: TraceRule, size: Any = 1.0, nudge: Any = None
    ) -> Self:
        active = reading.active
        visited = size * outer(active, action, self.traces.shape[1])
        if active.indices is None:
            traces = rule(self.traces, visited)
        else:
            traces = put(
                self.traces, active.indices, pin(rule(take(self.traces, active.indices), visited))
            )
        weights = self.weights if nudge is None else self.weights.add(active, action, nudge)
        return self.unchecked(weights=weights, traces=traces)

    def follow(self, change: Array, decay: Array, reading: Reading) -> tuple[Self, Reading]:
        weights = Weights(pin(self.table + pin(change) * self.traces))
        moved = self.unchecked(weights=weights, traces=pin(decay) * self.traces)
        return moved, weights.read(reading.active)
