"""A priority queue of fixed size, whose operations do not pass over all its items."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

_BRANCHES = 8


class PriorityQueue(NamedTuple):
    """A queue of the items 0, 1, 2 and so on. One that is not in it has priority 0.

    It is a tree of maxima. Unlike a heap's, its operations take the same path for any contents, so
    runs that step together do not wait for each other.

    Attributes:
        top: The highest priority of all.
        levels: From the root down, `[node, branch]`: the highest priority under each branch. The
            last level holds those of the items themselves.
    """

    top: Array
    levels: tuple[Array, ...]

    @classmethod
    def empty(cls, items: int) -> PriorityQueue:
        levels: list[Array] = []
        while items > 1 or not levels:
            items = -(-items // _BRANCHES)
            levels.insert(0, jnp.zeros((items, _BRANCHES)))
        return cls(jnp.zeros(()), tuple(levels))

    def push(self, item: Array, priority: Array) -> PriorityQueue:
        """With `item` at this priority, unless it has a higher one already."""
        levels: list[Array] = []
        for level in reversed(self.levels):
            item, branch = jnp.divmod(item, _BRANCHES)
            levels.insert(0, level.at[item, branch].max(priority))
        return PriorityQueue(jnp.maximum(self.top, priority), tuple(levels))

    def pop(self) -> tuple[Array, PriorityQueue]:
        """The item of the highest priority, or the lowest of those that tie, and the rest."""
        item, path = jnp.int32(0), []
        for level in self.levels:
            branch = jnp.argmax(level[item]).astype(jnp.int32)
            path.append((level, item, branch))
            item = item * _BRANCHES + branch

        highest, levels = jnp.zeros(()), list[Array]()
        for level, node, branch in reversed(path):
            row = jnp.where(jnp.arange(_BRANCHES) == branch, highest, level[node])
            levels.insert(0, level.at[node].set(row))
            highest = row.max()
        return item, PriorityQueue(highest, tuple(levels))
