"""The second weights of hybrid TD, which have two traces."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.features import Active
from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.fading import faded
from jaxrl_tab.weights.forms import in_one_step, with_traces
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Weights
from jaxrl_tab.weights.secondary import squared_length
from jaxrl_tab.weights.traced import TracedWeights


def hybrid_secondary(
    weights: Weights | OptimizedWeights, example: Active
) -> DenseHybrid | SparseHybrid:
    """`weights` with two empty traces, in the faster form for features like `example`."""
    zeros = jnp.zeros_like(weights.table)
    traced = with_traces(weights.table, example)
    if isinstance(weights, OptimizedWeights) or isinstance(traced, DenseTraces):
        return DenseHybrid(weights, zeros, zeros)
    return SparseHybrid(traced, with_traces(zeros, example), *jnp.zeros(4))


class DenseHybrid(NamedTuple):
    """The weights v and their traces z and y, each `[feature, 1]`, with a pass in each step."""

    weights: Any
    z: Array
    y: Array

    @property
    def table(self) -> Array:
        return self.weights.table

    def at_rate(self, rate: Any) -> DenseHybrid:
        return self._replace(weights=self.weights.at_rate(rate))

    def learn(
        self,
        x: Active,
        next_x: Active,
        discount: Array,
        error: Array,
        beta: Any,
        z_decay: Array,
        y_decay: Array,
    ) -> tuple[DenseHybrid, Array, Array]:
        """Add x to both traces, take v ← v + β[`error` · z − (vᵀy)(x − γx′)], and decay them.

        It also gives vᵀz and vᵀy as they were just before v changed.
        """
        z, y = (Weights(trace).add(x, 0, 1.0).table for trace in (self.z, self.y))
        v_z, v_y = jnp.sum(self.table * z), jnp.sum(self.table * y)

        def update(v: Weights) -> Weights:
            v = v.moved(beta * error * z)
            return v.add(x, 0, -beta * v_y).add(next_x, 0, discount * beta * v_y)

        weights = in_one_step(self.weights, update)
        return DenseHybrid(weights, faded(z_decay * z), faded(y_decay * y)), v_z, v_y


class SparseHybrid(NamedTuple):
    """Like `DenseHybrid`, but a step touches only the active rows.

    Attributes:
        weights: v with its trace z.
        second: Weights that stay 0, for the sake of their trace y.
        v_z: vᵀz, carried along to save a pass over both.
        v_y: vᵀy, likewise.
        z_z: zᵀz, from which the next vᵀz follows.
        z_y: zᵀy, from which the next vᵀy follows.
    """

    weights: TracedWeights
    second: TracedWeights
    v_z: Array
    v_y: Array
    z_z: Array
    z_y: Array

    @property
    def table(self) -> Array:
        return self.weights.table

    def learn(
        self,
        x: Active,
        next_x: Active,
        discount: Array,
        error: Array,
        beta: Any,
        z_decay: Array,
        y_decay: Array,
    ) -> tuple[SparseHybrid, Array, Array]:
        """As `DenseHybrid.learn`."""
        v, second = self.weights, self.second
        here, second_here = v.read(x), second.read(x)
        x_x, z_x, y_x = squared_length(x), v.trace(here, 0), second.trace(second_here, 0)
        v_z, v_y = self.v_z + here.value(), self.v_y + here.value()
        z_z, z_y = self.z_z + 2 * z_x + x_x, self.z_y + z_x + y_x + x_x
        change, nudge = beta * error, -beta * v_y

        v = v.mark(here, 0, kernels.accumulating_trace, nudge=nudge)
        second = second.mark(second_here, 0, kernels.accumulating_trace)
        there, second_there = v.read(next_x), second.read(next_x)
        z_d = z_x + x_x - discount * v.trace(there, 0)  # d is x − γx′
        y_d = y_x + x_x - discount * second.trace(second_there, 0)
        v, there = v.follow(change, z_decay, there)
        learned = SparseHybrid(
            weights=v.nudged(there, 0, -discount * nudge),
            second=second.follow(jnp.zeros(()), y_decay, second_there)[0],
            v_z=z_decay * (v_z + change * z_z + nudge * z_d),
            v_y=y_decay * (v_y + change * z_y + nudge * y_d),
            z_z=z_decay**2 * z_z,
            z_y=z_decay * y_decay * z_y,
        )
        return learned, v_z, v_y
