"""Optimal values and actions."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning.backup import Backup, evenly, finite_part, only
from jaxrl_tab.planning.bounds import Accuracy, action_errors, greedy_part
from jaxrl_tab.planning.evaluation import discounted_horizon, evaluate, fixed_policy
from jaxrl_tab.planning.linear_system import SPAN
from jaxrl_tab.planning.solution import Solution, solution_from
from jaxrl_tab.planning.solver import MAX_ITERATIONS, checked, padding_solver
from jaxrl_tab.planning.undiscounted import optimal_horizon, viable

_MOST_CHANGES = 10_000
_SWEEPS_A_ROUND = 240  # a multiple of the periods with which rounding tends to cycle
# Sweeps give way to policy iteration after about the work that compiling it takes.
_FEWEST_SWEEPS, _OUTCOMES_SWEPT = 5000, 10**9
_SWEEPS_WHEN_TRACED, _GAMMA_THAT_SWEEPS_SUIT = 2000, 0.99


class _Start(NamedTuple):
    """The task with only its `viable` actions, and a `policy` whose return is finite.

    At γ = 1 the `resting` states can go on at no cost, so they are worth at least 0.
    """

    viable: Backup
    policy: Array
    resting: Array


class _Found(NamedTuple):
    """The values are `offset` + `values`. Apart, the offset's rounding hides no differences."""

    values: Array
    offset: Any
    iterations: Any
    unfinished: Any


def value_iteration(
    env: Environment,
    *,
    epsilon: float | None = None,
    tolerance: float = 0.0,
    max_iterations: int | None = None,
) -> Solution:
    """Find the optimal values and actions by sweeps of the Bellman optimality equation.

    This is the solver to try first. It sweeps until no value changes by more than `tolerance`, or
    by more than its own rounding. Where the horizon is too long for that, as at γ = 0.9999, policy
    iteration takes over.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        epsilon: If given, it finds the best ε-greedy policy and that policy's values. These are
            what SARSA learns with a fixed ε.
        tolerance: The largest change in a sweep at which to stop early. The solution's
            `error_bound` says how far off that leaves the values.
        max_iterations: The most sweeps. If it is given, policy iteration never takes over.

    Returns:
        The `Solution`. Its `iterations` counts the sweeps, plus any changes of policy.

    Examples:
        The shortest path from the start of the cliff, state 36, goes north first and takes 13
        steps.

        >>> import jaxrl_tab as rl
        >>> solution = rl.planning.value_iteration(rl.envs.CliffWalking())
        >>> print(solution.values[36].round(3), solution.actions[36], solution.converged)
        -13.0 0 True

    References:
        Sutton and Barto (2018), section 4.4 and, for ε-greedy policies, section 5.4.
    """
    epsilon, tolerance, max_iterations = settings = checked(
        epsilon=epsilon,
        tolerance=tolerance,
        max_iterations=max_iterations,
        optional=("epsilon", "max_iterations"),
    )
    may_hand_over = max_iterations is None and is_traced((env, settings))
    may_hand_over = may_hand_over and (is_traced(env.gamma) or env.gamma > _GAMMA_THAT_SWEEPS_SUIT)
    limit = 0 if max_iterations is None else max_iterations  # `None` would compile apart
    swept = _value_iteration(env, epsilon, tolerance, limit, hands_over=bool(may_hand_over))
    if max_iterations is not None or is_traced(swept) or swept.converged:
        return swept
    solution = _policy_iteration(env, None, epsilon, _MOST_CHANGES)
    return solution._replace(iterations=swept.iterations + solution.iterations)


def policy_iteration(
    env: Environment, policy: Any = None, *, max_iterations: int = _MOST_CHANGES
) -> Solution:
    """Find the optimal values and actions by evaluating and improving a policy in turn.

    It gives the same answer as `value_iteration`. Choose it when γ is very near 1, or to see how
    many improvements a given policy needs.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        policy: The policy to start from, or `None` to let the solver choose. It may be
            `[state, action]` probabilities, an action for each state, a function of the state, a
            `FixedPolicy` or a `Solution`.
        max_iterations: The most changes of policy.

    Returns:
        The `Solution`. Its `iterations` counts the changes of policy.

    References:
        Sutton and Barto (2018), section 4.3.
    """
    first = None if policy is None else fixed_policy(env, policy)
    return _policy_iteration(env, first, None, *checked(max_iterations=max_iterations))


