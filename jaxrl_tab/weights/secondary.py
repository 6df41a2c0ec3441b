"""The second weight vector of gradient-TD methods."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.features import Active
from jaxrl_tab.weights.traced import TracedWeights


class Secondary(NamedTuple):
    """State weights v with a trace z. vᵀz and zᵀz are carried along, to save a pass over both."""

    weights: TracedWeights
    v_z: Array
    z_z: Array

    @classmethod
    def start(cls, weights: TracedWeights) -> Secondary:
        return cls(weights, jnp.zeros(()), jnp.zeros(()))

    def learn(
        self, active: Active, error: Array, beta: Any, decay: Array, kept: Any = None
    ) -> tuple[Secondary, Array, Array]:
        """z ← z + x, then v ← `kept` · v + β(`error` · z − (vᵀx)x), then z ← `decay` · z.

        Also gives vᵀx and vᵀz as they were just before v changed.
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
