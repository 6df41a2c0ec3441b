"""Sampling from a finite model."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import has_users_code, jit_if_built_in
from jaxrl_tab.core.component import is_traced, naming, structure_of
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.kernels.actions import cumulative


class FiniteEnvironment(Environment, base=True):
    """The base of tasks that are defined by their model alone.

    Subclass it and write `model`. Sampling, legal actions and the numbers of states and actions all
    follow from that, and the observation is the state. Choose it over `FiniteMDP` when the tables
    depend on fields that you want to sweep.

    Examples:
        A coin is tossed until it shows heads, and each toss costs 1.

        >>> import jaxrl_tab as rl
        >>> class Coin(rl.envs.FiniteEnvironment):
        ...     heads: float = rl.fields.number(0.5, 0, 1)
        ...
        ...     def model(self):
        ...         return rl.Model.of(
        ...             probability=[1 - self.heads, self.heads],
        ...             next_state=[[[0, 1]], [[1, 1]]],
        ...             reward=-1.0,
        ...             terminal=[False, True],
        ...         )
        >>> Coin().observation_space
        Discrete(size=2)
    """

    def model(self) -> Model:
        """Build the task's tables.

        Write it with `jax.numpy`, and with no Python `if` on a field that is not static, so that
        one compiled program serves every value of such a field.

        Returns:
            The `rl.Model` of the task, which `rl.Model.of` is the easiest way to make.
        """
        raise NotImplementedError

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self._shape[0])

    @property
    def num_actions(self) -> int:
        return self._shape[1]

    @property
    def _shape(self) -> tuple[int, ...]:
        return (_model_shape if has_users_code(self) else _built_in_shape)(*structure_of(self))

    def prepare(self) -> Sampler:
        model = self.model()
        return Sampler(
            model,
            bounds=cumulative(model.probability),
            starts=model.start_states,
            start_bounds=cumulative(model.start_probability),
            successor=2 * model.next_state + model.terminated.astype(jnp.int32),
            gamma=self.gamma,
            max_episode_steps=self.max_episode_steps,
        )

    def starting_anywhere(self) -> Sampler:
        sampler = self.prepare()
        allowed = ~sampler.tables.terminal
        states = jnp.arange(len(allowed), dtype=jnp.int32)
        return sampler.unchecked(starts=states, start_bounds=cumulative(allowed.astype(float)))

    def reset(self, key: Array) -> tuple[Array, Any]:
        return _reset(self, key)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        check_step(self, state=state, action=action)
        return _step(self, key, state, action)

    def legal_actions(self, observation: Array) -> Array | None:
        check_step(self, state=observation)
        legal = self.model().legal
        return None if legal is None else jnp.asarray(legal)[observation]


def check_step(env: Any, **numbers: Any) -> None:
    """Refuse a plain `state` or `action` that is out of range, which JAX would clamp or wrap."""
    for name, number in numbers.items():
        if not is_traced(number):
            count = env.num_actions if name == "action" else env.observation_space.size
            with naming(f"{type(env).__name__}: {name}"):
                for extreme in (np.min(number), np.max(number)):
                    fields.Range(0, count - 1, whole=True)(extreme.item())


def _model_shape(structure: Any, leaves: tuple[Any, ...]) -> tuple[int, ...]:
    # A new function each time, as JAX keeps the trace of one that it has seen.
    return jax.eval_shape(lambda env: env.model(), structure.unflatten(leaves)).probability.shape


_built_in_shape = functools.lru_cache(256)(_model_shape)  # a sweep asks for each environment


def _sampler(env: FiniteEnvironment) -> Environment:
    """A subclass that takes its own steps prepares to itself, and may still call `super().step`."""
    return FiniteEnvironment.prepare(env) if (ready := env.prepare()) is env else ready


# Compiled, so that a call from plain Python does not build the model piece by piece.
_reset = jit_if_built_in(lambda env, key: _sampler(env).reset(key))
_step = jit_if_built_in(lambda env, key, state, action: _sampler(env).step(key, state, action))


class Sampler(FiniteEnvironment):
    """A model laid out for sampling. `successor` packs the next state and the termination bit."""

    tables: Model
    bounds: Array
    starts: Array
    start_bounds: Array
    successor: Array

    def model(self) -> Model:
        return self.tables

    def prepare(self) -> Sampler:
        return self

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.tables.probability.shape

    def reset(self, key: Array) -> tuple[Array, Array]:
        position = _search(key, self.start_bounds)
        state = jnp.asarray(self.starts)[position].astype(jnp.int32)
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        check_step(self, state=state, action=action)
        noise_key = None
        if self.tables.reward_std is not None:
            key, noise_key = jax.random.split(key)
        outcome = state, action, _search(key, self.bounds, state, action)
        successor = jnp.asarray(self.successor)[outcome]
        reward = jnp.asarray(self.tables.reward)[outcome]
        if self.tables.reward_std is not None and noise_key is not None:
            reward += jnp.asarray(self.tables.reward_std)[outcome] * jax.random.normal(noise_key)
        return successor >> 1, successor >> 1, reward, (successor & 1) == 1


def _search(key: Array, bounds: Array, *row: Array) -> Array:
    """Sample a position along the last axis of `bounds[*row]`, by bisection."""
    bounds, first, count = jnp.asarray(bounds), jnp.int32(0), bounds.shape[-1]
    if count == 1:
        return first
    chance = jax.random.uniform(key, dtype=jnp.float32).astype(bounds.dtype)
    while count > 1:
        half = count // 2
        first = jnp.where(bounds[*row, first + (half - 1)] <= chance, first + half, first)
        count -= half
    return first
