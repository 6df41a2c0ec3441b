"""What a solver returns."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.planning.backup import Backup, finite_part
from jaxrl_tab.planning.bounds import Accuracy, action_errors, contending
from jaxrl_tab.planning.ending import ending_actions


class Solution(NamedTuple):
    """The values and actions that a planner found, with a bound on their error.

    A solution can be given wherever a policy is asked for, and then stands for its `policy`.

    Attributes:
        values: The `[state]` values, with 0 for a terminal state. At γ = 1, a state whose return
            has no finite value holds ±inf or NaN.
        action_values: The `[state, action]` values, with −inf for an illegal action and 0
            throughout a terminal state.
        optimal_actions: A `[state, action]` mask of every action that cannot be told from the best
            in its state. For an evaluated policy, these are its greedy improvements.
        iterations: The number of sweeps plus the number of changes of policy.
        converged: Whether the solver finished, with finite values and a finite bound.
        error_bound: The most by which any of `values` is off, rounding included.
        actions: One of the optimal actions for each state, as a `[state]` array. Use this for a
            deterministic policy: at γ = 1 an action that puts off the end can be optimal, and these
            are chosen so that episodes end.
        epsilon: The exploration that the solver was given, or 0.
        average_reward: The best reward per step if `rl.planning.average_reward` found this
            solution, and otherwise `None`.
    """

    values: Array
    action_values: Array
    optimal_actions: Array
    iterations: Array
    converged: Array
    error_bound: Array
    actions: Array
    epsilon: Any = 0.0
    average_reward: Any = None

    @property
    def policy(self) -> Array:
        """The `[state, action]` probabilities that share the optimal actions equally.

        With probability `epsilon`, the choice is among all legal actions instead.
        """
        best, legal = (
            actions / actions.sum(-1, keepdims=True).clip(1)
            for actions in (
                self.optimal_actions,
                (self.action_values != -jnp.inf) | self.optimal_actions,
            )
        )
        return (1 - self.epsilon) * best + self.epsilon * legal


def solution_from(
    backup: Backup,
    values: Array,
    iterations: Any,
    converged: Any,
    accuracy: Accuracy,
    policy: Array | None = None,
) -> Solution:
    """The solution with these `values`: those of `policy`, or else the optimal ones."""
    action_values = jnp.where(backup.legal, backup.extended_action_values(values), -jnp.inf)
    errors = action_errors(backup, values, accuracy, policy)
    optimal = contending(backup, action_values, errors)
    ranks = jnp.where(optimal, jnp.fmax(action_values, jnp.finfo(values.dtype).min), -jnp.inf)
    actions = greedy = ranks.argmax(0).astype(jnp.int32)

    def ending() -> Array:
        roundings = lax.stop_gradient(backup.roundings(finite_part(values)))
        tied = optimal & contending(backup, action_values, roundings)
        worthless = (optimal & (abs(action_values) <= errors)).any(0)
        return ending_actions(backup, greedy, tied, optimal, worthless)

    if len(optimal) > 1:
        actions = backup.by_discount(lambda: greedy, ending)
    finite = jnp.isfinite(values).all()
    return Solution(
        values=values,
        action_values=jnp.where(backup.terminal[None], 0, action_values).T,
        optimal_actions=optimal.T,
        iterations=jnp.asarray(iterations, jnp.int32),
        converged=converged & finite & jnp.isfinite(accuracy.bound),
        error_bound=jnp.where(finite, accuracy.bound, jnp.inf),
        actions=actions,
    )
