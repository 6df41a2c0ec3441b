"""Control from state values, by looking one step ahead through the environment."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.gaussian_process import GPControl
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Clock, Decision, Environment, model_or_none
from jaxrl_tab.kernels import GPTDState
from jaxrl_tab.policies import Situation


class LookaheadGPTD(GPControl):
    """GPTD that acts on each action's reward plus its successor's value.

    Use it for control where actions are many, as it learns state values only. The environment needs
    a finite model, or a state that is its observation.

    References:
        Engel, Szabo and Volkinshtein (2005), *Learning to Control an Octopus Arm with Gaussian
        Process Temporal Difference Methods*.
    """

    def check(self, env: Environment) -> None:
        super().check(env)
        jax.eval_shape(lambda: _check_observed(env.draw(jax.random.key(0))))

    def act(
        self, env: Environment, state: GPTDState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        trying, choosing = jax.random.split(key)
        values = look_ahead(env, lambda seen: self.outlook(env, state, seen), trying, observation)
        situation = Situation(observation, values, env.legal_actions(observation), clock)
        return self.policy.decide(choosing, situation)

    def values(self, env: Environment, state: GPTDState, observation: Array) -> Array:
        """Each action's value by lookahead. `posterior` gives the state's own."""

        def mean(seen: Array) -> Array:
            return self.posterior(env, state, seen)[0]

        return look_ahead(env, mean, jax.random.key(0), observation)

    def step_cost(self, env: Environment) -> float:
        return super().step_cost(env) + env.num_actions * env.step_cost


def look_ahead(
    env: Environment, value: Callable[[Array], Array], key: Array, observation: Array
) -> Array:
    """r + γ·`value`(s′) for each action.

    A finite model gives its expectation. Otherwise each action is tried once, with the same noise.
    """

    def backed_up(successor: Array, reward: Array, terminated: Array) -> Array:
        return reward + jnp.where(terminated, 0, env.gamma * value(successor))

    def tried(action: Array) -> Array:
        successor, _, reward, terminated = env.step(key, observation, action)
        return backed_up(successor, reward, terminated)

    if (model := model_or_none(env)) is None:
        return jax.vmap(tried)(jnp.arange(env.num_actions, dtype=jnp.int32))
    tables = model.probability, model.next_state, model.reward, model.terminated
    probability, *outcomes = (jnp.asarray(table)[observation] for table in tables)
    return jnp.sum(probability * jax.vmap(jax.vmap(backed_up))(*outcomes), axis=1)


def _check_observed(env: Environment) -> None:
    """An agent sees only observations, so it can step from one only if that is the whole state."""
    if model_or_none(env) is None:
        observation, state = env.reset(jax.random.key(0))
        if observation is not state:
            raise ConfigError(
                f"env: to look ahead, {type(env).__name__} needs a finite model, "
                "or `reset` and `step` that return one array as both observation and state"
            )
