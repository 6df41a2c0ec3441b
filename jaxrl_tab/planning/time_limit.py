"""Tasks at γ = 1 that only the time limit may end."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.bounds import contending
from jaxrl_tab.planning.graph import can_end, looping, steps_from
from jaxrl_tab.planning.on_host import NEVER
from jaxrl_tab.planning.solver import padding_solver, solver


class Endless(NamedTuple):
    """Whether no episode can end, and whether the best policy's might not, with no time limit."""

    always: Array
    perhaps: Array


@padding_solver
def endless(backup: Backup) -> Endless:
    """What the paths from the start states show, without solving for any value."""
    reached = steps_from(backup, backup.start > 0, backup.legal) < NEVER
    actions = backup.legal & reached[None]
    is_trapped = (actions & ~can_end(backup, actions)[None]).any()
    may_gain = (looping(backup, actions & ~backup.may_end) & (backup.reward > 0)).any()
    return Endless(~(actions & backup.may_end).any(), is_trapped | may_gain)


@solver
def gaps_by_steps_left(backup: Backup, *, horizon: int) -> Array:
    """How far each action falls short of the best, as `[steps left − 1, state, action]`."""

    def one_more_step(now: tuple[Array, Array], _: None) -> tuple[Any, Array]:
        values, bounds = now
        action_values = backup.action_values(values)
        errors = backup.roundings(values) + backup.ahead(bounds)
        best, optimal = backup.best(action_values), contending(backup, action_values, errors)
        gaps = jnp.where(optimal | backup.terminal[None], 0, best[None] - action_values)
        # With no ending, gaps ignore what all values share. It grows, and its rounding would too.
        nearest = jnp.clip(0, jnp.where(backup.terminal, jnp.inf, best).min(), best.max())
        shared = jnp.where(backup.may_end.any() | backup.terminal, 0, nearest)
        return (best - shared, backup.best(jnp.where(optimal, errors, 0))), gaps.T

    zeros = jnp.zeros_like(backup.start)
    return lax.scan(one_more_step, (zeros, zeros), length=horizon)[1]


@solver
def limited_values(backup: Backup, policy: Array, horizon: Any) -> Array:
    """What `policy` earns in `horizon` steps."""

    def one_more_step(_: Any, values: Array) -> Array:
        return total(policy * backup.action_values(values))

    return lax.fori_loop(0, horizon, one_more_step, jnp.zeros_like(backup.start))
