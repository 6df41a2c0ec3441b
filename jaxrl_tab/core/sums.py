"""Sums that stay accurate over a long run."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Sum(NamedTuple):
    """Kahan's compensated sum. A plain float32 one is 1% off after a million terms."""

    total: Array
    excess: Array

    @classmethod
    def zero(cls, shape: tuple[int, ...] = ()) -> Sum:
        return cls(jnp.zeros(shape), jnp.zeros(shape))

    def add(self, term: Array) -> Sum:
        term = jnp.asarray(term, float) - self.excess
        total = self.total + term
        return Sum(total, (total - self.total) - term)
