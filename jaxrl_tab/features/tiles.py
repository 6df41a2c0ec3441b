"""Tile coding."""

from typing import Any

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.features.base import MOST_FEATURES, Active
from jaxrl_tab.features.bounds import Bounded

_COUNT = fields.Range(1, 2**14, whole=True)
_TILES = fields.ScalarSpec(
    doc="Tiles across each dimension.",
    static=True,
    convert=lambda tiles: (
        tuple(map(_COUNT, tiles)) if isinstance(tiles, list | tuple) else _COUNT(tiles)
    ),
    accepts=f"{_COUNT}, or one for each dimension",
)


class TileCoding(Bounded):
    """Overlapping grids, each displaced from the last. One tile in each is active."""

    tilings: int = fields.integer(8, 1, 1024, static=True, doc="Number of grids.")
    tiles: int | tuple[int, ...] = fields.declare(_TILES, 8)

    def tiles_across(self, env: Environment) -> list[int]:
        """The number of tiles across each dimension."""
        low, _ = self.bounds(env)
        return self.per_dimension("tiles", len(low)).astype(int).tolist()

    def size(self, env: Environment) -> int:
        count = kernels.tile_count(self.tilings, self.tiles_across(env))
        if count > MOST_FEATURES:
            raise self.error("tiles", f"gives {count:,} features; the limit is {MOST_FEATURES:,}")
        return count

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.scaled(env, observation)
        return Active(indices=kernels.tile_indices(point, self.tilings, self.tiles_across(env)))
