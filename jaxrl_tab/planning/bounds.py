"""Telling actions apart state by state, so that large values hide no differences among small."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.planning.backup import Backup, finite_part

_LEEWAY = 16  # The errors along a state's paths may be this much larger than its own.
_MOST_SWEEPS = 10_000


class Accuracy(NamedTuple):
    """How far some values may be off.

    None is off by more than `bound`. One backup adds at most `local` to a state's error, by its
    residual and its rounding, and such errors add up over `horizon` steps.
    """

    bound: Array
    local: Array
    horizon: Array


def greedy_part(backup: Backup, action_values: Array, errors: Array) -> Array:
    """How much `errors` in `action_values` can change their maximum. One far behind cannot."""
    return backup.best(errors - (backup.best(action_values)[None] - action_values))


def action_errors(
    backup: Backup, values: Array, accuracy: Accuracy, policy: Array | None = None
) -> Array:
    """How far each action value may be off, where `values` are `policy`'s or else the optimal ones.

    A state gathers its own error over the horizon. Where its successors' errors are larger, as when
    it is worth little only because large rewards cancel further on, it inherits theirs.
    """
    backup, values, accuracy, policy = lax.stop_gradient((backup, values, accuracy, policy))
    (bound, local, horizon), values = accuracy, finite_part(values)
    action_values, roundings = backup.action_values(values), backup.roundings(values)

    def sweep(now: Any) -> Any:
        bounds, _, _, count = now
        errors = roundings + backup.gamma * backup.ahead(bounds)
        passed_on = (
            greedy_part(backup, action_values, errors) if policy is None else total(policy * errors)
        )
        inherited = jnp.minimum(passed_on, bound)
        return jnp.fmax(bounds, inherited), errors, (inherited > 1.25 * bounds).any(), count + 1

    # 1 / (1 − γ) may be far longer than any episode, or than it takes for two paths to meet.
    longest = jnp.where(backup.gamma < 1, jnp.finfo(values.dtype).eps ** -0.4, jnp.inf)
    own = jnp.fmin(local * jnp.minimum(_LEEWAY * horizon, longest), bound)
    first = own.clip(max=jnp.finfo(values.dtype).max / 4), roundings, True, 0
    return lax.while_loop(lambda now: now[2] & (now[3] < _MOST_SWEEPS), sweep, first)[1]


def contending(backup: Backup, action_values: Array, errors: Array) -> Array:
    """The legal actions that may be the best, if `action_values` are within `errors`."""
    comparable = jnp.where(jnp.isnan(action_values), -jnp.inf, action_values)
    return backup.legal & ~(comparable + errors < backup.best(comparable - errors)[None])
