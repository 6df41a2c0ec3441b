"""Puddle world."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment, time_limit
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step

GOAL, RADIUS = 0.95, 0.1
_MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
# The two ends of each puddle's center line, which runs along an axis.
_FROM, _TO = np.array([(0.1, 0.75), (0.45, 0.4)]), np.array([(0.45, 0.75), (0.45, 0.8)])


class PuddleWorld(Environment):
    """A noisy walk across the unit square to its top right corner, round two costly puddles.

    Use it to test function approximation on values that change sharply in a small region. It has no
    finite model.

    Observations:
        The observation is the position (x, y), and so is the state. Unless `start` is given, an
        episode begins anywhere outside the goal, uniformly.

    Actions:
        0 to 3 move up, right, down and left by `stride`. Normal noise is added along both axes, and
        the edges of the square stop a move.

    Rewards:
        Every step pays −1, less `penalty` times the depth at which it ends in each puddle. The
        puddles reach 0.1 from the lines (0.1, 0.75)–(0.45, 0.75) and (0.45, 0.4)–(0.45, 0.8).

    Ending:
        The episode terminates when x and y are both at least 0.95.

    References:
        Sutton (1996), *Generalization in Reinforcement Learning: Successful Examples Using Sparse
        Coarse Coding*.
    """

    start: Any = fields.array(None, doc="Where episodes begin, as (x, y); None for anywhere.")
    stride: float = fields.number(0.05, high=1, above=0, doc="Length of a move.")
    noise: float = fields.number(0.01, 0, doc="Standard deviation of the noise along each axis.")
    penalty: float = fields.number(400.0, 0, doc="Cost for each unit of depth in a puddle.")
    overlap: str = fields.choice(
        "both", ("both", "deeper"), doc="Which puddles count where they overlap."
    )
    max_episode_steps: int | None = time_limit(5000)

    def validate(self) -> None:
        if (start := self.start) is None:
            return
        if start.shape != (2,):
            raise self.error("start", f"must be 2 numbers; got shape {start.shape}")
        if not is_traced(start) and (start.min() < 0 or start.max() > 1 or start.min() >= GOAL):
            cause = "must lie in the unit square, outside the goal"
            raise self.error("start", f"{cause}; got {start.tolist()}")

    @property
    def observation_space(self) -> Box:
        return Box((0.0, 0.0), (1.0, 1.0))

    @property
    def num_actions(self) -> int:
        return len(_MOVES)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = _outside_the_goal(key) if self.start is None else jnp.asarray(self.start, float)
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        noise = self.noise * jax.random.normal(key, (2,), jnp.float32).astype(float)
        state = jnp.clip(state + self.stride * jnp.asarray(_MOVES, float)[action] + noise, 0, 1)
        nearest = jnp.clip(state[None], jnp.asarray(_FROM, float), jnp.asarray(_TO, float))
        depths = jnp.maximum(RADIUS - jnp.linalg.norm(state[None] - nearest, axis=1), 0)
        depth = depths.sum() if self.overlap == "both" else depths.max()
        return state, state, -1 - self.penalty * depth, jnp.all(state >= GOAL)


def _outside_the_goal(key: Array) -> Array:
    """A uniform point of all that lies left of the goal, or of the strip below it."""
    share, height = jax.random.uniform(key, (2,), jnp.float32).astype(float)
    area = share * (1 - (1 - GOAL) ** 2)
    below = jnp.stack([GOAL + (area - GOAL) / GOAL, GOAL * height])
    return jnp.where(area < GOAL, jnp.stack([area, height]), below)
