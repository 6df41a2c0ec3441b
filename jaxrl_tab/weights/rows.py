"""The feature vectors of a few logged steps, and the sums that least squares makes of them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.features import Active


class Rows(NamedTuple):
    """A vector for each of some steps. Sparse ones are never written out.

    Attributes:
        values: The entries, `[step, entry]`.
        indices: Where each entry lies in its vector, or `None` if the vectors are dense.
    """

    values: Array
    indices: Array | None = None

    @classmethod
    def of(cls, active: Active) -> Rows:
        """x, from features that have a first axis of steps."""
        if active.indices is None:
            return cls(jnp.asarray(active.vector, float))
        return cls(jnp.ones(active.indices.shape), active.indices.astype(jnp.int32))

    def for_action(self, action: Array, features: int, actions: int) -> Rows:
        """φ(s, a): x in the block of each step's `action`. The blocks lie end to end."""
        if self.indices is None:
            is_taken = jnp.arange(actions, dtype=jnp.int32)[None] == action[:, None]
            return self.for_policy(is_taken.astype(float), features)
        return Rows(self.values, action[:, None] * features + self.indices)

    def for_policy(self, chances: Array, features: int) -> Rows:
        """Σ π(a) φ(s, a), for `[step, action]` chances."""
        steps, actions = chances.shape
        values = (chances[:, :, None] * self.values[:, None]).reshape(steps, -1)
        if self.indices is None:
            return Rows(values)
        blocks = features * jnp.arange(actions, dtype=jnp.int32)[None, :, None]
        return Rows(values, (blocks + self.indices[:, None]).reshape(steps, -1))

    def times(self, factors: Array) -> Rows:
        """Each vector times its step's factor."""
        return Rows(factors[:, None] * self.values, self.indices)

    def squared(self) -> Rows:
        """The square of every entry."""
        return Rows(self.values**2, self.indices)

    def minus(self, other: Rows) -> Rows:
        """The differences of two sets of vectors, which are both sparse or both dense."""
        if self.indices is None or other.indices is None:
            return Rows(self.values - other.values)
        return Rows(
            jnp.hstack([self.values, -other.values]), jnp.hstack([self.indices, other.indices])
        )

    def dot(self, weights: Array) -> Array:
        """Each vector's product with the vector of `weights`, `[step]`."""
        if self.indices is None:
            return _product(self.values, weights)
        return (self.values * weights[self.indices]).sum(1)

    def added_to(self, vector: Array, factors: Array) -> Array:
        """`vector` + Σ cx, where `factors` holds each step's c."""
        if self.indices is None:
            return vector + _product(factors, self.values)
        return vector.at[self.indices].add(self.times(factors).values)

    def outer_added_to(self, matrix: Array, right: Rows) -> Array:
        """`matrix` + Σ xyᵀ, where `right` holds each y. That is sparse if x is."""
        if right.indices is None:
            return matrix + _product(self.values.T, right.values)
        products = self.values[:, :, None] * right.values[:, None]
        if self.indices is None:
            return matrix.at[:, right.indices].add(products.swapaxes(0, 1))
        return matrix.at[self.indices[:, :, None], right.indices[:, None]].add(products)


def _product(left: Array, right: Array) -> Array:
    """A GPU would otherwise round the factors to 10 bits."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)
