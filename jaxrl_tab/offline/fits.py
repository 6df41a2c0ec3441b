"""Fitting linear values to a log. The action values come from the batch agents' own `fit`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.agents.batch import (
    LSPI,
    MOST_FEATURES_KEPT,
    BatchAgent,
    FittedQIteration,
    Samples,
    shapes_of_features,
)
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.agents.lstd import LSTD
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.machine import usable_memory
from jaxrl_tab.core.protocols import Clock, Environment
from jaxrl_tab.core.random import Purpose
from jaxrl_tab.engines.single import check_key
from jaxrl_tab.features import Features, Tabular, as_vector
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task, is_drawn
from jaxrl_tab.offline.checked_logs import check_log, check_order, check_probabilities
from jaxrl_tab.offline.from_agent import key_if_unused
from jaxrl_tab.offline.in_turn import jit_in_turn
from jaxrl_tab.offline.memory import if_it_fits
from jaxrl_tab.offline.policy import LearnedPolicy, packed
from jaxrl_tab.offline.targets import checked_policy, ratio
from jaxrl_tab.offline.transitions import Transitions
from jaxrl_tab.policies import Greedy
from jaxrl_tab.weights.fitting import STEPS_AT_ONCE, Log, Progress, settled, solver
from jaxrl_tab.weights.rows import Rows

_MOST_IN_A_SYSTEM = 2**26  # numbers. One this large takes seconds to factor
_COPIES = 4  # of a system, while it is summed and factored
_REFINEMENTS, _REFINED = 20, 1e-4
_FEWEST_STEPS_IN_TURN = 2048  # LSTD is done sooner with all the shorter logs at once


class Fit(NamedTuple):
    """Linear values that were fitted to a log.

    Attributes:
        weights: `[feature, action]`, or `[feature]` for the state values from `lstd`.
        iterations: How many were done. The last one of a fit that converged only confirms it.
        converged: Whether the values at the logged steps stopped changing. If not, the weights are
            the last iteration's, and may be one of a cycle or not be finite.
        policy: The policy that is greedy in these action values, to evaluate or to follow. It is
            `None` for state values.
    """

    weights: Array
    iterations: Array
    converged: Array
    policy: LearnedPolicy | None


def lspi(
    env: Environment,
    features: Features,
    logged: Transitions,
    *,
    policy: Any = Greedy(),  # noqa: B008
    iterations: int = 20,
    tolerance: float = 1e-4,
    regularization: float = 1e-6,
    initial_weights: Any = None,
    key: Array | None = None,
) -> Fit:
    """Find a policy from a log by least-squares policy iteration, as a pure JAX function.

    It repeats w = A⁻¹Σφr, with A = Σφ(φ − γφ′)ᵀ, where φ′ is greedy among the legal actions. It
    takes few iterations, but each solves for all the weights at once, which may number 8,192.

    Args:
        env: The task, with no sweep. It gives the legal actions and the features' bounds.
        features: What the values are linear in.
        logged: One log, whose steps may come from any policy and in any order.
        policy: The policy whose action values are fitted. A fixed one makes this LSTDQ.
        iterations: The most to do.
        tolerance: It stops when no logged value changes by more than this share of the sum of its
            size and the largest reward.
        regularization: The pull towards the first weights: this times I is added to A.
        initial_weights: The first weights, `[feature, action]`, or zeros. A weight that the log
            never touches keeps its first value.
        key: The key of the run to draw the features for, if they are random.

    Returns:
        An `rl.offline.Fit`.

    Raises:
        ConfigError: If the log does not suit the task, or the system is too large.

    Examples:
        >>> import jax
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.ChainWalk(4, rewarded=(1, 2))
        >>> logged = rl.collect(env, rl.policies.Uniform(), jax.random.key(0), steps=200)
        >>> fit = rl.offline.lspi(env, rl.features.Tabular(), logged)
        >>> fit.weights.argmax(1).tolist(), fit.converged.item()
        ([1, 1, 0, 0], True)

    References:
        Lagoudakis and Parr (2003), *Least-Squares Policy Iteration*.
    """
    agent = LSPI(
        features,
        policy,
        iterations=iterations,
        tolerance=tolerance,
        regularization=regularization,
        initial_weights=initial_weights,
    )
    return _fit_action_values(env, agent, logged, key)


def fitted_q_iteration(
    env: Environment,
    features: Features,
    logged: Transitions,
    *,
    policy: Any = Greedy(),  # noqa: B008
    iterations: int = 200,
    tolerance: float = 1e-5,
    regularization: float = 1e-6,
    initial_weights: Any = None,
    key: Array | None = None,
) -> Fit:
    """Find a policy from a log by repeated regression, as a pure JAX function.

    Each iteration regresses r + γ max Q(s′, ·) on the features, and so looks one step further
    ahead. It suits more weights than `lspi` does, such as a large table's.

    Args:
        env: The task, with no sweep. It gives the legal actions and the features' bounds.
        features: What the values are linear in.
        logged: One log, whose steps may come from any policy and in any order.
        policy: The policy whose action values are fitted. A fixed one makes this fitted Q
            evaluation.
        iterations: The most to do.
        tolerance: As for `lspi`. The values may still be γ/(1 − γ) times this from their limit.
        regularization: The pull towards the first weights, as in ridge regression.
        initial_weights: As for `lspi`.
        key: The key of the run to draw the features for, if they are random.

    Returns:
        An `rl.offline.Fit`.

    Raises:
        ConfigError: If the log does not suit the task, or the system is too large.

    References:
        Ernst, Geurts and Wehenkel (2005), *Tree-Based Batch Mode Reinforcement Learning*, here with
        linear regression.
    """
    agent = FittedQIteration(
        features,
        policy,
        iterations=iterations,
        tolerance=tolerance,
        regularization=regularization,
        initial_weights=initial_weights,
    )
    return _fit_action_values(env, agent, logged, key)


def lstd(
    env: Environment,
    features: Features,
    logged: Transitions,
    *,
    policy: Any = None,
    lam: float = 0.0,
    regularization: float = 1e-6,
    key: Array | None = None,
) -> Fit:
    """Fit a policy's state values to a log by LSTD(λ), as a pure JAX function.

    It solves w = A⁻¹Σzr, with A = Σz(x − γx′)ᵀ and z = ρ(γλz + x), which `rl.agents.LSTD` does
    step by step. Its iterations only remove rounding error. For a policy's action values, give that
    policy to `lspi`.

    Args:
        env: The task, with no sweep.
        features: What the values are linear in.
        logged: One log. Its steps must be in order, unless `lam` is 0.
        policy: The policy to evaluate, by importance ratios. By default it is the one that logged.
        lam: The trace decay, λ. Unless it is a plain 0, each step passes over all the features.
        regularization: The pull towards 0: this times I is added to A.
        key: The key of the run to draw the features for, if they are random.

    Returns:
        An `rl.offline.Fit`, whose weights are `[feature]`.

    Raises:
        ConfigError: If the log does not suit the task, or the system is too large.

    References:
        Boyan (1999), *Least-Squares Temporal Difference Learning*. Sutton and Barto (2018), section
        9.8.
    """
    check_log(env, logged)
    with naming("regularization"):
        regularization = fields.Range(0)(regularization)
    agent = LSTD(features, lam=lam)
    check_one_setting("lstd", agent, LSTD)
    if policy is not None:
        policy = checked_policy(env, policy)
        check_probabilities(logged)
    has_trace = is_traced(agent.lam) or agent.lam > 0
    if has_trace:
        check_order(logged)
    size = features.size(env)
    inputs = agent, policy, agent.lam if has_trace else None, regularization
    key = _checked_key(env, key, agent, logged, inputs, system=size**2, has_trace=has_trace)
    return Fit(*_state_values(logged, env, key, *inputs), policy=None)


def _fit_action_values(env: Environment, agent: BatchAgent, logged: Transitions, key: Any) -> Fit:
    check_log(env, logged)
    check_one_setting(type(agent).__name__, agent, BatchAgent)
    LinearAgent.check(agent, env)
    key = _checked_key(env, key, agent, logged, system=agent.system_size(env))
    fit, env_key, drawn = _action_values(logged, env, key, agent)
    # A policy refuses weights that are not finite, but a fit that diverged is still a result.
    is_sound = is_traced(fit) or np.isfinite(fit.weights).all()
    weights = fit.weights if is_sound else np.zeros(fit.weights.shape)
    policy = (
        LearnedPolicy(weights)
        if type(agent.features) is Tabular
        else LearnedPolicy(weights, Greedy(), agent.features, env, env_key, drawn)
    )
    policy = policy if is_sound else policy.unchecked(weights=fit.weights)
    return Fit(fit.weights, fit.iterations, fit.converged, policy)


@jit_in_turn
def _action_values(logged: Transitions, env: Environment, key: Array, agent: BatchAgent) -> Any:
    run = _run(env, agent, key)
    state, log = run.first_agent_state(), _as_log(logged)
    samples = Samples.of(log.columns)
    clock = Clock(jnp.int32(log.count), log.columns.last.sum(dtype=jnp.int32))
    fit = agent.fitted(run.env, state.drawn, state.first, Log(samples, log.count), clock)
    return fit, run.streams[Purpose.DRAW] if is_drawn(env) else None, packed(state.drawn)


@functools.partial(jit_in_turn, fewest_steps=_FEWEST_STEPS_IN_TURN)
def _state_values(
    logged: Transitions,
    env: Environment,
    key: Array,
    agent: LSTD,
    policy: Any,
    lam: Array | None,
    regularization: Array,
) -> Progress:
    run = _run(env, agent, key)
    state, log, size = run.first_agent_state(), _as_log(logged), agent.features.size(env)

    def encoded(observations: Array) -> Any:
        return jax.vmap(lambda observation: agent.encode(run.env, state, observation))(observations)

    def x(steps: Transitions) -> Rows:
        return Rows.of(encoded(steps.observation))

    def differences(steps: Transitions) -> Rows:
        return x(steps).minus(Rows.of(encoded(steps.next_observation)).times(steps.discount))

    def ratios(steps: Transitions) -> Array:
        if policy is None:
            return jnp.ones_like(steps.reward)
        return jax.vmap(lambda step: ratio(run.env, policy, step))(steps)

    def over_traces(add: Callable[[Array, Rows, Transitions], Array], *shape: int) -> Array:
        """The sum that `add` makes of each z and its step."""

        def with_no_trace(total: Array, steps: Transitions, counted: Array) -> Array:
            return add(total, x(steps).times(counted * ratios(steps)), steps)

        def extended(trace: Array, entry: Any) -> tuple[Array, Array]:
            active, rho, decay, counted = entry
            z = counted * rho * (trace + as_vector(active, size))
            return jnp.where(counted > 0, decay * z, trace), z

        def with_trace(so_far: Any, steps: Transitions, counted: Array) -> Any:
            decay = jnp.where(steps.last, 0, steps.discount * jnp.asarray(lam))
            entries = encoded(steps.observation), ratios(steps), decay, counted
            trace, traces = jax.lax.scan(extended, so_far[1], entries)
            return add(so_far[0], Rows(traces), steps), trace

        if lam is None:
            return log.sum(with_no_trace, jnp.zeros(shape))
        return log.fold(with_trace, (jnp.zeros(shape), jnp.zeros(size)))[0]

    def add_squares(squares: Array, z: Rows, steps: Transitions) -> Array:
        return z.squared().added_to(squares, jnp.ones_like(steps.reward))

    matrix = over_traces(lambda a, z, steps: z.outer_added_to(a, differences(steps)), size, size)
    squares = over_traces(add_squares, size)
    solve = solver(matrix, squares, regularization)

    def change(weights: Array) -> Array:
        def add(errors: Array, z: Rows, steps: Transitions) -> Array:
            return z.added_to(errors, steps.reward - differences(steps).dot(weights))

        return solve(over_traces(add, size) - regularization * weights)

    return settled(change, jnp.zeros(size), log, x, _REFINEMENTS, _REFINED)


def _run(env: Environment, agent: LinearAgent, key: Array) -> Interaction:
    """The run that this key makes, for what its environment and its features draw."""
    return Interaction(Task(env, agent, Budget()), key)


def _as_log(logged: Transitions) -> Log:
    log = jax.tree.map(jnp.asarray, logged)
    real = {name: getattr(log, name).astype(float) for name in ("reward", "discount")}
    return Log(log._replace(action=log.action.astype(jnp.int32), **real), len(log.action))


def _checked_key(
    env: Environment,
    key: Any,
    agent: LinearAgent,
    logged: Transitions,
    *others: Any,
    system: int,
    has_trace: bool = False,
) -> Array:
    """The key to draw with, once a `system` of so many numbers is known to fit in every run."""
    if system > _MOST_IN_A_SYSTEM:
        cause = f"give a system of {system:,} numbers, and the limit is {_MOST_IN_A_SYSTEM:,}"
        advice = "use fewer, or fitted_q_iteration with a table, which needs no system"
        raise ConfigError(f"features: {cause}; {advice}")
    active = shapes_of_features(env, agent.features)
    products = 1 if active.indices is None else active.width
    a_step = products * (
        agent.features.size(env) if has_trace else active.width * (env.num_actions + 1)
    )
    kept = min(2 * active.width * len(logged.action), MOST_FEATURES_KEPT)
    size = (_COPIES * (system + STEPS_AT_ONCE * a_step) + kept) * jnp.result_type(float).itemsize

    def check(runs: int) -> None:
        if runs * size > (total := usable_memory()):
            raise ConfigError(
                f"features: {runs:,} fits at once need {runs * size / 1e9:,.1f} GB of memory, and "
                f"this process may use {total / 1e9:,.1f} GB; use jax.lax.map in place of jax.vmap"
            )

    if key is None:
        key = _any_key(env, agent)
    check_key(key)
    return if_it_fits(key, (env, agent, logged, others), check)


def _any_key(env: Environment, agent: LinearAgent) -> Array:
    """Any key will do, provided that neither the features nor the legal actions depend on it."""
    if type(agent.features).draw is Features.draw and type(env).draw is Environment.draw:
        return jax.random.key(0)

    def described(key: Array, observation: Array) -> Any:
        run = _run(env, agent, key)
        active = agent.encode(run.env, run.first_agent_state(), observation)
        return active, run.env.legal_actions(observation)

    return key_if_unused(described, lambda key: _run(env, agent, key).env)
