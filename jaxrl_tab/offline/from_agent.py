"""From what an agent has learned to a fixed policy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.agents.policy_gradient import PolicyGradient
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment, state_count
from jaxrl_tab.core.random import Purpose
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.engines.single import check_key
from jaxrl_tab.features import Features, Tabular
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.carry import Run
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task, is_drawn
from jaxrl_tab.offline.policy import LearnedPolicy, packed
from jaxrl_tab.policies import Greedy, Policy
from jaxrl_tab.weights import Weights

_MOST_TABULATED = 2**22


def learned_policy(
    env: Environment,
    agent: Agent,
    learned: Any,
    policy: Policy = Greedy(),  # noqa: B008
    *,
    key: Array | None = None,
) -> LearnedPolicy:
    """Turn what a control agent has learned into a fixed policy, to evaluate or to follow.

    Planners, prediction agents, studies and `rl.collect` all take the result. It never takes an
    illegal action. The weights of a policy-gradient agent are preferences, so `Softmax()` gives the
    policy that it learned, and `Greedy()` that policy's likeliest action.

    Args:
        env: The environment that the agent learned in, with no sweep.
        agent: The agent, with no sweep. `result.components(...)` gives both.
        learned: The `Run` from `rl.run`, or `[feature, action]` weights: an array, or one run's
            `weights` from a study, whose padding is dropped. An agent that is neither linear nor
            tabular needs the `Run`, and discrete states.
        policy: How to choose from the action values. By default the best share all probability.
        key: The run's key. It is needed only if the values depend on what the run drew, as with
            `RandomMatrix`, and neither a `Run` nor the `seed` of a study's weights tells that.

    Returns:
        The policy, an `rl.offline.LearnedPolicy`.

    Raises:
        ConfigError: If the weights are not finite, do not fit, or do not give action values.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> env, agent = rl.envs.CliffWalking(), rl.agents.QLearning()
        >>> weights = [[0.0, 2.0, 2.0, 1.0]] * 48
        >>> policy = rl.learned_policy(env, agent, weights, rl.policies.EpsilonGreedy(0.5))
        >>> print(policy.at(36, legal=jnp.ones(4, bool)))
        [0.125 0.375 0.375 0.125]
    """
    check_one_setting("env", env, Environment)
    check_one_setting("agent", agent, Agent)
    if agent.predicts:
        cause = "learns the state values of a given policy, and no action values to choose from"
        raise ConfigError(f"agent: {type(agent).__name__} {cause}")
    if key is not None:
        check_key(key)
    elif (seed := getattr(learned, "coords", {}).get("seed")) is not None and not seed.ndim:
        key = jax.random.key(np.uint32(seed.item()))
    state = learned.agent_state if isinstance(learned, Run) else None
    space = env.observation_space
    states = space.size if isinstance(space, Discrete) else None
    if (features := _features_of(agent)) is None:
        _check_has_values(agent, state, states)
        return LearnedPolicy(_tabulated(_Estimate(env, agent, None, state), key), policy)
    given = learned if state is None else agent.weights(state)
    weights = _fitted(given, (features.size(env), env.num_actions))
    if type(features) is Tabular:
        return LearnedPolicy(weights, policy)
    estimate = _Estimate(env, agent, weights, state)
    # A table is quick to act on, and keeps its ties when a planner works in a higher precision.
    if states and states * env.num_actions <= _MOST_TABULATED:
        return LearnedPolicy(_tabulated(estimate, key), policy)
    run = estimate.run(_key_for(estimate, key))
    env_key = run.streams[Purpose.DRAW] if is_drawn(env) else None
    return LearnedPolicy(weights, policy, features, env, env_key, packed(estimate.drawn(run)))


class _Estimate(NamedTuple):
    """An agent's action values, from its linear `weights` or else from its final `state`."""

    env: Environment
    agent: Any
    weights: Array | None
    state: Any

    def run(self, key: Array) -> Interaction:
        return Interaction(Task(self.env, self.agent, Budget()), key)

    def drawn(self, run: Interaction) -> Any:
        return (run.first_agent_state() if self.state is None else self.state).drawn

    def at(self, key: Array, observation: Array) -> Array:
        run = self.run(key)
        if self.weights is None:
            return self.agent.values(run.env, self.state, observation)
        active = self.agent.features.encode(run.env, observation, self.drawn(run))
        return Weights(jnp.asarray(self.weights, float)).read(active).values

    def table(self, key: Array) -> Array:
        states = jnp.arange(state_count(self.env, "a table"), dtype=jnp.int32)
        return jax.vmap(self.at, (None, 0))(key, states)


