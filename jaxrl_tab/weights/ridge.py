"""Ridge regression that is solved anew with each example."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Ridge(NamedTuple):
    """Several regressions θ = A⁻¹ Σrx, with A = λI + Σxxᵀ, of which an example extends one.

    A⁻¹ is kept as a square root, by Potter's update. Unlike A⁻¹ itself, that cannot round to a
    negative variance, and it turns normal numbers into a posterior draw with no factorization.

    Attributes:
        weights: θ, `[model, feature]`.
        root: Rᵀ, for which A⁻¹ = RᵀR, `[model, feature, feature]`.
    """

    weights: Array
    root: Array

    @classmethod
    def start(cls, models: int, features: int, regularization: Any) -> Ridge:
        """Before any example, with λ as the `regularization`."""
        root = jnp.eye(features) / jnp.sqrt(regularization)
        return cls(jnp.zeros((models, features)), jnp.tile(root, (models, 1, 1)))

    def means(self, x: Array) -> Array:
        """θᵀx, `[row]`. The first axis of `x`, `[row, feature]`, broadcasts against the models."""
        return (self.weights * x).sum(-1)

    def spreads(self, x: Array) -> Array:
        """Rx, `[row, feature]`, for `x` as in `means`. Its length is √(xᵀA⁻¹x)."""
        return (self.root * x[:, :, None]).sum(1)

    def extended(self, model: Any, spread: Array, error: Array) -> Ridge:
        """With an example (x, r) added to one `model`, given its Rx and its `error` r − θᵀx."""
        root, variance = self.root[model], 1 + spread @ spread
        gain = (root * spread[None]).sum(1) / variance
        shrinkage = spread / (1 + 1 / jnp.sqrt(variance))
        return Ridge(
            self.weights.at[model].add(gain * error),
            self.root.at[model].set(root - gain[:, None] * shrinkage[None]),
        )
