"""From what an agent has learned to a fixed policy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.agents.policy_gradient import PolicyGradient
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.random import Purpose, with_key
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.engines.single import _check_key
from jaxrl_tab.engines.stages import without_keys
from jaxrl_tab.features import Features, Tabular
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction, Run
from jaxrl_tab.loop.task import Task
from jaxrl_tab.offline.policy import LearnedPolicy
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
        >>> import jaxrl_tab as rl
        >>> env, agent = rl.envs.CliffWalking(), rl.agents.QLearning()
        >>> weights = [[0.0, 2.0, 2.0, 1.0]] * 48
        >>> policy = rl.learned_policy(env, agent, weights, rl.policies.EpsilonGreedy(0.5))
        >>> print(policy.tabulate(env)[0])
        [0.125 0.375 0.375 0.125]
    """
    check_one_setting("env", env, Environment)
    check_one_setting("agent", agent, Agent)
    if agent.predicts:
        cause = "learns the state values of a given policy, and no action values to choose from"
        raise ConfigError(f"agent: {type(agent).__name__} {cause}")
    if key is not None:
        _check_key(key)
    elif (seed := getattr(learned, "coords", {}).get("seed")) is not None and not seed.ndim:
        key = jax.random.key(np.uint32(seed.item()))
    state = learned.agent_state if isinstance(learned, Run) else None
    space = env.observation_space
    states = space.size if isinstance(space, Discrete) else None

    def begun(key: Array) -> Interaction:
        return Interaction(Task(env, agent, Budget()), key)

    if (features := _features_of(agent)) is None:
        _check_has_values(agent, state, states)
        table = _tabulated(lambda key, at: agent.values(begun(key).env, state, at), env, key)
        return LearnedPolicy(table, policy)

    given = learned if state is None else agent.weights(state)
    weights = _fitted(given, (features.size(env), env.num_actions))
    if type(features) is Tabular:
        return LearnedPolicy(weights, policy)

    def drawn(key: Array) -> Any:
        return (begun(key).first_agent_state() if state is None else state).drawn

    def values(key: Array, observation: Array) -> Array:
        active = features.encode(begun(key).env, observation, drawn(key))
        return Weights(jnp.asarray(weights, float)).read(active).values

    # A table is quick to act on, and keeps its ties when a planner works in a higher precision.
    if states and states * env.num_actions <= _MOST_TABULATED:
        return LearnedPolicy(_tabulated(values, env, key), policy)
    key = _key_for(values, env, key)
    arrays = jax.tree.leaves(without_keys(drawn(key)))
    own_env = with_key(env.draw, begun(key).streams[Purpose.DRAW])
    by_place = {str(place): array for place, array in enumerate(arrays)}
    return LearnedPolicy(weights, policy, features, own_env, by_place or None)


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
        table = weights.transpose("feature", "action", missing_dims="ignore").values
        weights = _without_padding(table, shape)
    with naming("learned"):
        if isinstance(weights, np.ndarray | jax.Array) and not is_traced(weights):
            _check_not_diverged(np.asarray(weights))
        weights = fields.as_array(weights)
        if weights.shape != shape:
            raise ConfigError(f"this agent's weights have shape {shape} here; got {weights.shape}")
    return weights


def _without_padding(table: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Padding is left on unless it begins where `shape` ends, so that another setting's fails."""
    if table.ndim != 2 or np.isnan(table).all():
        return table
    rows, columns = (np.argwhere(~np.isnan(table)).max(0) + 1).tolist()
    return table[:rows, :columns]


def _check_not_diverged(weights: np.ndarray) -> None:
    if weights.dtype.kind == "f" and not np.isfinite(weights).all():
        raise ConfigError("the weights are not all finite, as in a diverged or unfinished run")


def _tabulated(values: Callable[[Array, Array], Array], env: Environment, key: Any) -> Array:
    """`values(key, state)` for every state."""
    space: Any = env.observation_space
    key, states = _key_for(values, env, key), jnp.arange(space.size, dtype=jnp.int32)
    table = jax.jit(jax.vmap(values, (None, 0)))(key, states)
    if table.shape != (space.size, env.num_actions):
        raise ConfigError("agent: its `values` must give a value for each action")
    return table


def _key_for(values: Callable[[Array, Array], Array], env: Environment, key: Any) -> Array:
    """The run's `key`. If that is unknown any will do, provided that `values` do not use it."""
    if key is not None:
        return key
    key = jax.random.key(0)
    observation = jax.eval_shape(lambda: env.draw(key).prepare().reset(key)[0])
    found = []

    @jax.custom_batching.custom_vmap
    def watched(values: Array) -> Array:
        return values

    @watched.def_vmap
    def _(runs: int, is_batched: Any, values: Array) -> tuple[Array, bool]:
        found.append(is_batched[0])
        return values, is_batched[0]

    jax.eval_shape(jax.vmap(lambda *a: watched(values(*a)), (0, None)), key[None], observation)
    if any(found):
        raise ConfigError(
            "key: is required, as the values depend on what the features or the environment drew "
            "for the run; give the key that the run had, which in a study is jax.random.key(seed)"
        )
    return key
