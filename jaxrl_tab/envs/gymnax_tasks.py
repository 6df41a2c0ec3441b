"""gymnax's environments with discrete actions."""

import dataclasses
import functools
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import clean, is_traced, naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.extras import import_extra
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Box, Discrete, Space

_LIMIT = "max_steps_in_episode"


def from_gymnax(id_or_env: Any, gamma: float = 1.0, **params: Any) -> Environment:
    """A gymnax environment, by id or as an object, with any of its `params` changed or swept.

    Observations are flattened. Its time limit carries over unless `max_episode_steps` is given,
    and reaching it is a cut-off, never a termination.
    """
    with naming("from_gymnax"):
        source = _source(id_or_env)
        limit = params.pop("max_episode_steps", int(getattr(source.default_params, _LIMIT)))
        known = [f.name for f in dataclasses.fields(source.default_params) if f.name != _LIMIT]
        for name, value in params.items():
            if name not in known:
                raise unknown("parameter", name, [*known, "max_episode_steps"])
            with naming(name):
                params[name] = clean(_like(getattr(source.default_params, name)), value)
        return Gymnax(id_or_env, params, gamma=gamma, max_episode_steps=limit)


class Gymnax(Environment):
    """What `from_gymnax` makes. `params` holds those that differ from gymnax's defaults."""

    source: Any = fields.static(doc="A gymnax id or environment.")
    params: Any = fields.declare(fields.Spec(), fields.MISSING)

    # Found once from the values, because shapes follow from them.
    spaces: Any = fields.declare(fields.Spec(static=True), None, init=False, repr=False)

    def validate(self) -> None:
        source, kinds = _source(self.source), import_extra("gymnax").environments.spaces
        fixed = {name: value for name, value in self.params.items() if not is_traced(value)}
        with jax.ensure_compile_time_eval():
            params = source.default_params.replace(**fixed)
            seen, actions = source.observation_space(params), source.action_space(params)
        if not isinstance(actions, kinds.Discrete):
            raise ConfigError(
                f"{source.name} has continuous actions, and agents need discrete ones"
            )
        if not isinstance(seen, kinds.Discrete | kinds.Box):
            raise ConfigError(f"{source.name} has observations of type {type(seen).__name__}")
        if isinstance(seen, kinds.Discrete):
            space: Space = Discrete(int(seen.n))
        else:
            space = Box(_bound(seen.low, seen.shape), _bound(seen.high, seen.shape))
        object.__setattr__(self, "spaces", (space, int(actions.n)))

    @property
    def observation_space(self) -> Space:
        return self.spaces[0]

    @property
    def num_actions(self) -> int:
        return self.spaces[1]

    def reset(self, key: Array) -> tuple[Array, Any]:
        observation, state = _source(self.source).reset_env(key, self._params())
        return self._flat(observation), jax.tree.map(jnp.asarray, state)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        observation, following, reward, terminated, _ = _source(self.source).step_env(
            key, state, action, self._params()
        )
        return (
            self._flat(observation),
            jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), following, state),
            jnp.asarray(reward, float).reshape(()),
            jnp.asarray(terminated, bool).reshape(()),
        )

    def _params(self) -> Any:
        limit = self.max_episode_steps
        changes = self.params | {_LIMIT: fields.LARGEST_INTEGER if limit is None else limit}
        return _source(self.source).default_params.replace(**changes)

    def _flat(self, observation: Array) -> Array:
        if isinstance(self.observation_space, Discrete):
            return jnp.asarray(observation, jnp.int32).reshape(())
        return jnp.asarray(observation, float).ravel()


def _source(id_or_env: Any) -> Any:
    gymnax = import_extra("gymnax")
    if isinstance(id_or_env, str):
        if id_or_env not in gymnax.registered_envs:
            raise unknown("id", id_or_env, gymnax.registered_envs)
        return _made(id_or_env)
    if not isinstance(id_or_env, gymnax.environments.environment.Environment):
        raise ConfigError(f"needs an id or a gymnax environment; got {id_or_env!r:.60}")
    return id_or_env


@functools.cache
def _made(name: str) -> Any:
    with jax.ensure_compile_time_eval():
        return import_extra("gymnax").make(name)[0]


def _like(default: Any) -> fields.Spec:
    """What a parameter with this default accepts."""
    if isinstance(default, bool):
        return fields.FLAG
    return fields.Spec(convert=fields.Range() if isinstance(default, float) else _number_or_array)


def _number_or_array(value: Any) -> Any:
    if isinstance(value, numbers.Real):
        return fields.Range(whole=isinstance(value, numbers.Integral))(value)
    return fields.as_array(value)


def _bound(values: Any, shape: Any) -> tuple[float, ...]:
    """gymnax writes the largest float32 where there is no bound."""
    bound = np.broadcast_to(np.asarray(values, float), shape).ravel()
    unbounded = abs(bound) >= fields.LARGEST_NUMBER
    return tuple(np.where(unbounded, np.copysign(np.inf, bound), bound).tolist())
