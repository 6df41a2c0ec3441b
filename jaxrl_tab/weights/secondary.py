"""The second weight vector of gradient-TD methods."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.features import Active
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights, active_values
from jaxrl_tab.weights.traced import TracedWeights


class InnerProducts(NamedTuple):
    """Those of the second weights v, the features x, and the trace z once x has joined it."""

    v_x: Array
    v_z: Array
    z_x: Array
    z_z: Array


def overlap(first: Active, second: Active) -> Array:
    """The inner product of two observations' features."""
    if first.indices is None or second.indices is None:
        return (active_values(first) * active_values(second)).sum(0)
    return (first.indices[:, None] == second.indices[None]).any(1).sum(0, dtype=float)


def squared_length(active: Active) -> Any:
    """xᵀx."""
    return active.width if active.vector is None else (active.vector**2).sum(0)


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

    def products(self, active: Active) -> InnerProducts:
        """The inner products from which a trial step can be worked out without taking it.

        Args:
            active: The features, x.

        Returns:
            vᵀx, vᵀz, zᵀx and zᵀz as `v_x`, `v_z`, `z_x` and `z_z`, where z includes x.
        """
        return self._products(self.weights.read(active))

    def learn(
        self,
        active: Active,
        error: Array,
        beta: Any,
        decay: Array,
        kept: Any = None,
        estimate: Array | None = None,
    ) -> tuple[Secondary, Array, Array]:
        """z ← z + x, then v ← `kept` · v + β(`error` · z − (vᵀx)x), then z ← `decay` · z.

        Args:
            active: The features, x.
            error: The TD error, times the importance ratio.
            beta: The step size, β.
            decay: γλ times that ratio, or 0 if the episode has ended.
            kept: The share of v that is left after the step, if not all.
            estimate: A number to take the place of vᵀx in the update, such as a trial step's.

        Returns:
            The new weights, and vᵀx and vᵀz as they were just before v changed.
        """
        weights = self.weights
        reading = weights.read(active)
        v_x, v_z, z_x, z_z = self._products(reading)
        change, nudge = beta * error, -beta * (v_x if estimate is None else estimate)
        if kept is None:
            weights = weights.mark(reading, 0, kernels.accumulating_trace, nudge=nudge)
            weights, remaining = weights.follow(change, decay, reading)[0], v_z
        else:  # the nudge comes last, so that it does not shrink
            weights = weights.mark(reading, 0, kernels.accumulating_trace)
            weights, reading = weights.follow(change, decay, weights.read(active), kept)
            weights, remaining = weights.nudged(reading, 0, nudge), kept * v_z
        next_v_z = decay * (remaining + change * z_z + nudge * z_x)
        return Secondary(weights, next_v_z, decay**2 * z_z), v_x, v_z

    def _products(self, reading: Reading) -> InnerProducts:
        x_x = squared_length(reading.active)
        v_x, z_x = reading.value(), self.weights.trace(reading, 0)
        return InnerProducts(v_x, self.v_z + v_x, z_x + x_x, self.z_z + 2 * z_x + x_x)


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

    def products(self, active: Active) -> InnerProducts:
        v, z = self.table, Weights(self.traces).add(active, 0, 1.0).table
        v_x, z_x = Weights(v).value(active, 0), Weights(z).value(active, 0)
        return InnerProducts(v_x, jnp.sum(v * z), z_x, jnp.sum(z * z))

    def learn(
        self,
        active: Active,
        error: Array,
        beta: Any,
        decay: Array,
        kept: Any = None,
        estimate: Array | None = None,
    ) -> tuple[OptimizedSecondary, Array, Array]:
        v, z = self.table, Weights(self.traces).add(active, 0, 1.0).table
        v_x = self.weights.read(active).value()
        nudge = -beta * (v_x if estimate is None else estimate)
        change = Weights(beta * error * z).add(active, 0, nudge).table
        change = change if kept is None else change + (kept - 1) * v
        return OptimizedSecondary(self.weights.moved(change), faded(decay * z)), v_x, jnp.sum(v * z)
