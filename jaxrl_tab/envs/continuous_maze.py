"""A maze with continuous positions."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment, discount, time_limit
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step


class ContinuousMaze(Environment):
    """A walk round thin walls in the unit square, with noisy steps, to a rectangular goal.

    Use it to test function approximation on values that are easy to draw and that jump at the
    walls.

    Observations:
        The observation is the position (x, y), and so is the state.

    Actions:
        The actions are evenly spaced directions, counted anticlockwise from +x. Each step goes
        astray by a uniform angle of up to `veer` degrees either way. A step that would meet a wall
        or leave the square goes nowhere.

    Rewards:
        Every step pays −1.

    Ending:
        The episode terminates when a step ends in the goal.
    """

    walls: Any = fields.array(((0, 0.5, 0.6, 0.5),), doc="Line segments, each (x1, y1, x2, y2).")
    start: Any = fields.array((0.1, 0.1), doc="Where episodes begin, as (x, y).")
    goal: Any = fields.array((0, 0.8, 0.2, 1), doc="A rectangle, as (left, bottom, right, top).")
    directions: int = fields.integer(8, 2, 360, static=True, doc="Number of actions.")
    stride: float = fields.number(0.1, high=1, above=0, doc="Length of a step.")
    veer: float = fields.number(30.0, 0, 180, doc="Most degrees by which a step goes astray.")
    gamma: float = discount(0.95)
    max_episode_steps: int | None = time_limit(200)

    def validate(self) -> None:
        if self.walls.size and self.walls.shape[1:] != (4,):
            raise self.error("walls", f"must be rows of four numbers; got shape {self.walls.shape}")
        for name, size in (("start", 2), ("goal", 4)):
            value = getattr(self, name)
            if value.shape != (size,):
                raise self.error(name, f"must be {size} numbers; got shape {value.shape}")
            if not is_traced(value) and ((value < 0) | (value > 1)).any():
                raise self.error(name, f"must lie in the unit square; got {value.tolist()}")
        if not is_traced(self.goal) and (self.goal[:2] >= self.goal[2:]).any():
            raise self.error("goal", f"is empty; got {self.goal.tolist()}")

    @property
    def observation_space(self) -> Box:
        return Box((0.0, 0.0), (1.0, 1.0))

    @property
    def num_actions(self) -> int:
        return self.directions

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.asarray(self.start, float)
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        astray = jax.random.uniform(key, dtype=jnp.float32, minval=-1).astype(float) * self.veer
        angle = np.pi / 180 * (jnp.asarray(action, float) * (360 / self.directions) + astray)
        aim = state + self.stride * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
        walls = jnp.asarray(self.walls, float).reshape(-1, 2, 2)
        meets = jax.vmap(_meet, (None, 0))(jnp.stack([state, aim]), walls)
        state = jnp.where(jnp.any(meets) | jnp.any((aim < 0) | (aim > 1)), state, aim)
        corner, opposite = jnp.asarray(self.goal, float).reshape(2, 2)
        arrived = jnp.all((state >= corner) & (state <= opposite))
        return state, state, jnp.asarray(-1, float), arrived


def _meet(step: Array, wall: Array) -> Array:
    """Whether the step touches or crosses the wall, unless it begins on the wall's line."""

    def sides(line: Array, ends: Array) -> tuple[Array, ...]:
        (dx, dy), (x, y) = line[1] - line[0], line[0]
        return tuple(jnp.sign(dx * (end[1] - y) - dy * (end[0] - x)) for end in ends)

    (before, after), (first, second) = sides(wall, step), sides(step, wall)
    return (before != 0) & (before != after) & (first != second)
