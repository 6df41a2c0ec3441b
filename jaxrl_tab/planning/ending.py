"""Choosing optimal actions that end their episodes. At γ = 1, putting off a reward looks free."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.planning.backup import Backup, only
from jaxrl_tab.planning.graph import heading_for, looping


def ending_actions(
    backup: Backup, greedy: Array, tied: Array, optimal: Array, worthless: Array
) -> Array:
    """One action for each state, such that following them earns the states' values.

    They head for an end by the `tied` actions if they can, as a small loss adds up in a long
    episode; else by any `optimal` ones; else for a free loop among the `worthless` states. A state
    that can reach neither keeps its `greedy` action.
    """

    def attempt(now: Any) -> Any:
        chosen, count = now
        may_rest = optimal & (backup.reward == 0) & (worthless & ~chosen.any(0))[None]
        chosen |= lax.cond(count == 2, lambda: looping(backup, may_rest), lambda: chosen)
        return heading_for(backup, chosen, jnp.where(count == 0, tied, optimal)), count + 1

    first = only(greedy, len(optimal)) & backup.terminal[None]
    chosen, _ = lax.while_loop(lambda now: ~now[0].any(0).all() & (now[1] < 3), attempt, (first, 0))
    return jnp.where(chosen.any(0), chosen.argmax(0).astype(greedy.dtype), greedy)
