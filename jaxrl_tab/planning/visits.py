"""Where a policy spends its time."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.evaluation import fixed_policy
from jaxrl_tab.planning.linear_system import fixed_point
from jaxrl_tab.planning.solution import MAX_ITERATIONS, solver


def visitation(env: Environment, policy: Any = None) -> Array:
    """The long-run share of steps taken from each state, with a new episode after each end.

    This is the on-policy distribution μ of Sutton and Barto's section 9.2, with no discount. It is
    NaN if it has not settled within the solvers' limit on sweeps.
    """
    return _visitation(env, fixed_policy(env, policy))


@solver
def _visitation(backup: Backup, policy: Array) -> Array:
    taken, start = policy > 0, backup.start
    transposed = jax.linear_transpose(lambda v: total(policy * backup.ahead(v)), start)

    def onward(visits: Array) -> Array:
        return transposed(visits)[0]

    def per_episode() -> tuple[Array, Array]:
        """Quick even where episodes are very long."""
        can_end = ~trapped
        return fixed_point(lambda visits: onward(visits * can_end), start, MAX_ITERATIONS)

    def sweep(now: Any) -> Any:
        shares, _, count = now
        moved = onward(shares)
        moved = (shares + moved + (shares.sum() - moved.sum()) * start) / 2  # half: no oscillation
        return moved, abs(moved - shares).sum(), count + 1

    def in_the_long_run() -> tuple[Array, Array]:
        shares, _, count = lax.while_loop(
            lambda now: (now[1] > 8 * jnp.finfo(start.dtype).eps) & (now[2] < MAX_ITERATIONS),
            sweep,
            (start, jnp.ones(()), jnp.int32(0)),
        )
        return shares, count

    trapped = ~backup.leading_to((taken & backup.may_end).any(0), taken)
    endless = (backup.leading_to(trapped, taken) & (start > 0)).any()
    visits, sweeps = lax.cond(endless, in_the_long_run, per_episode)
    visits = jnp.maximum(visits, 0)
    return jnp.where(sweeps < MAX_ITERATIONS, visits / visits.sum(), jnp.nan)
