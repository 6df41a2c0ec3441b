"""Covariance functions, which state the prior of a Gaussian process.

A covariance function says how alike the values at two points are expected to be, and so how far
experience generalizes. Give one as the `covariance` of a Gaussian-process agent, or to functions
such as `rl.kernels.gp_regression`.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component

__all__ = ["Covariance", "Gaussian", "Polynomial", "StateAction"]


class Covariance(Component, base=True):
    """The base of all covariance functions.

    For your own, subclass it and write `__call__`. The function must be symmetric and positive
    semi-definite, which is not checked.
    """

    def __call__(self, point: Any, other: Any) -> Array:
        """Compute the prior covariance of the values at two points.

        Args:
            point: One point, as a rule a scalar or a `[dimension]` vector.
            other: Another point of the same shape.

        Returns:
            The covariance, as a scalar.
        """
        raise NotImplementedError


class Gaussian(Covariance):
    """The squared-exponential covariance, `variance` · exp(−‖x − x′‖² / 2`length`²).

    This is the usual prior for smooth values. Make `variance` about the square of a typical value.
    Agents scale each bounded dimension of an observation to [0, 1], so `length` is a share of that
    range.

    Examples:
        >>> import jaxrl_tab as rl
        >>> covariance = rl.covariances.Gaussian(variance=10, length=0.2)
        >>> round(float(covariance(0.0, 0.2)), 3)
        6.065

    References:
        Rasmussen and Williams (2006), *Gaussian Processes for Machine Learning*, chapter 4.
    """

    variance: float = fields.number(1.0, above=0, doc="Prior variance of each value.")
    length: float = fields.number(1.0, above=0, doc="Distance over which values are alike.")

    def __call__(self, point: Array, other: Array) -> Array:
        squared_distance = ((_vector(point) - _vector(other)) ** 2).sum(0)
        return self.variance * jnp.exp(squared_distance * (-0.5 / self.length**2))


class Polynomial(Covariance):
    """The polynomial covariance, `scale` · (x·x′ + `offset`)^`degree`.

    Its functions are polynomials of at most that degree, so experience generalizes to distant
    points too. That helps where there are too many dimensions to visit every neighbourhood.

    References:
        Rasmussen and Williams (2006), *Gaussian Processes for Machine Learning*, chapter 4.
    """

    degree: int = fields.integer(2, 1, 16, static=True, doc="Highest power.")
    offset: float = fields.number(1.0, 0, doc="Weight of the lower powers.")
    scale: float = fields.number(1.0, above=0, doc="Factor on the covariance.")

    def __call__(self, point: Array, other: Array) -> Array:
        product = (_vector(point) * _vector(other)).sum(0)
        return self.scale * (product + self.offset) ** self.degree


class StateAction(Covariance):
    """A covariance of state-action pairs: that of the states times that of the actions.

    This is the prior over action values that `rl.agents.GPSarsa` uses. An action has covariance 1
    with itself. Two `"distinct"` actions have `similarity`. As `"directions"`, the actions are
    evenly spaced round a circle, and their covariance falls with the cosine of the angle between
    them, to `similarity` for opposite ones.

    References:
        Engel, Mannor and Meir (2005), "Reinforcement learning with Gaussian processes".
    """

    state: Covariance = fields.part(Gaussian(), Covariance, doc="Covariance of two states.")
    similarity: float = fields.number(0.1, 0, 1, doc="Covariance of the least alike actions.")
    actions: str = fields.choice(
        "distinct",
        ("distinct", "directions"),
        doc="Whether actions are unrelated, or lie on a circle.",
    )

    def validate(self) -> None:
        if isinstance(self.state, StateAction):
            raise self.error("state", "must be a covariance of states alone")

    def pair(self, state: Array, action: Any, num_actions: int) -> tuple[Array, Array]:
        """Make the point that stands for taking an action in a state.

        Args:
            state: The state, as a point of the `state` covariance.
            action: The action, a whole number from 0.
            num_actions: The number of actions.

        Returns:
            A point to call this covariance with. It is a tuple of the state and either the action's
            number or its unit vector.
        """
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
