"""What can lead to what, however unlikely."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning import on_host
from jaxrl_tab.planning.backup import Backup, only
from jaxrl_tab.planning.on_host import NEVER

_MOST_STATES_FOR_SWEEPS = 2048  # a search takes a sweep for each step of the longest path


def steps_to(backup: Backup, targets: Array, allowed: Array) -> Array:
    """The fewest `allowed` actions that may lead from each state to `targets`, or `NEVER`."""
    if _is_for_host(backup):
        return on_host.distances(backup.moves(allowed), backup.next_state, targets, True)
    return _spread(lambda found: (allowed & (backup.ahead(found) > 0)).any(0), targets)


def steps_from(backup: Backup, first: Array, allowed: Array) -> Array:
    """The fewest `allowed` actions that may lead from `first` to each state, or `NEVER`."""
    if _is_for_host(backup):
        return on_host.distances(backup.moves(allowed), backup.next_state, first, False)
    return _spread(lambda found: backup.onward(allowed, found.astype(float)) > 0, first)


def leading_to(backup: Backup, targets: Array, allowed: Array) -> Array:
    """The states from which `allowed` actions can reach `targets`."""
    return steps_to(backup, targets, allowed) < NEVER


def can_end(backup: Backup, allowed: Array) -> Array:
    """The states from which `allowed` actions can end the episode."""
    return leading_to(backup, (allowed & backup.may_end).any(0), allowed)


def looping(backup: Backup, allowed: Array) -> Array:
    """The `allowed` actions with which an episode can be kept from ever leaving them."""
    if _is_for_host(backup) and backup.exploring is None:
        return on_host.looping(backup.moves(allowed), backup.next_state, allowed)
    return settle(lambda kept: kept & (backup.ahead(~kept.any(0)) == 0), allowed)


def heading_for(backup: Backup, chosen: Array, allowed: Array) -> Array:
    """`chosen`, and for each state that can reach its states or an end, an `allowed` action: of
    those that may get closer, the one that is least likely to stray."""
    decided = chosen.any(0)
    steps = steps_to(backup, decided | (allowed & backup.may_end).any(0), allowed)
    steps = jnp.where(decided, -1, steps)
    is_closer = steps[backup.next_state] < steps[None, None]
    closer, astray = (
        backup.mixed(total(backup.continuing * way)) for way in (is_closer, ~is_closer)
    )
    progress = allowed & (backup.may_end | (closer > 0))
    choice = only(jnp.where(progress, astray, jnp.inf).argmin(0), len(chosen)) & progress
    return jnp.where(decided, chosen, choice)


def settle(update: Callable[[Array], Array], mask: Array) -> Array:
    """Apply a monotone `update` until `mask` stops changing."""

    def again(last_two: Any) -> Any:
        return last_two[1], update(last_two[1])

    return lax.while_loop(lambda two: (two[0] != two[1]).any(), again, (~mask, mask))[1]


def _spread(adjacent: Callable[[Array], Array], first: Array) -> Array:
    def step(now: Any) -> Any:
        steps, _, count = now
        new = adjacent(steps < NEVER) & (steps == NEVER)
        return jnp.where(new, count, steps), new.any(), count + 1

    steps = jnp.where(first, 0, NEVER).astype(jnp.int32)
    return lax.while_loop(lambda now: now[1], step, (steps, first.any(), jnp.int32(1)))[0]


def _is_for_host(backup: Backup) -> bool:
    return backup.calls_host and len(backup.start) > _MOST_STATES_FOR_SWEEPS
