"""The octopus arm."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, time_limit
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step
from jaxrl_tab.envs.octopus_physics import COMPARTMENTS, REST, move

_TURN = np.array([1.0, -1, 0, 0, 0, 0, 0, 0])
# By action, kind of muscle and compartment: each kind in the inner half, then in the outer half.
_MUSCLES = np.concatenate(
    [np.zeros((2, 3, COMPARTMENTS)), np.eye(6).reshape(6, 2, 3).mT.repeat(COMPARTMENTS // 2, 2)]
)
_EFFORT = (abs(_TURN) + _MUSCLES.sum((1, 2))) / (2 + 3 * COMPARTMENTS)
_SIZE = 8 * (COMPARTMENTS + 1)


class OctopusArm(Environment):
    """A muscular arm in water that must touch a point.

    The arm has ten compartments, made of 22 point masses, on a base that turns. Use it to test
    methods that cope with many dimensions. The default target is hard to reach, and (8, 1) is an
    easier one.

    Observations:
        The observation and the state are 88 unbounded numbers: (x, y, ẋ, ẏ) for the 11 upper masses
        from base to tip, and then for the 11 lower ones. The arm starts at rest along the x axis.

    Actions:
        0 and 1 turn the base anticlockwise and clockwise. 2, 3 and 4 contract the upper, transverse
        and lower muscles of the inner half, and 5, 6 and 7 those of the outer half.

    Rewards:
        A step pays 20 if it ends with the target inside the arm, and otherwise −1. Effort is taken
        off that: 1/32 for a turn, and 5/32 for a contraction.

    Ending:
        The episode terminates when a step ends with the target inside the arm.

    References:
        The mechanics are those of RL-Library's ten-compartment arm.

        Engel, Szabo and Volkinshtein (2005), "Learning to control an octopus arm with Gaussian
        process temporal difference methods", use a related model.
    """

    target_x: float = fields.number(6.0, doc="The target's x. At rest, the arm spans 0 to 9.")
    target_y: float = fields.number(5.0, doc="The target's y.")
    passive_stiffness: float = fields.number(0.04, 0, doc="Stiffness of a relaxed muscle.")
    active_stiffness: float = fields.number(0.1, 0, doc="Stiffness that contracting adds.")
    damping: float = fields.number(1.0, 0, doc="A muscle's resistance to a change of length.")
    pressure: float = fields.number(10.0, 0, doc="A compartment's resistance to a change of area.")
    drag_along: float = fields.number(0.4, 0, doc="Water's drag along the arm.")
    drag_across: float = fields.number(1.0, 0, doc="Water's drag across the arm.")
    gravity: float = fields.number(0.01, 0, doc="Downward acceleration above the surface.")
    surface: float = fields.number(5.0, doc="Height of the water's surface.")
    torque: float = fields.number(0.025, 0, doc="Torque of the actions that turn the base.")
    max_episode_steps: int | None = time_limit(100_000)

    @property
    def step_cost(self) -> float:
        return 8000  # in vector operations

    @property
    def observation_space(self) -> Box:
        return Box((-math.inf,) * _SIZE, (math.inf,) * _SIZE)

    @property
    def num_actions(self) -> int:
        return len(_TURN)

    def reset(self, key: Array) -> tuple[Array, Array]:
        position = jnp.asarray(REST, float)
        state = _flattened(position, jnp.zeros_like(position))
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        return self._moved(state, action)

    @jax.jit  # or each call from plain Python would compile the integration again
    def _moved(self, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        turn, muscles, effort = (jnp.asarray(a, float)[action] for a in (_TURN, _MUSCLES, _EFFORT))
        masses = jnp.moveaxis(jnp.asarray(state, float).reshape(2, -1, 4), -1, 0)
        position, velocity = move(self, masses[:2], masses[2:], turn, muscles)
        touched, state = self._holds_target(*position), _flattened(position, velocity)
        return state, state, jnp.where(touched, 20, -1) - effort, touched

    def _holds_target(self, x: Array, y: Array) -> Array:
        """Whether a ray from the target crosses some compartment's edges an odd number of times."""
        x, y = x - self.target_x, y - self.target_y

        def crosses(x1: Array, y1: Array, x2: Array, y2: Array) -> Array:
            return ((y1 > 0) != (y2 > 0)) & ((x1 * y2 > x2 * y1) == (y2 > y1))

        sides = crosses(x[:, :-1], y[:, :-1], x[:, 1:], y[:, 1:])
        rungs = crosses(x[0], y[0], x[1], y[1])
        return jnp.any(sides[0] ^ sides[1] ^ rungs[:-1] ^ rungs[1:])


def _flattened(position: Array, velocity: Array) -> Array:
    return jnp.moveaxis(jnp.concatenate([position, velocity]), 0, -1).reshape(_SIZE)
