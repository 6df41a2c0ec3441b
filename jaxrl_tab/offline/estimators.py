"""Estimating a policy's return from the episodes of another."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.offline.checked_logs import check_log, check_order, check_probabilities
from jaxrl_tab.offline.fits import Fit
from jaxrl_tab.offline.in_turn import jit_in_turn
from jaxrl_tab.offline.policy import LearnedPolicy
from jaxrl_tab.offline.running import SHORT_EPISODE, by_length, running
from jaxrl_tab.offline.targets import chances_at, checked_policy
from jaxrl_tab.offline.transitions import Transitions
from jaxrl_tab.planning import Solution
from jaxrl_tab.policies import FixedPolicy

_STEPS_AT_ONCE = 4096  # so that dense features are never held for a whole log


class Estimate(NamedTuple):
    """An estimate of a policy's discounted return, from the start of an episode to its end.

    An episode ends at the time limit too, so nothing beyond that is counted.

    Attributes:
        value: The estimate. Under `jit` or `vmap` it is NaN if no episode ends within the log.
        episodes: The number of whole episodes that it rests on.
        effective_episodes: (ΣW)² / ΣW², where W is the product of an episode's importance ratios.
            If this is small, a few episodes decide the estimate, and it is not to be trusted.
    """

    value: Array
    episodes: Array
    effective_episodes: Array


def importance_sampling(
    env: Environment,
    policy: Any,
    logged: Transitions,
    *,
    weighted: bool = False,
    per_decision: bool = False,
) -> Estimate:
    """Estimate a policy's return by weighting the logged rewards with importance ratios.

    Let Wₜ be the product of an episode's ratios up to and including step t, and W that of them
    all. The ordinary estimate is the mean of W Σγᵗrₜ over episodes. An unfinished last episode is
    left out. The logging policy must give some chance to every action that `policy` may take.

    Args:
        env: The task, with no sweep.
        policy: The policy to evaluate, in any form that `rl.collect` takes.
        logged: One log, with its episodes in order.
        weighted: Whether to divide by the sum of the weights in place of the number of episodes.
            That adds a little bias and removes much variance. Where the sum is 0, so is the term.
        per_decision: Whether each reward is weighted by Wₜ alone, as later actions cannot affect
            it. If also `weighted`, each t has its own sum, in which an ended episode keeps its W.

    Returns:
        An `rl.offline.Estimate`.

    Raises:
        ConfigError: If the log does not suit the task, has no probabilities or no whole episode, or
            is out of order.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.ChainWalk()
        >>> logged = rl.offline.from_arrays(
        ...     env,
        ...     observation=[0, 5],
        ...     action=[0, 1],
        ...     reward=[1, 0],
        ...     next_observation=[0, 6],
        ...     truncated=[True, True],
        ...     probability=[0.25, 0.5],
        ... )
        >>> rl.offline.importance_sampling(env, rl.policies.Uniform(), logged).value.item()
        1.0

    References:
        Precup, Sutton and Singh (2000), *Eligibility Traces for Off-Policy Policy Evaluation*.
        Sutton and Barto (2018), sections 5.5 and 5.9.
    """
    for name, flag in (("weighted", weighted), ("per_decision", per_decision)):
        with naming(name):
            fields.FLAG.clean(flag)
    return _SAMPLING[weighted, per_decision](logged, env, _checked(env, policy, logged))


def doubly_robust(
    env: Environment, policy: Any, logged: Transitions, action_values: Any
) -> Estimate:
    """Estimate a policy's return from rough action values, corrected by importance sampling.

    It is the mean over episodes of Σγᵗ(Wₜ(rₜ − Qₜ) + Wₜ₋₁Vₜ), where V is the policy's expectation
    of Q, and Wₜ is as in `importance_sampling`. It is unbiased whatever Q is, provided that Q did
    not come from this same log. The nearer Q is to the policy's own values, the less it varies.

    Args:
        env: The task, with no sweep.
        policy: The policy to evaluate, in any form that `rl.collect` takes.
        logged: One log, with its episodes in order.
        action_values: Q, as a `[state, action]` table, a `Fit`, a `LearnedPolicy` or a planner's
            solution.

    Returns:
        An `rl.offline.Estimate`.

    Raises:
        ConfigError: As `importance_sampling` does, or if the action values do not suit the task.

    References:
        Jiang and Li (2016), *Doubly Robust Off-policy Value Evaluation for Reinforcement Learning*.
    """
    policy = _checked(env, policy, logged)
    with naming("action_values"):
        if isinstance(action_values, Fit):
            if action_values.policy is None:
                raise ConfigError("this fit has state values; use lspi(..., policy=policy)")
            action_values = action_values.policy
        if isinstance(action_values, Solution):
            action_values = action_values.action_values
        if isinstance(action_values, np.ndarray | Array) and not is_traced(action_values):
            table = np.asarray(action_values)  # a planner gives −inf to illegal actions
            action_values = np.where(np.isneginf(table), 0, table)
        if not isinstance(action_values, LearnedPolicy):
            action_values = LearnedPolicy(fields.as_array(action_values))
        action_values.check(env)
    return _doubly_robust(logged, env, policy, action_values)


def _checked(env: Environment, policy: Any, logged: Transitions) -> FixedPolicy:
    check_log(env, logged)
    check_probabilities(logged)
    check_order(logged)
    if not is_traced(logged) and not np.any([logged.terminated, logged.truncated]):
        advice = "log more steps, or give the environment max_episode_steps"
        raise ConfigError(f"logged: no episode ends within it, so it holds no return; {advice}")
    return checked_policy(env, policy)


def _sampling(
    weighted: bool, per_decision: bool, logged: Transitions, env: Environment, policy: FixedPolicy
) -> Estimate:
    env = env.draw(jax.random.key(0)).prepare()
    chances = _at_steps(env, functools.partial(chances_at, env, policy), logged)
    log_weights, discounting, returns = _episodes_so_far(chances, logged)
    whole_log_weights = jnp.where(logged.last, log_weights, -jnp.inf)
    paid = jnp.where(logged.complete, discounting * logged.reward, 0)
    if not per_decision:
        log_weights, paid = whole_log_weights, returns
    if not weighted:
        log_total = jnp.log(logged.last.sum())
    elif per_decision:
        log_total = _log_totals_by_time(log_weights, logged)
    else:
        log_total = jax.nn.logsumexp(log_weights)
    value = _weighted(log_weights, log_total, paid).sum()
    return _estimate(value, whole_log_weights, logged)


_SAMPLING = {
    (weighted, per_decision): jit_in_turn(functools.partial(_sampling, weighted, per_decision))
    for weighted in (False, True)
    for per_decision in (False, True)
}


@jit_in_turn
def _doubly_robust(
    logged: Transitions, env: Environment, policy: FixedPolicy, model: LearnedPolicy
) -> Estimate:
    env = env.draw(jax.random.key(0)).prepare()

    def guesses(observation: Array) -> tuple[Array, Array, Array]:
        values, chances = model.action_values(observation), chances_at(env, policy, observation)
        return chances, values, kernels.expected_value(values, chances)

    chances, q, v = _at_steps(env, guesses, logged)
    log_weights, discounting, _ = _episodes_so_far(chances, logged)
    earlier = jnp.where(logged.time > 0, jnp.roll(log_weights, 1), 0)
    share = jnp.where(logged.complete, discounting, 0)
    log_total = jnp.log(logged.last.sum())
    corrections = _weighted(log_weights, log_total, share * (logged.reward - q))
    value = (corrections + _weighted(earlier, log_total, share * v)).sum()
    return _estimate(value, jnp.where(logged.last, log_weights, -jnp.inf), logged)


def _at_steps[T](env: Environment, describe: Callable[[Array], T], logged: Transitions) -> T:
    """`describe(observation)` for each step. Of an `[action]` array, it gives the logged entry."""
    space = env.observation_space
    if isinstance(space, Discrete) and space.size < len(logged.action):  # each state just once
        states = jnp.arange(space.size, dtype=jnp.int32)
        tables = lax.map(describe, states, batch_size=_STEPS_AT_ONCE)
        return jax.tree.map(lambda x: x[(logged.observation, logged.action)[: x.ndim]], tables)

    def at(step: Transitions) -> T:
        return jax.tree.map(lambda x: x[step.action] if x.ndim else x, describe(step.observation))

    return lax.map(at, logged, batch_size=_STEPS_AT_ONCE)


class _Stretch(NamedTuple):
    """Some consecutive steps of an episode, discounted to the step before them."""

    log_weight: Array  # as the product of a long episode's ratios overflows or vanishes
    discount: Array
    paid: Array

    def then(self, later: _Stretch) -> _Stretch:
        return _Stretch(
            self.log_weight + later.log_weight,
            self.discount * later.discount,
            self.paid + self.discount * later.paid,
        )


def _episodes_so_far(chances: Array, logged: Transitions) -> _Stretch:
    """ln Wₜ, γᵗ and the sum of γᵗrₜ up to each step, given the `chances` of the logged actions."""
    discounts = jnp.where(logged.time > 0, jnp.roll(logged.discount, 1), 1)
    steps = _Stretch(jnp.log(chances / logged.probability), discounts, discounts * logged.reward)
    return running(_Stretch.then, steps, logged.time)


def _log_totals_by_time(log_weights: Array, logged: Transitions) -> Array:
    """ln ΣWₜ over the whole episodes, at each step's t. One that has ended keeps its W."""

    def totals(horizon: int) -> Array:
        def by_time(is_counted: Array, time: Array) -> Array:
            logs = jnp.where(is_counted, log_weights, -jnp.inf)
            largest = jax.ops.segment_max(logs, time, horizon)
            shift = jnp.where(jnp.isfinite(largest), largest, 0)
            return shift + jnp.log(jax.ops.segment_sum(jnp.exp(logs - shift[time]), time, horizon))

        times = jnp.arange(horizon, dtype=jnp.int32)
        reach = jnp.where(times <= logged.time.max(), times, 0)  # no later total is ever read
        ended = running(jnp.logaddexp, by_time(logged.last, logged.time + 1), reach)
        return jnp.logaddexp(by_time(logged.complete, logged.time), ended)[logged.time]

    steps = len(log_weights)
    return by_length(logged.time, lambda: totals(min(steps, SHORT_EPISODE)), lambda: totals(steps))


def _weighted(log_weights: Array, log_total: Array, amounts: Array) -> Array:
    """Each amount times its share of the total weight. If either is 0, so is the product."""
    log_shares = log_weights - log_total
    # A finite share is kept even for an amount of 0, as it is that amount's derivative.
    overflows = log_shares > np.log(jnp.finfo(log_shares.dtype).max) - 1
    is_nothing = jnp.isneginf(log_weights) | (overflows & (amounts == 0))
    return jnp.where(is_nothing, 0, jnp.exp(log_shares) * amounts)


def _estimate(value: Array, whole_log_weights: Array, logged: Transitions) -> Estimate:
    episodes = logged.last.sum(dtype=jnp.int32)
    weights = _weighted(whole_log_weights, whole_log_weights.max(), jnp.ones(()))
    effective = weights.sum() ** 2 / jnp.maximum((weights**2).sum(), 1)
    return Estimate(jnp.where(episodes > 0, value, jnp.nan), episodes, effective)
