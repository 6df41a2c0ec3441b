"""The second weight vector of gradient-TD methods."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Weights
from jaxrl_tab.weights.traced import TracedWeights


class Secondary(NamedTuple):
    """The second weights v of a gradient-TD method, which estimate each state's expected error.

    Attributes:
        weights: v with its trace z, `[feature, 1]`.
        v_z: vᵀz, carried along to save a pass over both.
        z_z: zᵀz, likewise.
    """

    weights: TracedWeights
    v_z: Array
    z_z: Array

    @classmethod
    def start(cls, weights: TracedWeights) -> Secondary:
        """The second weights before any step.

        Args:
            weights: Their first values with a trace of 0, from `with_traces`.

        Returns:
            Those weights, ready to `learn`.
        """
        return cls(weights, jnp.zeros(()), jnp.zeros(()))

    @property
    def table(self) -> Array:
        """v, `[feature, 1]`."""
        return self.weights.table

    def learn(
        self, active: Active, error: Array, beta: Any, decay: Array, kept: Any = None
    ) -> tuple[Secondary, Array, Array]:
        """z ← z + x, then v ← `kept` · v + β(`error` · z − (vᵀx)x), then z ← `decay` · z.

        Args:
            active: The features, x.
            error: The TD error, times the importance ratio.
            beta: The step size, β.
            decay: γλ times that ratio, or 0 if the episode has ended.
            kept: The share of v that is left after the step, if not all.

        Returns:
            The new weights, and vᵀx and vᵀz as they were just before v changed.
        """
        weights = self.weights
        reading = weights.read(active)
        x_x = active.width if active.vector is None else (active.vector**2).sum(0)
        v_x, z_x = reading.value(), weights.trace(reading, 0)
        v_z, z_z, z_x = self.v_z + v_x, self.z_z + 2 * z_x + x_x, z_x + x_x
        change, nudge = beta * error, -beta * v_x
        if kept is None:
            weights = weights.mark(reading, 0, kernels.accumulating_trace, nudge=nudge)
            weights, remaining = weights.follow(change, decay, reading)[0], v_z
        else:  # the nudge comes last, so that it does not shrink
            weights = weights.mark(reading, 0, kernels.accumulating_trace)
            weights, reading = weights.follow(change, decay, weights.read(active), kept)
            weights, remaining = weights.nudged(reading, 0, nudge), kept * v_z
        next_v_z = decay * (remaining + change * z_z + nudge * z_x)
        return Secondary(weights, next_v_z, decay**2 * z_z), v_x, v_z


class OptimizedSecondary(NamedTuple):
    """Like `Secondary`, but an optimizer steps along the whole change, its shrinking included."""

    weights: OptimizedWeights
    traces: Array

    @classmethod
    def start(cls, weights: OptimizedWeights) -> OptimizedSecondary:
        return cls(weights, jnp.zeros_like(weights.table))

    @property
    def table(self) -> Array:
        return self.weights.table

    def at_rate(self, rate: Any) -> OptimizedSecondary:
        return self._replace(weights=self.weights.at_rate(rate))

    def learn(
        self, active: Active, error: Array, beta: Any, decay: Array, kept: Any = None
    ) -> tuple[OptimizedSecondary, Array, Array]:
        v, z = self.table, Weights(self.traces).add(active, 0, 1.0).table
        v_x = self.weights.read(active).value()
        change = Weights(beta * error * z).add(active, 0, -beta * v_x).table
        change = change if kept is None else change + (kept - 1) * v
        return OptimizedSecondary(self.weights.moved(change), faded(decay * z)), v_x, jnp.sum(v * z)
