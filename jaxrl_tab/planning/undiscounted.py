"""What γ = 1 needs: a policy that ends its episodes, and a bound on their length."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.planning.backup import Backup, evenly, largest, settle
from jaxrl_tab.planning.evaluation import evaluate


def viable(backup: Backup) -> tuple[Backup, Array]:
    """`backup` with only the actions after which the return can still be finite, and a policy
    under which it is. A state that has no such action is left with none."""
    free = backup.looping((backup.legal & (backup.reward == 0)) | backup.terminal)
    resting = free.any(0)

    def prune(allowed: Array) -> Array:
        can_end = backup.leading_to(resting | (allowed & backup.may_end).any(0), allowed)
        return allowed & can_end & (backup.ahead(~can_end) == 0)

    allowed = settle(prune, backup.legal)

    def extend(chosen: Array) -> Array:
        """Give each state next to a decided one the action that is least likely to stray."""
        decided = chosen.any(0)
        progress = allowed & (backup.may_end | (backup.ahead(decided) > 0))
        best = jnp.argmin(jnp.where(progress, backup.ahead(~decided), jnp.inf), axis=0)
        choice = jax.nn.one_hot(best, len(chosen), dtype=bool, axis=0) & progress
        return jnp.where(decided, chosen, choice)

    return backup.unchecked(legal=allowed), evenly(settle(extend, free) & allowed)


def optimal_horizon(backup: Backup, candidates: Array, max_iterations: Any) -> Array:
    """A bound on the expected length of an episode that takes only `candidates`.

    If they can go round a loop for nothing there is none, and an equal mixture of them stands in.
    """

    def sweep(now: Any) -> Any:
        steps, _, count = now
        longer = largest(jnp.where(candidates, 1 + backup.ahead(steps), 0))
        return longer, (longer - steps).max(), count + 1

    def longest() -> Array:
        steps, growth, _ = lax.while_loop(
            lambda now: (now[1] > 0.5) & (now[2] < max_iterations),
            sweep,
            (jnp.zeros(candidates.shape[1]), jnp.ones(()), 0),
        )
        return jnp.where(growth < 1, steps.max() / (1 - growth), jnp.inf)

    return lax.cond(
        backup.looping(candidates & ~backup.may_end).any(),
        lambda: evaluate(backup, evenly(candidates), max_iterations).horizon,
        longest,
    )
