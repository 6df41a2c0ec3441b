"""Tile coding of the unit cube."""

import math
from collections.abc import Sequence

import chex
import jax.numpy as jnp
from jax import Array


def tile_count(tilings: int, tiles: Sequence[int]) -> int:
    """Count the tiles that `tile_indices` numbers, which is how many weights they need.

    Args:
        tilings: The number of tilings.
        tiles: The number of tiles across each dimension.

    Returns:
        The number of tiles in all tilings. If there are several tilings, each has one more tile
        along every dimension, so that it still covers the cube when it is displaced.
    """
    return tilings * math.prod(along + (tilings > 1) for along in tiles)


def tile_indices(point: Array, tilings: int, tiles: Sequence[int]) -> Array:
    """Find the tile that a point lies in, for each of several overlapping tilings.

    Along dimension j, tiling k is displaced by (2j + 1)k / `tilings` of a tile, with both counted
    from 0. Such uneven displacements avoid artefacts along the diagonal.

    Args:
        point: The `[dimension]` point, scaled to the unit cube. One outside counts as on the
            nearest face.
        tilings: The number of tilings. It is static.
        tiles: The number of tiles across each dimension. It is static.

    Returns:
        The `[tiling]` indices, as distinct int32 numbers below `tile_count(tilings, tiles)`.

    References:
        Sutton and Barto (2018), section 9.5.4.
    """
    chex.assert_shape(point, (len(tiles),))
    tiling = jnp.arange(tilings, dtype=jnp.uint32)
    index = tiling
    for dimension, along in enumerate(tiles):
        cells = along * tilings
        scaled = point[dimension] * cells
        cell = jnp.where(scaled > 0, jnp.minimum(scaled, cells - 1), 0).astype(jnp.int32)
        shift = (2 * dimension + 1) * tiling % tilings
        tile = (cell.astype(jnp.uint32) + shift) // tilings
        index = index * (along + (tilings > 1)) + tile
    return index.astype(jnp.int32)
