"""Tile coding (Sutton and Barto, 2018, section 9.5.4)."""

import math
from collections.abc import Sequence

import chex
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def tile_count(tilings: int, tiles: Sequence[int]) -> int:
    """How many tiles there are. A displaced tiling needs one more along each dimension."""
    return tilings * math.prod(along + (tilings > 1) for along in tiles)


def tile_indices(point: Array, tilings: int, tiles: Sequence[int]) -> Array:
    """The tile that `point` lies in, for each tiling: distinct indices below `tile_count`.

    `point` is scaled to the unit cube, and one outside counts as on the nearest face. `tiles` gives
    the number of tiles across each dimension. Along dimension j, tiling k is displaced by
    (2j + 1)k / `tilings` of a tile, which avoids artefacts along the diagonal.
    """
    chex.assert_shape(point, (len(tiles),))
    tiling = lax.iota(jnp.uint32, tilings)
    index = tiling
    for dimension, along in enumerate(tiles):
        cells = along * tilings
        scaled = point[dimension] * cells
        cell = jnp.where(scaled > 0, jnp.minimum(scaled, cells - 1), 0).astype(jnp.int32)
        shift = lax.rem(np.uint32(2 * dimension + 1) * tiling, np.uint32(tilings))
        tile = lax.div(cell.astype(jnp.uint32) + shift, np.uint32(tilings))
        index = index * np.uint32(along + (tilings > 1)) + tile
    return index.astype(jnp.int32)
