"""The octopus arm's mechanics. Arrays of masses are `[x or y, upper or lower, pair]`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

COMPARTMENTS = 10
# The time step is part of the task: it does not resolve the square root in the pressure law, and
# the motion converges to something else as it shrinks.
TIME_STEP, SUBSTEPS = 0.2, 25

_PAIRS = np.arange(COMPARTMENTS + 1)
_X, _HALF_WIDTH = 0.001974575 + 0.897315 * _PAIRS, 0.430283125 - 0.00618185 * _PAIRS
_MASS = np.array(
    [
        *(0.675233, 0.675233, 0.668952, 0.662704, 0.656490, 0.650311),
        *(0.644169, 0.638064, 0.631997, 0.625970, 0.619984),
    ]
)
REST = np.array([[_X, _X], [_HALF_WIDTH, -_HALF_WIDTH]])
_HUB, _RADIUS = REST[:, 0, 0] * [1, 0], _HALF_WIDTH.item(0)
_INERTIA = 2 * _MASS.item(0) * _RADIUS**2
_WIDTH = 2 * _HALF_WIDTH[1:]
_LENGTH = np.sqrt(np.diff(_X) ** 2 + np.diff(_HALF_WIDTH) ** 2)  # `hypot` rounds by machine
_AREA = np.diff(_X) * (_HALF_WIDTH[1:] + _HALF_WIDTH[:-1])
_SLACK = 0.1  # the share of its first length at which a muscle stops pulling

# Classical Runge-Kutta: how far each stage's slope moves the next probe, and the result.
_PROBE, _WEIGHT = np.array([1 / 2, 1 / 2, 1, 0]), np.array([1 / 6, 1 / 3, 1 / 3, 1 / 6])


class Motion(NamedTuple):
    """What is integrated: the base's angle, the ten free pairs, and the rates of both."""

    angle: Array
    spin: Array
    position: Array
    velocity: Array


def move(arm: Any, position: Array, velocity: Array, turn: Array, muscles: Array) -> Any:
    """One arm's position and velocity, each `[2, 2, 11]`, after one action.

    `arm` holds the constants, `turn` is the signed activation of the base, and `muscles` are the
    activations as `[upper, transverse or lower, compartment]`.
    """
    spoke = _spoke(position)
    spin = _cross(spoke, velocity[:, 0, 0]) / _RADIUS**2
    first = Motion(jnp.arctan2(spoke[1], spoke[0]), spin, position[:, :, 1:], velocity[:, :, 1:])
    stiffness = arm.passive_stiffness + arm.active_stiffness * muscles

    def substep(start: Motion, unused: None) -> tuple[Motion, None]:
        def stage(now: tuple[Motion, Motion], shares: Any) -> tuple[tuple[Motion, Motion], None]:
            probe, change = now
            slope = _slope(arm, probe, turn, stiffness)
            return (_along(start, shares[0], slope), _along(change, shares[1], slope)), None

        begun = start, jax.tree.map(jnp.zeros_like, start)
        (_, change), _ = lax.scan(stage, begun, (TIME_STEP * _PROBE, TIME_STEP * _WEIGHT))
        return _along(start, 1.0, change), None

    return _with_base(lax.scan(substep, first, length=SUBSTEPS)[0])


def _along(start: Motion, time: Any, slope: Motion) -> Motion:
    return jax.tree.map(lambda value, rate: value + time * rate, start, slope)


def _with_base(motion: Motion) -> tuple[Array, Array]:
    """The position and velocity of all 22 masses."""
    spoke = _RADIUS * jnp.stack([jnp.cos(motion.angle), jnp.sin(motion.angle)])
    spokes = jnp.stack([spoke, -spoke], 1)[:, :, None]
    position = jnp.concatenate([_HUB[:, None, None] + spokes, motion.position], 2)
    return position, jnp.concatenate([motion.spin * _perpendicular(spokes), motion.velocity], 2)


def _slope(arm: Any, motion: Motion, turn: Array, stiffness: Array) -> Motion:
    position, velocity = _with_base(motion)
    inner, outer = position[:, :, :-1], position[:, :, 1:]

    def muscle(span: Array, rate: Array, stiff: Array, rest: Any, size: Any) -> tuple[Array, Array]:
        """The unit vector along a muscle, and its tension."""
        length = jnp.sqrt(_dot(span, span))
        unit = span / length[None]
        rest, size = jnp.asarray(rest, float), jnp.asarray(size, float)
        stretch = jnp.maximum(length * (1 / rest) - _SLACK, 0)
        return unit, size * (stiff * stretch + arm.damping * _dot(unit, rate))

    along, tension = muscle(
        outer - inner,
        velocity[:, :, 1:] - velocity[:, :, :-1],
        stiffness[::2],
        _LENGTH[None],
        (_WIDTH**2 / (2 * _LENGTH))[None],
    )
    down, squeeze = muscle(
        outer[:, 1] - outer[:, 0],
        motion.velocity[:, 1] - motion.velocity[:, 0],
        stiffness[1],
        _WIDTH,
        _WIDTH,
    )

    falling, rising = outer[:, 1] - inner[:, 0], outer[:, 0] - inner[:, 1]  # the two diagonals
    area = _cross(falling, rising) / 2
    shortfall = arm.pressure * (jnp.asarray(_AREA, float) - abs(area))
    pressure = (jnp.sign(area) * jnp.sign(shortfall) * jnp.sqrt(abs(shortfall)))[None]
    push_falling, push_rising = (pressure * _perpendicular(d) for d in (falling, rising))

    lengthwise, sideways = _dot(along, motion.velocity), _cross(along, motion.velocity)
    drag_along = (arm.drag_along * abs(lengthwise) * lengthwise)[None]
    drag_across = (arm.drag_across * abs(sideways) * sideways)[None]

    pull, inward = tension[None] * along, squeeze[None] * down
    on_inner = pull + jnp.stack([push_rising, -push_falling], 1)
    force = (
        jnp.stack([push_falling + inward, -push_rising - inward], 1)
        - pull
        - drag_along * along
        - drag_across * _perpendicular(along)
        + jnp.pad(on_inner[:, :, 1:], [(0, 0), (0, 0), (0, 1)])
    )
    falls = jnp.where(position[1] >= arm.surface, arm.gravity, 0)  # under water, it floats
    gravity = jnp.stack([jnp.zeros_like(falls), -falls])
    on_base = on_inner[:, :, 0] + _MASS.item(0) * gravity[:, :, 0]
    torque = arm.torque * turn + _cross(_spoke(position), on_base[:, 0] - on_base[:, 1])
    acceleration = force * (1 / _MASS[None, None, 1:]) + gravity[:, :, 1:]
    return Motion(motion.spin, torque / _INERTIA, motion.velocity, acceleration)


def _spoke(position: Array) -> Array:
    """From the middle of the base to its upper mass."""
    return (position[:, 0, 0] - position[:, 1, 0]) / 2


def _dot(left: Array, right: Array) -> Array:
    return left[0] * right[0] + left[1] * right[1]


def _cross(left: Array, right: Array) -> Array:
    return left[0] * right[1] - left[1] * right[0]


def _perpendicular(vector: Array) -> Array:
    return jnp.stack([-vector[1], vector[0]])
