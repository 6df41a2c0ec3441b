"""What a solver returns."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.planning.backup import Backup, finite_part
from jaxrl_tab.planning.bounds import Accuracy, action_errors, contending
from jaxrl_tab.planning.ending import ending_actions


class Solution(NamedTuple):
    """Values by state, and by `[state, action]` with −inf for an illegal action.

    `values` are within `error_bound` of the truth. `optimal_actions` marks every action that cannot
    be told from the best in its state; for an evaluated policy, these are its greedy improvements.
    `actions` has one of them for each state, chosen at γ = 1 so that episodes end.
    At γ = 1 a state whose return has no finite value holds ±inf or NaN, and `converged` is false.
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
        """`[state, action]` probabilities: the optimal actions alike, but for `epsilon`."""
        best, legal = (
            actions / actions.sum(-1, keepdims=True).clip(1)
            for actions in (
                self.optimal_actions,
                (self.action_values != -jnp.inf) | self.optimal_actions,
            )
        )
        return (1 - self.epsilon) * best + self.epsilon * legal

    @classmethod
    def of(
        cls,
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
        return cls(
            values=values,
            action_values=jnp.where(backup.terminal[None], 0, action_values).T,
            optimal_actions=optimal.T,
            iterations=jnp.asarray(iterations, jnp.int32),
            converged=converged & finite & jnp.isfinite(accuracy.bound),
            error_bound=jnp.where(finite, accuracy.bound, jnp.inf),
            actions=actions,
        )
