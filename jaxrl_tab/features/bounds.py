"""Scaling observations to the unit cube."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import NO_BOUND, Discrete
from jaxrl_tab.features.base import Features


def _bound(doc: str) -> Any:
    accepts = "a number, or one for each dimension"
    return fields.declare(replace(fields.STATIC, doc=doc, accepts=accepts), None, kw_only=True)


class Bounded(Features, base=True):
    """Features over a box: the environment's, unless `low` and `high` say otherwise.

    A discrete environment counts as one dimension, with each state in the middle of its own cell.
    """

    low: Any = _bound("Lower bound of observations; None for the environment's.")
    high: Any = _bound("Upper bound of observations; None for the environment's.")

    def bounds(self, env: Environment) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bound of each dimension."""
        space = env.observation_space
        own = ((-0.5,), (space.size - 0.5,)) if isinstance(space, Discrete) else space
        low, high = (
            np.asarray(default, float)
            if getattr(self, name) is None
            else self.per_dimension(name, len(default))
            for name, default in zip(("low", "high"), own, strict=True)
        )
        for name, bound in (("low", low), ("high", high)):
            if not (finite := abs(bound) < NO_BOUND).all():
                where = f"in dimensions {np.flatnonzero(~finite).tolist()}"
                cause = (
                    f"is required, as {type(env).__name__} is unbounded {where}"
                    if getattr(self, name) is None
                    else f"{bound[~finite][0]:.3g} is as good as infinite, {where}"
                )
                raise self.error(name, f"{cause}; give the range that observations take")
        if (low >= high).any():
            raise self.error("high", f"must exceed low; got {high.tolist()} and {low.tolist()}")
        return low, high

    def per_dimension(self, name: str, dimensions: int) -> np.ndarray:
        """The field `name`, which holds one number or one for each dimension."""
        with naming(f"{type(self).__name__}.{name}"):
            values = fields.as_array(getattr(self, name))
        if values.shape not in ((), (dimensions,)):
            raise self.error(name, f"needs one number or {dimensions}; got {values.tolist()}")
        return np.broadcast_to(values, dimensions).astype(float)

    def scaled(self, env: Environment, observation: Array) -> Array:
        """`observation` with the bounds mapped to 0 and 1."""
        low, high = self.bounds(env)
        point = jnp.asarray(observation, float).reshape(-1)
        return (point - jnp.asarray(low)) * jnp.asarray(1 / (high - low))
