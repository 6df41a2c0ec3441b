"""gymnax's environments."""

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
from jaxrl_tab.core.protocols import Environment, action_box, blank_action
from jaxrl_tab.core.spaces import NO_BOUND, Box, Discrete, Space
from jaxrl_tab.envs.gymnax_play import space_that_holds

_LIMIT = "max_steps_in_episode"
_NEVER_CALLED = {
    "reset": "move what it does into reset_env",
    "step": "move what it does into step_env",
    "is_truncated": "only a time limit cuts episodes off here, so give max_episode_steps, or "
    "terminate in step_env",
}


def from_gymnax(id_or_env: Any, gamma: float = 1.0, **params: Any) -> Environment:
    """Use a gymnax task, such as CartPole, Acrobot or Pendulum.

    Observations are flattened to a vector, unless they are discrete. The task is first played at
    random, and a dimension that leaves its declared bounds counts as unbounded. Reaching the time
    limit is a cut-off, never a termination. Continuous actions are flattened too, and are clipped
    to their box before the task gets them. It needs the `gymnax` extra.

    Args:
        id_or_env: An id such as `"CartPole-v1"`, or a gymnax environment with no wrapper.
        gamma: The discount, which gymnax does not define.
        **params: Values or sweeps that replace the task's default parameters. `max_episode_steps`
            replaces its time limit.

    Returns:
        An environment. It has no finite model, and so no exact metrics.

    Raises:
        ConfigError: If the task has a wrapper, its own `step`, `reset` or `is_truncated`,
            or a `time` that does not count its steps.
    """
    with naming("from_gymnax"):
        source = _source(id_or_env)
        limit = params.pop("max_episode_steps", _own_limit(source))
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
        for method, remedy in _NEVER_CALLED.items():
            if not getattr(getattr(source, method), "__module__", "").startswith("gymnax."):
                raise ConfigError(f"{source.name} has its own {method}; {remedy}")
        known = self._untraced()
        with jax.ensure_compile_time_eval():
            params = known._params()
            seen, actions = source.observation_space(params), source.action_space(params)
        if not isinstance(actions, kinds.Discrete | kinds.Box):
            raise ConfigError(f"{source.name} has actions of type {type(actions).__name__}")
        if not isinstance(seen, kinds.Discrete | kinds.Box):
            raise ConfigError(f"{source.name} has observations of type {type(seen).__name__}")
        if isinstance(seen, kinds.Discrete):
            space: Space = Discrete(int(seen.n))
        else:
            space = Box(_bound(seen.low, seen.shape), _bound(seen.high, seen.shape))
        with naming(source.name):
            taken = int(actions.n) if isinstance(actions, kinds.Discrete) else self._action_box()
            space = space_that_holds(known.unchecked(spaces=(space, taken)))
        object.__setattr__(self, "spaces", (space, taken))

    @property
    def observation_space(self) -> Space:
        return self.spaces[0]

    @property
    def action_space(self) -> Space:
        taken = self.spaces[1]
        return Discrete(taken) if isinstance(taken, int) else taken

    def reset(self, key: Array) -> tuple[Array, Any]:
        observation, state = self.flat_reset(key)
        return self._typed(observation), state

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        observation, state, reward, terminated = self.flat_step(key, state, action)
        return self._typed(observation), state, reward, terminated

    def flat_reset(self, key: Array) -> tuple[Array, Any]:
        """`reset`, with the observation as a vector, whatever its space."""
        observation, state = _source(self.source).reset_env(key, self._params())
        return jnp.ravel(jnp.asarray(observation)), self._widened(key, state)

    def flat_step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        """`step`, with the observation as a vector, whatever its space."""
        source, params = _source(self.source), self._params()
        if action_box(self):
            action = jnp.reshape(action, source.action_space(params).shape)
        observation, following, reward, terminated, _ = source.step_env(key, state, action, params)
        return (
            jnp.ravel(jnp.asarray(observation)),
            jax.tree.map(_promoted, state, following),
            jnp.asarray(reward, float).reshape(()),
            jnp.asarray(terminated, bool).reshape(()),
        )

    def _widened(self, key: Array, state: Any) -> Any:
        """`state` in types that hold all that steps put in it, as a start of 0 may gain 0.25."""
        state = jax.tree.map(jnp.asarray, state)
        while True:
            later = jax.eval_shape(lambda s: self.flat_step(key, s, blank_action(self))[1], state)
            pairs = list(zip(jax.tree.leaves_with_path(state), jax.tree.leaves(later), strict=True))
            for (path, old), new in pairs:
                if old.shape != new.shape:
                    change = f"has shape {old.shape} after a reset, and {new.shape} after a step"
                    raise ConfigError(f"state{jax.tree_util.keystr(path)} {change}")
            state = jax.tree.map(_promoted, later, state)
            if all(old.dtype == new.dtype for (_, old), new in pairs):
                return state

    def _action_box(self) -> Box:
        with jax.ensure_compile_time_eval():
            box = _source(self.source).action_space(self._params())
        if is_traced((box.low, box.high)):
            raise ConfigError("a parameter that bounds its actions cannot be traced; sweep it")
        return Box(_bound(box.low, box.shape), _bound(box.high, box.shape))

    def _untraced(self) -> Gymnax:
        """This task, with gymnax's defaults for whatever is known only at run time."""
        limit = self.max_episode_steps
        return self.unchecked(
            params={name: value for name, value in self.params.items() if not is_traced(value)},
            max_episode_steps=_own_limit(_source(self.source)) if is_traced(limit) else limit,
            gamma=1.0,
        )

    def _params(self) -> Any:
        defaults, limit = _source(self.source).default_params, self.max_episode_steps
        steps: Any = fields.LARGEST_INTEGER if limit is None else limit
        if isinstance(getattr(defaults, _LIMIT), float):  # its code may not take an integer
            steps = steps * 1.0
        return defaults.replace(**self.params | {_LIMIT: steps})

    def _typed(self, observation: Array) -> Array:
        if isinstance(self.observation_space, Discrete):
            return observation.astype(jnp.int32).reshape(())
        return observation.astype(float)


def _source(id_or_env: Any) -> Any:
    gymnax, source = import_extra("gymnax"), id_or_env
    if not hasattr(base := gymnax.environments.environment.Environment, "is_truncated"):
        raise ConfigError(
            "this release of gymnax takes a time limit for a termination; "
            'run: pip install --upgrade "jaxrl-tab[gymnax]"'
        )
    if isinstance(id_or_env, str):
        if id_or_env not in gymnax.registered_envs:
            raise unknown("id", id_or_env, gymnax.registered_envs)
        source = _made(id_or_env)
    if not isinstance(source, base):
        raise ConfigError(
            f"needs an id or a gymnax environment, with no wrapper; got {source!r:.60}"
        )
    return source


def _own_limit(source: Any) -> int:
    return int(getattr(source.default_params, _LIMIT))


def _promoted(other: Any, value: Any) -> Array:
    """`value` in a type that holds `other` too."""
    if jax.dtypes.issubdtype(jnp.result_type(value), jax.dtypes.prng_key):
        return value
    return jnp.asarray(value, jnp.result_type(other, value))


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
    return tuple(np.where(abs(bound) >= NO_BOUND, np.copysign(np.inf, bound), bound).tolist())
