"""Dense features of an observation scaled to the unit cube (Sutton and Barto, 2018, 9.5)."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.features.base import Active
from jaxrl_tab.features.bounds import Bounded

MOST_DENSE_FEATURES = 2**18


class _Basis(Bounded, base=True):
    """Features built from one row of terms for each dimension."""

    def point(self, env: Environment, observation: Array) -> Array:
        """The scaled observation as a column. One outside counts as on the nearest face."""
        return jnp.clip(self.scaled(env, observation), 0, 1)[:, None]

    def limited(self, field: str, count: int) -> int:
        if count > MOST_DENSE_FEATURES:
            raise self.error(
                field, f"gives more than the limit of {MOST_DENSE_FEATURES:,} features"
            )
        return count


class _Series(_Basis, base=True):
    """One feature for each vector c of whole numbers from 0 to `order`. The first is constant."""

    order: int = fields.integer(3, 1, 1024, static=True, doc="Largest entry of c.")
    coupled: bool = fields.flag(True, doc="Whether c may have more than one entry above 0.")

    def size(self, env: Environment) -> int:
        dimensions = len(self.bounds(env)[0])
        count = (self.order + 1) ** dimensions if self.coupled else 1 + self.order * dimensions
        return self.limited("order", count)

    def combined(self, join: Callable[[Array, Array], Array], terms: Array) -> Array:
        """From `[dimension, order + 1]` terms, whose first column `join` ignores, to one per c."""
        if self.coupled:
            return _every_combination(join, terms)
        return jnp.concatenate([terms[0, :1], terms[:, 1:].ravel()])


class Fourier(_Series):
    """cos(π cᵀs) (Konidaris, Osentoski and Thomas, 2011)."""

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        angles = self.point(env, observation) * jnp.arange(self.order + 1, dtype=float)[None]
        return Active(vector=jnp.cos(jnp.pi * self.combined(jnp.add, angles)))


class Polynomial(_Series):
    """The product of each entry of s raised to its power in c."""

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.point(env, observation)
        powers = jnp.concatenate([point**power for power in range(self.order + 1)], axis=1)
        return Active(vector=self.combined(jnp.multiply, powers))


class Radial(_Basis):
    """Gaussian bumps on an even grid whose outermost centers lie on the bounds."""

    centers: int = fields.integer(8, 2, static=True, doc="Centers along each dimension.")
    width: float = fields.number(1.0, above=0, doc="Standard deviation, in gaps between centers.")
    normalized: bool = fields.flag(False, doc="Whether the features are scaled to sum to 1.")

    def size(self, env: Environment) -> int:
        return self.limited("centers", self.centers ** len(self.bounds(env)[0]))

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.point(env, observation) * (self.centers - 1)
        squares = ((point - jnp.arange(self.centers, dtype=float)[None]) / self.width) ** 2
        if self.normalized:  # measured from the nearest center, so that narrow bumps cannot vanish
            bumps = jnp.exp(-(squares - squares.min(1, keepdims=True)) / 2)
            bumps /= bumps.sum(1, keepdims=True)
        else:
            bumps = jnp.exp(-squares / 2)
        return Active(vector=_every_combination(jnp.multiply, bumps))


def _every_combination(join: Callable[[Array, Array], Array], terms: Array) -> Array:
    """One term from each row, joined. The last row varies fastest."""
    return functools.reduce(lambda joined, row: join(joined[:, None], row[None]).ravel(), terms)
