"""Giving small tasks one shape, with impossible outcomes, illegal actions and terminal states."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.planning.backup import Backup

_OUTCOMES, _ACTIONS, _STATES = 4, 4, 128


def is_small(backup: Backup) -> bool:
    outcomes, actions, states = backup.continuing.shape
    return outcomes <= _OUTCOMES and actions <= _ACTIONS and states <= _STATES


def padded(backup: Backup, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """`backup` and `args`, whose arrays all end in the axes of `[outcome, action, state]`."""
    # With one action there is nothing to choose, and the solvers' programs are shorter.
    shape = _OUTCOMES, _ACTIONS if len(backup.legal) > 1 else 1, _STATES

    def pad(array: Any) -> Any:
        if not np.ndim(array):
            return array
        whole = np.zeros(shape[-array.ndim :], array.dtype)
        whole[*map(slice, array.shape)] = array
        return whole

    return jax.tree.map(pad, (backup, *args))


def trimmed[T](found: T, backup: Backup) -> T:
    """The part that belongs to `backup` of what was `found`, by state or by `[state, action]`."""
    own = tuple(map(slice, backup.legal.shape[::-1]))
    return jax.tree.map(lambda part: part[own[: part.ndim]] if np.ndim(part) else part, found)
