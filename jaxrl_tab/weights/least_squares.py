"""Weights that solve a growing linear system."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Reading, Weights, active_rows, dot


class LeastSquares(NamedTuple):
    """State weights w = A⁻¹b, with the `inverse` of A.

    Their trace z is kept as `gain`, A⁻¹z. With sparse features a step then makes one pass over A⁻¹.
    """

    table: Array
    inverse: Array
    gain: Array

    def read(self, active: Active) -> Reading:
        return Weights(self.table).read(active)

    def extended(
        self, here: Active, there: Active, discount: Array, error: Array, ratio: Any, decay: Array
    ) -> LeastSquares:
        """z ← `ratio` · (z + x), then A ← A + zdᵀ and b ← b + rz, then z ← `decay` · z.

        Here d = x − γx′, and `error` is r − dᵀw. The new inverse is Sherman and Morrison's.
        """

        def d_times(matrix: Array) -> Array:
            now, then = (dot(x, active_rows(x, matrix)) for x in (here, there))
            return now - discount * then

        columns = self.inverse if here.indices is None else self.inverse[:, here.indices]
        right = ratio * (self.gain + dot(here, columns.T))
        gain = right / (1 + d_times(right[:, None]))
        inverse = self.inverse - jnp.outer(gain, d_times(self.inverse))
        return LeastSquares(self.table + (gain * error)[:, None], inverse, decay * gain)
