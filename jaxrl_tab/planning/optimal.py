"""Optimal values and actions."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.planning.backup import Backup, evenly
from jaxrl_tab.planning.evaluation import discounted_horizon, evaluate, fixed_policy
from jaxrl_tab.planning.solution import MAX_ITERATIONS, Solution, checked, solver
from jaxrl_tab.planning.undiscounted import optimal_horizon, viable


def value_iteration(
    env: Environment,
    *,
    epsilon: float | None = None,
    tolerance: float = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Sweep until no value changes by more than `tolerance`, or by more than rounding.

    With `epsilon` it finds the best ε-greedy policy (Sutton and Barto, 2018, section 5.4).
    """
    settings = checked(epsilon=epsilon, tolerance=tolerance, max_iterations=max_iterations)
    return _value_iteration(env, *settings)


def policy_iteration(
    env: Environment, policy: Any = None, *, max_iterations: int = 10_000
) -> Solution:
    """Evaluate and improve, from `policy` if given. `iterations` counts the changes of policy."""
    first = None if policy is None else fixed_policy(env, policy)
    return _policy_iteration(env, first, *checked(max_iterations=max_iterations))


@solver
def _value_iteration(task: Backup, epsilon: Any, tolerance: Any, max_iterations: Any) -> Solution:
    whole = task.with_exploration(epsilon)
    legal, first = whole.by_discount(
        lambda: (whole.legal, jnp.zeros(whole.legal.shape[1])),
        lambda: _from_below(whole),
    )
    backup = whole.unchecked(legal=legal)

    def sweep(now: Any) -> Any:
        values, _, count = now
        improved = backup.best(backup.action_values(values))
        change = abs(improved - values).max()
        return improved, change > jnp.maximum(tolerance, backup.rounding(improved)), count + 1

    values, moving, count = lax.while_loop(
        lambda now: now[1] & (now[2] < max_iterations), sweep, (first, True, 0)
    )
    values, bound = _certified(whole, backup, values, ~moving)
    return Solution.of(task, values, count, ~moving, bound)._replace(
        epsilon=0.0 if epsilon is None else epsilon
    )


def _from_below(whole: Backup) -> tuple[Array, Array]:
    """At γ = 1 a free loop keeps any value that is too high, so start from a policy's values."""
    backup, policy = viable(whole)
    return backup.legal, evaluate(backup, policy, MAX_ITERATIONS).values


@solver
def _policy_iteration(whole: Backup, first: Array | None, max_iterations: Any) -> Solution:
    backup, safe = whole.by_discount(lambda: (whole, evenly(whole.legal)), lambda: viable(whole))

    def improve(now: Any) -> Any:
        policy, _, _, count = now
        evaluation = evaluate(backup, policy, MAX_ITERATIONS)
        endless = ~jnp.isfinite(evaluation.values)
        values = jnp.where(endless, 0, evaluation.values)
        action_values = jnp.where(backup.legal, backup.action_values(values), -jnp.inf)
        # Changing only for a gain that rounding cannot explain is what stops it among ties.
        better = backup.best(action_values) > values + 2 * evaluation.bound
        greedy = jax.nn.one_hot(action_values.argmax(0), len(policy), dtype=policy.dtype, axis=0)
        improved = jnp.where(endless.any(), safe, jnp.where(better, greedy, policy))
        # A first policy that never ends gives way to one that does; a later one gains for ever.
        changed = jnp.where(endless.any(), count == 0, better.any())
        return improved, evaluation.values, changed, count + changed

    policy = safe if first is None else first
    _, values, changing, count = lax.while_loop(
        lambda now: now[2] & (now[3] < max_iterations),
        improve,
        (policy, jnp.zeros(policy.shape[1]), True, 0),
    )
    values, bound = _certified(whole, backup, values, ~changing)
    return Solution.of(whole, values, count, ~changing, bound)


def _certified(whole: Backup, backup: Backup, values: Array, stopped: Any) -> tuple[Array, Array]:
    """`values`, NaN where none is finite, and their bound: the residual times the horizon."""
    finite = jnp.where(jnp.isfinite(values), values, 0)
    action_values = backup.action_values(finite)
    best = backup.best(action_values)
    residual = abs(best - finite).max() + backup.rounding(finite)

    def widen(now: Any) -> Any:
        """An action that trails by more than the bound is not optimal, so it can be left out."""
        margin = 4 * now[1]
        candidates = backup.legal & (action_values >= best - margin)
        return margin, residual * optimal_horizon(backup, candidates, 10 * MAX_ITERATIONS)

    def undiscounted() -> Array:
        first = jnp.zeros_like(residual), residual
        return lax.while_loop(
            lambda now: jnp.isfinite(now[1]) & (now[0] < 2 * now[1]), widen, first
        )[1]

    bound = backup.by_discount(
        lambda: residual * discounted_horizon(backup),
        lambda: lax.cond(stopped, undiscounted, lambda: jnp.full_like(residual, jnp.inf)),
    )
    doomed = backup.terminal & ~whole.terminal
    return jnp.where(doomed, jnp.nan, values), bound
