"""Counting an episode's return in the bins that closed before the episode ended."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax


class Unsettled(NamedTuple):
    """The bin that the current episode began in.

    Its entry is `known` from earlier episodes, but for this one's `share` of its steps.
    """

    bin: Array
    known: Array
    share: Array

    @classmethod
    def first(cls) -> Unsettled:
        return cls(jnp.int32(0), jnp.zeros(()), jnp.ones(()))

    def settle(self, curve: Array, episode_return: Array) -> Array:
        """Write this bin, and the next as if the episode filled it. If not, it is written again."""
        curve = curve.at[self.bin].set(self.known + self.share * episode_return)
        return curve.at[self.bin + 1].set(episode_return)


def spread(curve: Array, episodes: Array) -> Array:
    """`curve` with the first of each row of bins in which no episode ended copied to the rest."""

    def next_bin(before: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[tuple, Array]:
        entry = jnp.where((before[1] == 0) & (now[1] == 0), before[0], now[0])
        return (entry, now[1]), entry

    return lax.scan(next_bin, (curve[0], episodes[0]), (curve, episodes))[1]


def presumed_return(so_far: Array, previous: Array) -> Array:
    """What an unfinished episode counts as: the one before it, unless it has gone beyond that."""
    return jnp.where(abs(so_far) > abs(previous), so_far, previous)
