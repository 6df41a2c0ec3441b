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
    """Sparse features from overlapping grids, in each of which one tile is active.

    This is the usual choice for continuous observations of a few dimensions. Wider tiles generalize
    further, and more tilings resolve finer detail. In d dimensions there are
    `tilings` · (`tiles` + 1)ᵈ features, or `tiles`ᵈ with a single tiling. An observation outside
    the bounds counts as on the nearest face.

    An update changes one weight in every tiling, so divide the step size by `tilings`, or give it
    as `rl.schedules.PerFeature`.

    Examples:
        >>> import jaxrl_tab as rl
        >>> tiles = rl.features.TileCoding(tilings=8, tiles=8)
        >>> tiles.size(rl.envs.MountainCar())
        648
        >>> agent = rl.agents.SarsaLambda(features=tiles, alpha=rl.schedules.PerFeature(0.5))

    References:
        Sutton and Barto (2018), section 9.5.4.
    """

    tilings: int = fields.integer(8, 1, 1024, static=True, doc="Number of grids.")
    tiles: int | tuple[int, ...] = fields.declare(_TILES, 8)

    def tiles_across(self, env: Environment) -> list[int]:
        """Spell out `tiles` for every dimension of an environment's observations.

        Args:
            env: The environment that the features are for.

        Returns:
            The number of tiles across each dimension.
        """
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