_table = jit_if_built_in(_Estimate.table)


def _features_of(agent: Agent) -> Features | None:
    """The features that turn its `weights` into action values or preferences, if any do."""

    def inherits(base: type, *methods: str) -> bool:
        return all(getattr(type(agent), name) is getattr(base, name) for name in methods)

    if isinstance(agent, LinearAgent) and inherits(LinearAgent, "encode", "read", "weights"):
        is_linear = inherits(LinearAgent, "values") or inherits(PolicyGradient, "values")
        return agent.features if is_linear else None
    return Tabular() if inherits(TabularAgent, "values") else None


def _check_has_values(agent: Agent, state: Any, states: int | None) -> None:
    """Refuse an agent that is not linear, unless its own `values` can fill a table."""
    name = type(agent).__name__
    if type(agent).values is Agent.values:
        raise ConfigError(f"agent: {name} has no `values` to choose from; write that method")
    if states is None:
        raise ConfigError(
            f"agent: the values of {name} are not linear in features, and no table can hold them "
            "for continuous observations; give rl.policies.Rule a function that calls agent.values"
        )
    if state is None:
        cause = f"the weights of {name} alone do not give its action values"
        raise ConfigError(f"learned: {cause}; give the Run that rl.run returns")


def _fitted(weights: Any, shape: tuple[int, int]) -> Any:
    """One run's finite weights of this `shape`, without the NaN that a study pads them with."""
    if hasattr(weights, "data_vars") or hasattr(weights, "_fields"):
        cause = f"must be a Run or an array of weights; got a {type(weights).__name__}"
        raise ConfigError(f"learned: {cause}")
    if hasattr(weights, "dims"):
        if others := [str(name) for name in weights.dims if name not in ("feature", "action")]:
            advice = "select one, as in result.one_run(...).weights"
            raise ConfigError(f"learned: holds runs along {', '.join(others)}; {advice}")
        weights = weights.transpose("feature", "action", missing_dims="ignore").values
    with naming("learned"):
        if isinstance(weights, np.ndarray | jax.Array) and not is_traced(weights):
            weights = _without_padding(np.asarray(weights))
        weights = fields.as_array(weights)
        if weights.shape != shape:
            raise ConfigError(f"this agent's weights have shape {shape} here; got {weights.shape}")
    return weights


def _without_padding(table: np.ndarray) -> np.ndarray:
    """It is cut where its numbers end, so that the weights of another setting will not fit."""
    if table.dtype.kind != "f" or np.isfinite(table).all():
        return table
    ends = np.argwhere(~np.isnan(table)).max(0, initial=0) + 1
    if not np.isfinite(table := table[*map(slice, ends)]).all():
        raise ConfigError("the weights are not all finite, as in a diverged or unfinished run")
    return table


def _tabulated(estimate: _Estimate, key: Array | None) -> Array:
    table = _table(estimate, _key_for(estimate, key))
    if table.shape[1:] != (estimate.env.num_actions,):
        raise ConfigError("agent: its `values` must give a value for each action")
    return table


def _key_for(estimate: _Estimate, key: Array | None) -> Array:
    """The run's `key`. If that is unknown any will do, provided that the values do not use it."""
    if key is not None:
        return jax.random.clone(key)
    return key_if_unused(estimate.at, lambda key: estimate.run(key).env)


def key_if_unused(
    at: Callable[[Array, Array], Any], env_of: Callable[[Array], Environment]
) -> Array:
    """Some key, provided that `at(key, observation)` does not depend on which."""
    key = jax.random.key(0)

    def first_observation() -> Array:
        observation = env_of(key).reset(jax.random.key(0))[0]
        at(key, observation)  # so that any other fault is raised here
        return observation

    observation = jax.eval_shape(first_observation)
    try:  # `vmap` refuses to leave unbatched what depends on the batch
        jax.eval_shape(jax.vmap(at, (0, None), out_axes=None), key[None], observation)
    except ValueError:
        raise ConfigError(
            "key: is required, as the values depend on what the features or the environment drew "
            "for the run; give the key that the run had, which in a study is jax.random.key(seed)"
        ) from None
    return key
