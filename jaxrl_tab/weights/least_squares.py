"""Weights that solve a growing linear system."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import unrolled
from jaxrl_tab.core.batching import pin
from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Reading, Weights


class LeastSquares(NamedTuple):
    """State weights w = A⁻¹b, with the `inverse` of A."""

    table: Array
    inverse: Array

    def read(self, active: Active) -> Reading:
        return Weights(self.table).read(active)

    def extended(self, z: Array, d: Array, error: Array) -> "LeastSquares":
        """A ← A + zdᵀ and b ← b + rz by the Sherman–Morrison formula, where `error` is r − dᵀw."""
        right = pin(unrolled.total(self.inverse.T * z[:, None]))
        left = pin(unrolled.total(self.inverse * d[:, None]))
        gain = pin(right / (1 + unrolled.total(d * right)))
        table = self.table + (gain * error)[:, None]
        return LeastSquares(table, self.inverse - jnp.outer(gain, left))
