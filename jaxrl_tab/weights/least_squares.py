"""Weights that solve a growing linear system."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Reading, Weights, active_rows, dot


class LeastSquares(NamedTuple):
    """State weights w = A⁻¹b that are solved anew with each transition, as in LSTD(λ).

    Attributes:
        table: w, `[feature, 1]`.
        inverse: A⁻¹, `[feature, feature]`.
        gain: The trace z, kept as A⁻¹z, `[feature]`. With sparse features a step then makes one
            pass over A⁻¹.
    """

    table: Array
    inverse: Array
    gain: Array

    @classmethod
    def start(cls, table: Array, regularization: Any) -> LeastSquares:
        """The system before any transition.

        Args:
            table: The first weights, `[feature, 1]`.
            regularization: A starts as this scalar times I, which pulls towards those weights.

        Returns:
            The weights, with a trace of 0.
        """
        return cls(table, jnp.eye(len(table)) / regularization, jnp.zeros(len(table)))

    def read(self, active: Active) -> Reading:
        """As `Weights.read`."""
        return Weights(self.table).read(active)

    def extended(
        self, here: Active, there: Active, discount: Array, error: Array, ratio: Any, decay: Array
    ) -> LeastSquares:
        """z ← `ratio` · (z + x), then A ← A + zdᵀ and b ← b + rz, then z ← `decay` · z.

        Here d = x − γx′. The new inverse is Sherman and Morrison's.

        Args:
            here: The features x.
            there: The next features x′.
            discount: γ, or 0 on termination.
            error: The TD error of these weights, r − dᵀw.
            ratio: The importance ratio, which is 1 on-policy.
            decay: γλ, or 0 if the episode has ended.

        Returns:
            The solution of the larger system.
        """

        def d_times(matrix: Array) -> Array:
            now, then = (dot(x, active_rows(x, matrix)) for x in (here, there))
            return now - discount * then

        right = ratio * (self.gain + dot(here, active_rows(here, self.inverse.T)))
        gain = right / (1 + d_times(right[:, None]))
        inverse = self.inverse - jnp.outer(gain, d_times(self.inverse))
        return LeastSquares(self.table + (gain * error)[:, None], inverse, decay * gain)
