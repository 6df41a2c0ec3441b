"""Tile coding into a table of fixed size."""

from collections.abc import Sequence

import chex
import jax.numpy as jnp
import numpy as np
from jax import Array

_FARTHEST_CELL = 2.0**30


def hashed_tile_indices(
    point: Array, tilings: int, slots: int, periods: Sequence[int | None] | None = None
) -> Array:
    """Find a point's tile in each of several unbounded tilings, and hash it to an index.

    Use it in place of `tile_indices` when there are too many tiles to give each its own weight. The
    tilings are displaced in the same way. Each hashes into its own `slots` entries, so two tiles of
    one tiling may share an index, but the indices of one point never do.

    Args:
        point: The `[dimension]` point, measured in tile widths.
        tilings: The number of tilings. It is static.
        slots: The number of entries for each tiling. It is static.
        periods: For each dimension, the number of tiles after which it wraps round, or `None` if it
            does not. By default none does. It is static.

    Returns:
        The `[tiling]` indices, as distinct int32 numbers below `tilings * slots`.

    References:
        Sutton and Barto (2018), section 9.5.4.
    """
    chex.assert_rank(point, 1)
    cells = jnp.clip(jnp.floor(point * tilings), -_FARTHEST_CELL, _FARTHEST_CELL).astype(jnp.int32)
    tiling = jnp.arange(tilings, dtype=jnp.int32)
    code = _mixed(tiling.astype(jnp.uint32) + 1)
    for dimension, period in zip(range(len(point)), periods or [None] * len(point), strict=True):
        tile = (cells[dimension] + (2 * dimension + 1) * tiling % tilings) // tilings
        tile = tile if period is None else tile % period
        code = _mixed(code + tile.astype(jnp.uint32))
    return (code % np.uint32(slots)).astype(jnp.int32) * tilings + tiling


def _mixed(code: Array) -> Array:
    """A bijection in which every bit affects every other, with MurmurHash3's constants."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        code = (code ^ (code >> shift)) * np.uint32(factor)
    return code ^ (code >> 16)
