"""What γ = 1 needs: a policy that ends its episodes, and a bound on their length."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.planning.backup import Backup, evenly, largest
from jaxrl_tab.planning.evaluation import idle_and_trapped, length_bound, lengths
from jaxrl_tab.planning.graph import heading_for, leading_to, looping, settle


def viable(backup: Backup) -> tuple[Array, Array, Array]:
    """The actions after which the return can still be finite, a policy under which it is, and the
    states that can go on at no cost. A state that has no such action is left with none."""
    free = looping(backup, (backup.legal & (backup.reward == 0)) | backup.terminal[None])
    resting = free.any(0)

    def prune(allowed: Array) -> Array:
        can_end = leading_to(backup, resting | (allowed & backup.may_end).any(0), allowed)
        return allowed & can_end[None] & (backup.ahead(~can_end) == 0)

    allowed = settle(prune, backup.legal)
    return allowed, evenly(heading_for(backup, free, allowed) & allowed), resting


def optimal_horizon(backup: Backup, candidates: Array, max_sweeps: Any) -> Array:
    """A bound on the expected length of an episode that takes only `candidates`.

    If they can go round a loop for nothing there is none, and an equal mixture of them stands in.
    """
    earns = (candidates & (backup.reward != 0)).any(0)
    idle, trapped = idle_and_trapped(backup, candidates, earns)
    candidates &= ~idle[None]
    steps, stand_in = lengths(backup, evenly(candidates & ~trapped[None]), None)

    def sweep(now: Any) -> Any:
        steps, _, count = now
        longer = largest(jnp.where(candidates, 1 + backup.ahead(steps), 0))
        return longer, (longer - steps).max(), count + 1

    loops = looping(backup, candidates & ~backup.may_end).any()
    steps, growth, _ = lax.while_loop(
        lambda now: ~loops & (now[1] > 0.5) & (now[2] < max_sweeps), sweep, (steps, jnp.ones(()), 0)
    )
    return jnp.where(loops, stand_in, length_bound(backup, steps, jnp.maximum(growth, 0)))
