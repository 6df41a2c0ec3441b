"""Tile coding of the unit cube."""

import math
from collections.abc import Sequence

import chex
import jax.numpy as jnp
from jax import Array


def tile_count(tilings: int, tiles: Sequence[int], wrap: Sequence[bool] | None = None) -> int:
    """Count the tiles that `tile_indices` numbers, which is how many weights they need.

    Args:
        tilings: The number of tilings.
        tiles: The number of tiles across each dimension.
        wrap: Whether each dimension is a circle. By default none is.

    Returns:
        The number of tiles in all tilings. If there are several tilings, each has one more tile
        along every dimension that does not wrap, so that it still covers the cube when it is
        displaced.
    """
    dimensions = zip(tiles, wrap or [False] * len(tiles), strict=True)
    return tilings * math.prod(along + (tilings > 1 and not wraps) for along, wraps in dimensions)


def tile_indices(
    point: Array, tilings: int, tiles: Sequence[int], wrap: Sequence[bool] | None = None
) -> Array:
    """Find the tile that a point lies in, for each of several overlapping tilings.

    Along dimension j, tiling k is displaced by (2j + 1)k / `tilings` of a tile, with both counted
    from 0. Such uneven displacements avoid artefacts along the diagonal.

    Args:
        point: The `[dimension]` point, scaled to the unit cube. One outside counts as on the
            nearest face.
        tilings: The number of tilings. It is static.
        tiles: The number of tiles across each dimension. It is static.
        wrap: Whether each dimension is a circle, on which 1 is 0 again and a point outside goes
            round. By default none is. It is static.

    Returns:
        The `[tiling]` indices, as distinct int32 numbers below `tile_count(tilings, tiles, wrap)`.

    References:
        Sutton and Barto (2018), section 9.5.4.
    """
    chex.assert_shape(point, (len(tiles),))
    tiling = jnp.arange(tilings, dtype=jnp.uint32)
    index = tiling
    dimensions = zip(tiles, wrap or [False] * len(tiles), strict=True)
    for dimension, (along, wraps) in enumerate(dimensions):
        cells, place = along * tilings, point[dimension]
        scaled = (place - jnp.floor(place) if wraps else place) * cells
        cell = jnp.where(scaled > 0, jnp.minimum(scaled, cells - 1), 0).astype(jnp.int32)
        shift = (2 * dimension + 1) * tiling % tilings
        tile = (cell.astype(jnp.uint32) + shift) // tilings
        if wraps:  # the tile that is displaced past the end is the first one again
            index = index * along + jnp.where(tile < along, tile, 0)
        else:
            index = index * (along + (tilings > 1)) + tile
    return index.astype(jnp.int32)