@padding_solver
def _value_iteration(
    task: Backup, epsilon: Any, tolerance: Any, limit: Any, *, hands_over: bool
) -> Solution:
    start = _start(task.with_exploration(epsilon))
    usual = _SWEEPS_WHEN_TRACED if hands_over else _affordable_sweeps(task)
    found = _sweep(start, tolerance, jnp.where(limit > 0, limit, usual))
    if hands_over:
        found = _improve(start, None, found.iterations + _MOST_CHANGES, found)
    return _solution(task, epsilon, start, found, is_rough=tolerance > 0)


@padding_solver
def _policy_iteration(
    task: Backup, first: Array | None, epsilon: Any, max_iterations: Any
) -> Solution:
    start = _start(task.with_exploration(epsilon))
    nothing = _Found(jnp.zeros_like(task.start), None, jnp.int32(0), True)
    found = _improve(start, first, max_iterations, nothing)
    return _solution(task, epsilon, start, found, is_rough=False)


def _affordable_sweeps(task: Backup) -> int:
    if not task.calls_host:
        return MAX_ITERATIONS
    return min(max(_OUTCOMES_SWEPT // task.continuing.size, _FEWEST_SWEEPS), MAX_ITERATIONS)


def _start(whole: Backup) -> _Start:
    def discounted() -> tuple[Array, Array, Array]:
        # The return of a reward near the largest number would overflow.
        floor = jnp.minimum(whole.best(whole.reward), -(jnp.finfo(whole.reward.dtype).max ** 0.5))
        return whole.legal, evenly(whole.legal & (whole.reward >= floor[None])), whole.terminal

    legal, policy, resting = whole.by_discount(discounted, lambda: viable(whole))
    return _Start(whole.unchecked(legal=legal), policy, resting)


def _sweep(start: _Start, tolerance: Any, max_iterations: Any) -> _Found:
    backup, tiny = start.viable, jnp.finfo(start.policy.dtype).tiny

    def differ(old: Array, new: Array) -> Array:
        return (abs(new - old) > jnp.maximum(tolerance, backup.precision * abs(new) + tiny)).any()

    def sweep(now: Any) -> Any:
        values, _, count = now
        improved = backup.best(backup.action_values(values))
        return improved, differ(values, improved), count + 1

    def one_round(before: Any) -> Any:
        """Where large terms cancel, a small value may cycle for ever in its last digits."""
        until = jnp.minimum(before[2] + _SWEEPS_A_ROUND, max_iterations)
        values, moving, count = lax.while_loop(lambda now: now[1] & (now[2] < until), sweep, before)
        return values, moving & (differ(before[0], values) | (count == max_iterations)), count

    # At γ = 1 a free loop keeps any value that is too high, so start from a policy's values.
    first = backup.by_discount(
        lambda: jnp.zeros_like(backup.start), lambda: evaluate(backup, start.policy).values
    )
    values, moving, count = lax.while_loop(
        lambda now: now[1] & (now[2] < max_iterations),
        one_round,
        (first, jnp.bool(True), jnp.int32(0)),
    )
    return _Found(values, None, count, moving)


def _improve(start: _Start, first: Array | None, max_iterations: Any, so_far: _Found) -> _Found:
    """Policy iteration, if what was found `so_far` is unfinished."""

    def improve(now: tuple[Array, Array, _Found]) -> tuple[Array, Array, _Found]:
        policy, offset, (_, _, count, _) = now
        backup = start.viable.lowered(offset)
        values, _, _, accuracy = evaluate(backup, policy)
        # A first policy that never ends gives way to one that does; a later one gains for ever.
        endless = ~jnp.isfinite(values)
        restarts = endless.any() & (count == so_far.iterations)
        values = jnp.where(endless, jnp.inf, values)

        # Changing only for a gain that rounding cannot explain is what stops it among ties.
        errors = action_errors(backup, values, accuracy, policy)
        at_most = values + total(policy * errors) + accuracy.local
        at_least = jnp.where(backup.legal, backup.extended_action_values(values) - errors, -jnp.inf)
        better, rests = at_least.max(0) > at_most, start.resting & (at_most < 0)
        improved = jnp.where(better[None], only(at_least.argmax(0), len(policy)), policy)
        improved = jnp.where((restarts | rests)[None], start.policy, improved)
        changed = restarts | (better | rests).any()

        shift = jnp.where(changed, 0, _shared_part(backup, values))
        found = _Found(values, offset, count + changed, changed | (shift != 0))
        return improved, offset + shift, found

    if first is not None:
        first = jnp.where(start.viable.legal, first, 0)
        first = jnp.where(abs(first.sum(0) - 1)[None] < 1e-3, first, start.policy)
    zero = jnp.zeros(())
    return lax.while_loop(
        lambda now: now[2].unfinished & (now[2].iterations < max_iterations),
        improve,
        (start.policy if first is None else first, zero, so_far._replace(offset=zero)),
    )[2]


def _shared_part(backup: Backup, values: Array) -> Array:
    """What all `values` have in common, if it dwarfs their differences, as when γ is near 1."""
    low = jnp.where(backup.terminal, jnp.inf, values).min()
    high = jnp.where(backup.terminal, -jnp.inf, values).max()
    rest = high - low + abs(backup.best(backup.reward)).max() + backup.cancelled.max()
    is_dwarfed = (abs(low) > 4 * SPAN * rest) & jnp.isfinite(low * discounted_horizon(backup))
    return lax.stop_gradient(jnp.where(is_dwarfed, low, 0))


def _solution(task: Backup, epsilon: Any, start: _Start, found: _Found, is_rough: Any) -> Solution:
    """What was `found`, with NaN where no return is finite."""
    values, offset, iterations, unfinished = found
    task = task if offset is None else task.lowered(offset)
    backup = task.with_exploration(epsilon).unchecked(legal=start.viable.legal)
    accuracy = _accuracy(backup, values, ~unfinished)
    # Sweeps that stop early may not have brought every error to light.
    local = jnp.where(unfinished | is_rough, accuracy.bound, accuracy.local)
    values = jnp.where(backup.terminal & ~task.terminal, jnp.nan, values)
    solution = solution_from(task, values, iterations, ~unfinished, accuracy._replace(local=local))
    solution = solution._replace(epsilon=0.0 if epsilon is None else epsilon)
    if offset is None:
        return solution
    raised = jnp.where(task.terminal, 0, offset)
    drift = jnp.finfo(values.dtype).eps * abs(offset) * accuracy.horizon  # by the rounding of γ
    return solution._replace(
        values=solution.values + raised,
        action_values=solution.action_values + raised[:, None],
        error_bound=solution.error_bound + jnp.where(offset == 0, 0, drift),
    )


def _accuracy(backup: Backup, values: Array, stopped: Any) -> Accuracy:
    """The bound is the largest residual, with its rounding, times the horizon."""
    backup, values = lax.stop_gradient((backup, values))
    endless, values = ~jnp.isfinite(values), finite_part(values)
    backup = backup.unchecked(legal=backup.legal & ~endless[None])
    action_values = backup.action_values(values)
    best, roundings = backup.best(action_values), backup.roundings(values)
    local = abs(best - values) + greedy_part(backup, action_values, roundings)
    residual = local.max()

    def widen(now: Any) -> Any:
        """An action that trails by more than the bound is not optimal, so it can be left out."""
        margin = 4 * residual * now[1]
        candidates = backup.legal & (action_values >= (best - margin)[None])
        return margin, optimal_horizon(backup, candidates, 10 * _affordable_sweeps(backup))

    def undiscounted() -> Array:
        return lax.while_loop(
            lambda now: jnp.isfinite(now[1]) & (now[0] < 2 * residual * now[1]),
            widen,
            (jnp.zeros(()), jnp.where(stopped, jnp.ones(()), jnp.inf)),
        )[1]

    horizon = backup.by_discount(lambda: discounted_horizon(backup), undiscounted)
    return Accuracy(jnp.where(jnp.isinf(horizon), jnp.inf, residual * horizon), local, horizon)
