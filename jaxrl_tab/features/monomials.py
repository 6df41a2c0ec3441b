"""Products of an observation's own components."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.features.base import Active, Features

_MOST_MONOMIALS = 2**12


class Monomials(Features):
    """Dense features that are all the products of up to `degree` components of the observation.

    Unlike `Polynomial`, they are neither scaled nor clipped, so they need no bounds, and a weight
    is a coefficient in the task's own units. They hold a linear controller at degree 1, and its
    quadratic values at degree 2. For (x, y) at degree 2 they are 1, x, y, x², xy and y².

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> rl.features.Monomials(2).encode(rl.envs.LQR(), jnp.array([3.0])).vector.tolist()
        [1.0, 3.0, 9.0]
    """

    degree: int = fields.integer(1, 1, 16, static=True, doc="Most factors in a product.")
    constant: bool = fields.flag(True, doc="Whether the first feature is a constant 1.")

    def size(self, env: Environment) -> int:
        if not isinstance(space := env.observation_space, Box):
            cause = f"needs continuous observations, and {type(env).__name__} has discrete ones"
            raise self.error("degree", f"{cause}; use Polynomial")
        count = math.comb(len(space.low) + self.degree, self.degree) - (not self.constant)
        if count > _MOST_MONOMIALS:
            raise self.error("degree", f"gives more than the limit of {_MOST_MONOMIALS:,} features")
        return count

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = jnp.asarray(observation, float)
        terms = [jnp.ones(1), point] if self.constant else [point]
        for degree in range(2, self.degree + 1):
            factors = itertools.combinations_with_replacement(range(len(point)), degree)
            first, *others = (point[jnp.array(column)] for column in zip(*factors, strict=True))
            terms.append(math.prod(others, start=first))
        return Active(vector=jnp.concatenate(terms))
