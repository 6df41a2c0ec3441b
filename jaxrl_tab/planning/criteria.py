"""Planning for a fixed number of steps, and for the long-run average."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.bounds import Accuracy, greedy_part
from jaxrl_tab.planning.evaluation import discounted_horizon
from jaxrl_tab.planning.linear_system import SPAN
from jaxrl_tab.planning.solution import Solution, solution_from
from jaxrl_tab.planning.solver import MAX_ITERATIONS, checked, padding_solver, solver


def finite_horizon(env: Environment, horizon: int | None = None) -> Solution:
    """Find the best that can be done with a fixed number of steps left, by backward induction.

    Use it where the time limit is a part of the task. Rewards are still discounted by γ.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        horizon: The number of steps left. By default it is the environment's `max_episode_steps`,
            so it is required if there is no time limit.

    Returns:
        The `Solution` for the first of those steps. With fewer steps left, other actions may be the
        best.
    """
    return _finite_horizon(
        env, *checked(horizon=env.max_episode_steps if horizon is None else horizon)
    )


def average_reward(
    env: Environment, *, epsilon: float | None = None, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """Find the best long-run reward per step, by relative value iteration.

    Use it for continuing tasks. It ignores γ, and an episode that terminates is followed by a new
    one. It converges only if the best average is the same from every state.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        epsilon: If given, it finds the best ε-greedy policy and that policy's average.
        max_iterations: The most sweeps.

    Returns:
        A `Solution` whose `average_reward` holds the answer, which is what its `error_bound`
        applies to. Its `values` are differential values, shifted so that their mean over the start
        distribution is 0.

    References:
        Sutton and Barto (2018), section 10.3.
    """
    return _average_reward(env, *checked(epsilon=epsilon, max_iterations=max_iterations))


@solver
def _finite_horizon(backup: Backup, horizon: Any) -> Solution:
    rounding = _shared_rounding(backup)

    def one_more_step(_: Any, now: Any) -> Any:
        _, values, size, bound = now
        longer = backup.best(backup.action_values(values))
        size = jnp.maximum(size, abs(longer).max())
        return values, longer, size, backup.gamma * bound + rounding(size)

    zeros, zero = jnp.zeros_like(backup.start), jnp.zeros(())
    shorter, values, _, bound = lax.fori_loop(0, horizon, one_more_step, (zeros, zeros, zero, zero))
    accuracy = Accuracy(
        bound, _own_rounding(backup, shorter), jnp.minimum(horizon, discounted_horizon(backup))
    )
    return solution_from(backup, shorter, horizon, True, accuracy)._replace(values=values)


class _Relative(NamedTuple):
    """What a sweep added to each of the `values`, to within `rounding`, brackets the average."""

    values: Array
    gains: Array
    rounding: Array
    sweeps: Any


@padding_solver
def _average_reward(task: Backup, epsilon: Any, max_iterations: Any) -> Solution:
    # Relative values are finite and any greedy policy earns the average, as with a discount.
    task = task.unchecked(gamma=jnp.ones(()), discounted=True)
    backup = task.with_exploration(epsilon)
    shared = _shared_rounding(backup)

    def extremes(gains: Array, slack: Any) -> tuple[Array, Array]:
        low = jnp.where(backup.terminal, jnp.inf, gains + slack).min()
        return low, jnp.where(backup.terminal, -jnp.inf, gains - slack).max()

    def unsettled(now: _Relative) -> Array:
        return jnp.less(*extremes(now.gains, now.rounding))

    def settle(first: _Relative, rounding: Callable[[Array, Array], Array]) -> _Relative:
        def sweep(now: _Relative) -> _Relative:
            best = backup.best(backup.action_values(now.values))  # a restart adds nothing
            values = (now.values + best) / 2  # half a step, or a periodic task would oscillate
            values = jnp.where(backup.terminal, 0, values - jnp.sum(backup.start * values))
            return _Relative(values, best - now.values, rounding(now.values, best), now.sweeps + 1)

        def goes_on(now: _Relative) -> Array:
            return (unsettled(now) | (now.sweeps == first.sweeps)) & (now.sweeps < max_iterations)

        return lax.while_loop(goes_on, sweep, first)

    zeros = jnp.zeros_like(backup.start)
    rough = settle(
        _Relative(zeros, zeros, jnp.zeros(()), 0),
        lambda values, best: shared(jnp.maximum(abs(values), abs(best)).max()),
    )
    # One state's huge value must not hide that the others are still far off.
    fine = settle(
        rough._replace(rounding=zeros + rough.rounding),
        lambda values, _: SPAN * (_own_rounding(backup, values) + backup.precision * abs(values)),
    )
    at_most, at_least = extremes(fine.gains, fine.rounding)
    gain = sum(extremes(rough.gains, 0)) / 2
    gain = jnp.where(unsettled(fine), gain, jnp.clip(gain, at_least, at_most))
    low, high = extremes(rough.gains, -rough.rounding)
    bound = jnp.maximum(high - gain, gain - low)
    local = jnp.where(backup.terminal, 0, abs(fine.gains - gain)) + fine.rounding
    accuracy = Accuracy(bound * fine.sweeps, local, fine.sweeps)
    relative = task.unchecked(reward=task.reward - gain)
    solution = solution_from(relative, fine.values, fine.sweeps, ~unsettled(fine), accuracy)
    return solution._replace(
        error_bound=bound, average_reward=gain, epsilon=0.0 if epsilon is None else epsilon
    )


def _own_rounding(backup: Backup, values: Array) -> Array:
    return greedy_part(backup, backup.action_values(values), backup.roundings(values))


def _shared_rounding(backup: Backup) -> Callable[[Array], Array]:
    """The most that rounding changes a sweep, from the size of the values before and after it."""
    cancelled, reward = backup.cancelled.max(), abs(backup.reward).max()
    # A best action's reward is the difference of two values, however large the others' are.
    return lambda size: backup.precision * (cancelled + jnp.minimum(reward, 2 * size) + size)
