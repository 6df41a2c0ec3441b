"""Mountain car."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, time_limit
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step

LEFT_WALL, GOAL, TOP_SPEED = -1.2, 0.5, 0.07


class MountainCar(Environment):
    """An underpowered car that must swing back and forth to climb out of a valley.

    It is the textbook's test of control with function approximation. It has no finite model.

    Observations:
        The observation is (position, velocity), and so is the state. The position lies from −1.2 to
        0.5, and the velocity from −0.07 to 0.07. An episode starts at rest, at a uniform position
        from −0.6 to −0.4.

    Actions:
        0 pushes left, 1 coasts and 2 pushes right. The wall on the left stops the car.

    Rewards:
        Every step pays −1.

    Ending:
        The episode terminates when the position reaches 0.5.

    Examples:
        A JAX function takes its random numbers from a key, so the same key gives the same start.

        >>> import jax
        >>> import jaxrl_tab as rl
        >>> env, key = rl.envs.MountainCar(), jax.random.key(0)
        >>> observation, state = env.reset(key)
        >>> observation, state, reward, terminated = env.step(key, state, 2)
        >>> observation.shape, float(reward), bool(terminated)
        ((2,), -1.0, False)

    References:
        Sutton and Barto (2018), Example 10.1.
    """

    force: float = fields.number(0.001, 0, doc="Acceleration from the engine.")
    gravity: float = fields.number(0.0025, 0, doc="Acceleration on the steepest slope.")
    max_episode_steps: int | None = time_limit(5000)

    @property
    def observation_space(self) -> Box:
        return Box((LEFT_WALL, -TOP_SPEED), (GOAL, TOP_SPEED))

    @property
    def num_actions(self) -> int:
        return 3

    def reset(self, key: Array) -> tuple[Array, Array]:
        position = jax.random.uniform(key, dtype=jnp.float32, minval=-0.6, maxval=-0.4)
        state = jnp.array([position, 0], float)
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, action=action)
        position, velocity = state
        push = self.force * (jnp.asarray(action, float) - 1)
        velocity += push - self.gravity * jnp.cos(3 * position)
        velocity = jnp.clip(velocity, -TOP_SPEED, TOP_SPEED)
        position = jnp.clip(position + velocity, LEFT_WALL, GOAL)
        state = jnp.stack([position, jnp.where(position <= LEFT_WALL, 0, velocity)])
        return state, state, jnp.asarray(-1, float), position >= GOAL
