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
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import is_traced, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.offline.checked_logs import check_log, check_order, check_probabilities
from jaxrl_tab.offline.fits import Fit
from jaxrl_tab.offline.policy import LearnedPolicy
from jaxrl_tab.offline.targets import chances_at, checked_policy, ratio
from jaxrl_tab.offline.transitions import Transitions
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
    return _SAMPLING[weighted, per_decision](env, _checked(env, policy, logged), logged)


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
        action_values: Q, as a `[state, action]` table, a `Fit` or a `LearnedPolicy`.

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
        if isinstance(action_values, np.ndarray | Array) and not is_traced(action_values):
            table = np.asarray(action_values)  # a planner gives −inf to illegal actions
            action_values = np.where(np.isneginf(table), 0, table)
        if not isinstance(action_values, LearnedPolicy):
            action_values = LearnedPolicy(fields.as_array(action_values))
        action_values.check(env)
    return _doubly_robust(env, policy, logged, action_values)


def _checked(env: Environment, policy: Any, logged: Transitions) -> FixedPolicy:
    check_log(env, logged)
    check_probabilities(logged)
    check_order(logged)
    if not is_traced(logged) and not np.any([logged.terminated, logged.truncated]):
        advice = "log more steps, or give the environment max_episode_steps"
        raise ConfigError(f"logged: no episode ends within it, so it holds no return; {advice}")
    return checked_policy(env, policy)


def _sampling(
    weighted: bool, per_decision: bool, env: Environment, policy: FixedPolicy, logged: Transitions
) -> Estimate:
    # Logarithms, as the product of a long episode's ratios overflows or vanishes.
    log_weights = _log_weights(env.draw(jax.random.key(0)).prepare(), policy, logged)
    whole_log_weights = jnp.where(logged.last, log_weights, -jnp.inf)
    paid = jnp.where(logged.complete, _discounting(logged) * logged.reward, 0)
    if not per_decision:
        log_weights, paid = whole_log_weights, _running(jnp.add, paid, logged.time)
    if not weighted:
        log_total = jnp.log(logged.last.sum())
    elif per_decision:
        log_total = _log_totals_by_time(log_weights, logged)[logged.time]
    else:
        log_total = jax.nn.logsumexp(log_weights)
    value = _weighted(log_weights, log_total, paid).sum()
    return _estimate(value, whole_log_weights, logged)


_SAMPLING = {
    (weighted, per_decision): jit_if_built_in(functools.partial(_sampling, weighted, per_decision))
    for weighted in (False, True)
    for per_decision in (False, True)
}


@jit_if_built_in
def _doubly_robust(
    env: Environment, policy: FixedPolicy, logged: Transitions, model: LearnedPolicy
) -> Estimate:
    env = env.draw(jax.random.key(0)).prepare()

    def guesses(step: Transitions) -> tuple[Array, Array]:
        values = model.action_values(step.observation)
        chances = chances_at(env, policy, step.observation)
        return values[step.action], kernels.expected_value(values, chances)

    q, v = lax.map(guesses, logged, batch_size=_STEPS_AT_ONCE)
    log_weights = _log_weights(env, policy, logged)
    earlier = jnp.where(logged.time > 0, jnp.roll(log_weights, 1), 0)
    share = jnp.where(logged.complete, _discounting(logged), 0)
    log_total = jnp.log(logged.last.sum())
    corrections = _weighted(log_weights, log_total, share * (logged.reward - q))
    value = (corrections + _weighted(earlier, log_total, share * v)).sum()
    return _estimate(value, jnp.where(logged.last, log_weights, -jnp.inf), logged)


def _log_weights(env: Environment, policy: FixedPolicy, logged: Transitions) -> Array:
    """ln Wₜ for each step."""
    ratios = lax.map(functools.partial(ratio, env, policy), logged, batch_size=_STEPS_AT_ONCE)
    return _running(jnp.add, jnp.log(ratios), logged.time)


def _discounting(logged: Transitions) -> Array:
    """γᵗ for each step."""
    return _running(
        jnp.multiply, jnp.where(logged.time > 0, jnp.roll(logged.discount, 1), 1), logged.time
    )


def _log_totals_by_time(log_weights: Array, logged: Transitions) -> Array:
    """ln ΣWₜ over the whole episodes, for each t. One that has ended keeps its last weight."""
    steps = len(log_weights)

    def by_time(is_counted: Array, time: Array) -> Array:
        logs = jnp.where(is_counted, log_weights, -jnp.inf)
        largest = jax.ops.segment_max(logs, time, steps)
        shift = jnp.where(jnp.isfinite(largest), largest, 0)
        return shift + jnp.log(jax.ops.segment_sum(jnp.exp(logs - shift[time]), time, steps))

    times = jnp.arange(steps, dtype=jnp.int32)
    reach = jnp.where(times <= logged.time.max(), times, 0)  # no later total is ever read
    ended = _running(jnp.logaddexp, by_time(logged.last, logged.time + 1), reach)
    return jnp.logaddexp(by_time(logged.complete, logged.time), ended)


def _running(join: Callable[[Array, Array], Array], values: Array, time: Array) -> Array:
    """Each value joined with the `time` before it. Every pass doubles how many are covered."""

    def double(now: tuple[Array, Array]) -> tuple[Array, Array]:
        joined, covered = now
        longer = join(jnp.roll(joined, covered), joined)
        return jnp.where(time >= covered, longer, joined), 2 * covered

    longest = time.max()
    return lax.while_loop(lambda now: now[1] <= longest, double, (values, jnp.int32(1)))[0]


def _weighted(log_weights: Array, log_total: Array, amounts: Array) -> Array:
    """Each amount times its share of the total weight. If either is 0, so is the product."""
    is_nothing = (amounts == 0) | jnp.isneginf(log_weights)
    return jnp.where(is_nothing, 0, jnp.exp(log_weights - log_total) * amounts)


def _estimate(value: Array, whole_log_weights: Array, logged: Transitions) -> Estimate:
    episodes = logged.last.sum(dtype=jnp.int32)
    weights = _weighted(whole_log_weights, whole_log_weights.max(), jnp.ones(()))
    effective = weights.sum() ** 2 / jnp.maximum((weights**2).sum(), 1)
    return Estimate(jnp.where(episodes > 0, value, jnp.nan), episodes, effective)
