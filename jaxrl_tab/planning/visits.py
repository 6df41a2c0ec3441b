"""Where a policy spends its time."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.planning import on_host
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.evaluation import fixed_policy
from jaxrl_tab.planning.graph import can_end, leading_to, steps_from
from jaxrl_tab.planning.linear_system import fixed_point
from jaxrl_tab.planning.solver import MAX_ITERATIONS, padding_solver


def visitation(env: Environment, policy: Any = None) -> Array:
    """Find the long-run share of its steps that a policy takes from each state.

    This is the on-policy distribution μ, which weights the errors of linear prediction. It is not
    discounted, and an episode that terminates is followed by a new one.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        policy: The policy, or `None` for the uniform one. It may be `[state, action]`
            probabilities, an action for each state, a function of the state, a `FixedPolicy` or a
            `Solution`.

    Returns:
        The `[state]` shares, which sum to 1. They are NaN if they have not settled within 100,000
        sweeps.

    References:
        Sutton and Barto (2018), section 9.2.
    """
    return _visitation(env, fixed_policy(env, policy))


@padding_solver
def reachable(backup: Backup, policy: Array | None, limit: Any, *, anywhere: bool) -> Array:
    """The states that `policy`, or else any policy, may act in during `limit` steps of an episode.

    Episodes begin in the start states, or `anywhere`.
    """
    if anywhere:
        return ~backup.terminal
    steps = steps_from(backup, backup.start > 0, backup.legal if policy is None else policy > 0)
    return (steps < (on_host.NEVER if limit is None else limit)) & ~backup.terminal


@padding_solver
def _visitation(backup: Backup, policy: Array) -> Array:
    taken, start = policy > 0, backup.start

    def per_episode() -> tuple[Array, Array]:
        """Quick even where episodes are very long."""
        ending = policy * ~trapped[None]

        def direct(constant: Array) -> Array:
            return on_host.eliminate(backup.moves(ending), backup.next_state, constant, True)

        if backup.is_for_elimination:
            return direct(start), jnp.int32(0)
        return fixed_point(
            lambda visits: backup.onward(policy, visits * ~trapped),
            start,
            MAX_ITERATIONS,
            direct=direct if backup.calls_host else None,
        )

    def sweep(now: Any) -> Any:
        shares, _, count = now
        moved = backup.onward(policy, shares)
        moved = (shares + moved + (shares.sum() - moved.sum()) * start) / 2  # half: no oscillation
        return moved, abs(moved - shares).sum(), count + 1

    def in_the_long_run() -> tuple[Array, Array]:
        shares, _, count = lax.while_loop(
            lambda now: (now[1] > 8 * jnp.finfo(start.dtype).eps) & (now[2] < MAX_ITERATIONS),
            sweep,
            (start, jnp.ones(()), jnp.int32(0)),
        )
        return shares, count

    trapped = ~can_end(backup, taken)
    endless = (leading_to(backup, trapped, taken) & (start > 0)).any()
    visits, sweeps = lax.cond(endless, in_the_long_run, per_episode)
    visits = jnp.maximum(visits, 0)
    return jnp.where(sweeps < MAX_ITERATIONS, visits / visits.sum(), jnp.nan)
