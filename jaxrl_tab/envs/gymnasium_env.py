"""The class that `to_gymnasium` returns. Importing this module needs Gymnasium."""

from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment, action_box, applied_action
from jaxrl_tab.core.spaces import Discrete, Space
from jaxrl_tab.envs.switching import Switching, handed_over


class GymnasiumEnv(gymnasium.Env):
    """Keeps the state and the clock that the pure environment leaves to its caller."""

    def __init__(self, env: Environment) -> None:
        limit = env.max_episode_steps
        self._limit = None if limit is None else int(limit)
        self.action_space = _converted(action_box(env) or Discrete(env.num_actions))
        self.observation_space = _converted(env.observation_space)
        self._env, self._running = jax.device_put(env), False
        self._total_steps = 0  # over all episodes, for a task that changes with time

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, self._state, legal = _reset(self._env, self._total_steps, self._words())
        self._steps, self._running = 0, True
        return self._shown(observation, legal)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("call reset first, and after each episode")
        is_continuous = isinstance(self.action_space, gymnasium.spaces.Box)
        action = self._vector(action) if is_continuous else self._legal_choice(action)
        observation, self._state, reward, terminated, is_stranded, legal = _step(
            self._env, self._total_steps, self._words(), self._state, action
        )
        self._total_steps += 1
        self._steps, terminated = self._steps + 1, bool(terminated)
        truncated = not terminated and (self._steps == self._limit or bool(is_stranded))
        self._running = not (terminated or truncated)
        observation, info = self._shown(observation, legal)
        if legal is not None:
            info["action_taken"] = int(action)
        return observation, float(reward), terminated, truncated, info

    def _vector(self, action: Any) -> np.ndarray:
        with naming("action"):
            vector = fields.as_array(action).astype(float)
        if vector.shape != (shape := self.action_space.shape):
            raise ConfigError(f"action: must have shape {shape}; got {vector.shape}")
        return vector

    def _legal_choice(self, action: Any) -> np.int32:
        if not self.action_space.contains(np.asarray(action)):
            raise ConfigError(f"action: must be in {self.action_space}; got {action!r}")
        if self._legal is not None and not self._legal[action]:
            # Gymnasium lets any action be taken. Standing still would add a choice to the task.
            allowed = np.flatnonzero(self._legal)
            action = allowed[abs(allowed - int(action)).argmin()]
        return np.int32(action)

    def _words(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _shown(self, observation: Array, legal: Array | None) -> tuple[Any, dict[str, Any]]:
        self._legal = None if legal is None else np.asarray(legal)
        info = {} if self._legal is None else {"action_mask": self._legal.astype(np.int8)}
        return np.array(observation, self.observation_space.dtype)[()], info


def _converted(space: Space) -> Any:
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.size)
    return gymnasium.spaces.Box(*np.array(space, np.float32))


def _key(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@jax.jit
def _reset(env: Environment, step: Array, words: Array) -> tuple[Any, ...]:
    env = env.at_step(step)
    observation, state = env.reset(_key(words))
    return observation, state, env.legal_actions(observation)


@jax.jit
def _step(
    env: Environment, step: Array, words: Array, state: Any, action: Array
) -> tuple[Any, ...]:
    now, following = env.at_step(step), env.at_step(step + 1)
    key, is_stranded = _key(words), jnp.bool(False)
    observation, state, reward, terminated = now.step(key, state, applied_action(now, action))
    if isinstance(following, Switching):
        state, is_stranded = handed_over(following, observation, state, jax.random.fold_in(key, 1))
    return observation, state, reward, terminated, is_stranded, following.legal_actions(observation)
