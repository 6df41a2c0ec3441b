"""Tile coding for many dimensions."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.features.base import MOST_FEATURES, Active
from jaxrl_tab.features.tiles import TileCoding


class HashedTileCoding(TileCoding):
    """Tile coding whose tiles are hashed into a table of fixed size.

    Use it in place of `TileCoding` when there are too many dimensions for each tile to have its own
    weight. The tilings have no edge, so the bounds set only the width and the position of the
    tiles, and the length of the circle in a dimension that has `wrap`.

    Tiles that collide share a weight. Each tiling has its own part of the table, so an observation
    always has `tilings` distinct features, however small the table is.

    References:
        Sutton and Barto (2018), section 9.5.4.
    """

    memory: int = fields.integer(
        4096, 1, MOST_FEATURES, static=True, doc="Features, rounded down to a multiple of tilings."
    )

    def validate(self) -> None:
        if self.memory < self.tilings:
            raise self.error("memory", f"is {self.memory}, too few for {self.tilings} tilings")

    def size(self, env: Environment) -> int:
        self._periods(env)
        return self.memory - self.memory % self.tilings

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.scaled(env, observation) * jnp.asarray(self.tiles_across(env), float)
        slots = self.memory // self.tilings
        return Active(kernels.hashed_tile_indices(point, self.tilings, slots, self._periods(env)))

    def _periods(self, env: Environment) -> list[int | None]:
        dimensions = zip(self.tiles_across(env), self.wrapped(env), strict=True)
        return [tiles if wraps else None for tiles, wraps in dimensions]
