"""Dense features of an observation that is scaled to the unit cube."""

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

    order: int = fields.integer(
        3, 1, 1024, static=True, doc="Largest entry of c: the highest frequency or power."
    )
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
    """The Fourier basis: dense features that are cosines of the scaled observation.

    With s the observation scaled to the unit cube, there is a feature cos(π cᵀs) for each vector c
    of whole numbers from 0 to `order`. It suits smooth values in a few dimensions, and has little
    to tune. In d dimensions there are (`order` + 1)ᵈ features, or 1 + `order` · d if they are not
    `coupled`. The first is constant. Unlike in the paper, all share one step size.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.MountainCar()
        >>> rl.features.Fourier(3).size(env), rl.features.Fourier(3, coupled=False).size(env)
        (16, 7)

    References:
        Konidaris, Osentoski and Thomas (2011), "Value function approximation in reinforcement
        learning using the Fourier basis".

        Sutton and Barto (2018), section 9.5.2.
    """

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        angles = self.point(env, observation) * jnp.arange(self.order + 1, dtype=float)[None]
        return Active(vector=jnp.cos(jnp.pi * self.combined(jnp.add, angles)))


class Polynomial(_Series):
    """The polynomial basis: dense features that are products of powers of the scaled observation.

    With s the observation scaled to the unit cube, there is a feature ∏ⱼ sⱼ^cⱼ for each vector c of
    whole numbers from 0 to `order`. They are as many as `Fourier` has, and usually learn more
    slowly. `Polynomial(1, coupled=False)` is a constant followed by s itself.

    References:
        Sutton and Barto (2018), section 9.5.1.
    """

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.point(env, observation)
        powers = jnp.concatenate([point**power for power in range(self.order + 1)], axis=1)
        return Active(vector=self.combined(jnp.multiply, powers))


class Radial(_Basis):
    """Radial basis functions: dense features that are Gaussian bumps on an even grid.

    With s the observation scaled to the unit cube, each feature is exp(−‖s − center‖² / 2σ²). The
    outermost centers lie on the bounds, and in d dimensions there are `centers`ᵈ of them. Use them
    for estimates that are local, as tile coding's are, but smooth.

    References:
        Sutton and Barto (2018), section 9.5.5.
    """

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
