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
    """Tile coding in a table of fixed size. The bounds set only the tiles' width.

    Tiles that collide share a weight. Each tiling has its own part of the table, so the features of
    one observation never collide with each other.
    """

    memory: int = fields.integer(
        4096, 1, MOST_FEATURES, static=True, doc="Features, rounded down to a multiple of tilings."
    )

    def validate(self) -> None:
        if self.memory < self.tilings:
            raise self.error("memory", f"is {self.memory}, too few for {self.tilings} tilings")

    def size(self, env: Environment) -> int:
        self.tiles_across(env)
        return self.memory - self.memory % self.tilings

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point = self.scaled(env, observation) * jnp.asarray(self.tiles_across(env), float)
        return Active(kernels.hashed_tile_indices(point, self.tilings, self.memory // self.tilings))
