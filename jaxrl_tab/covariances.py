"""Covariance functions: the prior of a Gaussian process. Each is called on two points."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component

__all__ = ["Covariance", "Gaussian", "Polynomial", "StateAction"]


class Covariance(Component, base=True):
    """The prior covariance of a function's values at two points: as a rule, numbers or vectors."""

    def __call__(self, point: Any, other: Any) -> Array:
        raise NotImplementedError


class Gaussian(Covariance):
    """`variance` · exp(−‖x − x′‖² / 2`length`²)."""

    variance: float = fields.number(1.0, above=0, doc="Prior variance of each value.")
    length: float = fields.number(1.0, above=0, doc="Distance over which values are alike.")

    def __call__(self, point: Array, other: Array) -> Array:
        squared_distance = ((_vector(point) - _vector(other)) ** 2).sum(0)
        return self.variance * jnp.exp(squared_distance * (-0.5 / self.length**2))


class Polynomial(Covariance):
    """`scale` · (x·x′ + `offset`)^`degree`."""

    degree: int = fields.integer(2, 1, 16, static=True, doc="Highest power.")
    offset: float = fields.number(1.0, 0, doc="Weight of the lower powers.")
    scale: float = fields.number(1.0, above=0, doc="Factor on the whole.")

    def __call__(self, point: Array, other: Array) -> Array:
        product = (_vector(point) * _vector(other)).sum(0)
        return self.scale * (product + self.offset) ** self.degree


class StateAction(Covariance):
    """A covariance of states times one of actions, over the pairs that `pair` makes.

    An action has covariance 1 with itself. Two `"distinct"` actions have `similarity`. As
    `"directions"`, actions are evenly spaced round a circle, and their covariance falls with the
    cosine of the angle between them, to `similarity` for opposite ones.
    """

    state: Covariance = fields.part(Gaussian(), Covariance, doc="Covariance of two states.")
    similarity: float = fields.number(0.1, 0, 1, doc="Covariance of the least alike actions.")
    actions: str = fields.choice("distinct", ("distinct", "directions"), doc="What actions are.")

    def validate(self) -> None:
        if isinstance(self.state, StateAction):
            raise self.error("state", "must be a covariance of states alone")

    def pair(self, state: Array, action: Any, num_actions: int) -> tuple[Array, Array]:
        """The point for taking one of `num_actions` actions in `state`."""
        if self.actions == "distinct":
            return state, jnp.asarray(action, float)
        angles = jnp.asarray(2 * np.pi * np.arange(num_actions) / num_actions, float)
        return state, jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1)[action]

    def __call__(self, point: tuple[Array, Array], other: tuple[Array, Array]) -> Array:
        (state, action), (other_state, other_action) = point, other
        if self.actions == "distinct":
            agreement = (action == other_action).astype(float)
        else:
            agreement = (1 + (action * other_action).sum(0)) / 2
        of_actions = self.similarity + (1 - self.similarity) * agreement
        return self.state(state, other_state) * of_actions


def _vector(point: Array) -> Array:
    return jnp.asarray(point, float).reshape(-1)
