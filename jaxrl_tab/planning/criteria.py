"""Planning for a fixed number of steps, and for the long-run average."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.solution import MAX_ITERATIONS, Solution, checked, solver


def finite_horizon(env: Environment, horizon: int | None = None) -> Solution:
    """The best that can be done with `horizon` steps left: by default, the time limit."""
    return _finite_horizon(
        env, *checked(horizon=env.max_episode_steps if horizon is None else horizon)
    )


def average_reward(
    env: Environment, *, epsilon: float | None = None, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """The best reward per step, by relative value iteration; γ is ignored and episodes restart.

    `error_bound` applies to `average_reward`. The `values` are relative: their mean over the start
    distribution is 0. It converges only if the best average is the same from every state.
    """
    return _average_reward(env, *checked(epsilon=epsilon, max_iterations=max_iterations))


@solver
def _finite_horizon(backup: Backup, horizon: Any) -> Solution:
    def one_more_step(_: Any, now: Any) -> Any:
        _, values, bound = now
        longer = backup.best(backup.action_values(values))
        return values, longer, backup.gamma * bound + backup.rounding(values)

    zeros = jnp.zeros_like(backup.start)
    shorter, values, bound = lax.fori_loop(0, horizon, one_more_step, (zeros, zeros, jnp.zeros(())))
    return Solution.of(backup, shorter, horizon, True, bound)._replace(values=values)


@solver
def _average_reward(task: Backup, epsilon: Any, max_iterations: Any) -> Solution:
    task = task.unchecked(gamma=jnp.ones(()))
    backup = task.with_exploration(epsilon)

    def sweep(now: Any) -> Any:
        values, _, _, count = now  # the start is worth 0, so a restart adds nothing
        gains = backup.best(backup.action_values(values)) - values
        low = jnp.where(backup.terminal, jnp.inf, gains).min()
        high = jnp.where(backup.terminal, -jnp.inf, gains).max()
        values += gains / 2  # half a step, or a periodic task would oscillate
        values = jnp.where(backup.terminal, 0, values - jnp.sum(backup.start * values))
        return values, low, high, count + 1

    def unsettled(now: Any) -> Any:
        return now[2] - now[1] > 2 * backup.rounding(now[0])

    values, low, high, count = final = lax.while_loop(
        lambda now: unsettled(now) & (now[3] < max_iterations),
        sweep,
        (jnp.zeros_like(backup.start), -jnp.inf, jnp.inf, 0),
    )
    gain, bound = (low + high) / 2, (high - low) / 2 + backup.rounding(values)
    relative = task.unchecked(reward=task.reward - gain)
    solution = Solution.of(relative, values, count, ~unsettled(final), bound * count)
    return solution._replace(
        error_bound=bound, average_reward=gain, epsilon=0.0 if epsilon is None else epsilon
    )
