"""Tile coding."""

from typing import Any

import numpy as np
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


def _as_switches(wrap: Any) -> bool | tuple[bool, ...]:
    """Numbers are refused, as (0, 1) could be two switches or the numbers of two dimensions."""
    wrap = wrap.tolist() if isinstance(wrap, np.ndarray) else wrap
    switch = fields.FLAG.clean
    return tuple(map(switch, wrap)) if isinstance(wrap, list | tuple) else switch(wrap)


_WRAP = fields.Spec(
    doc="Whether a dimension is a circle, such as an angle, on which the bounds meet.",
    static=True,
    convert=_as_switches,
    accepts="true or false, or one for each dimension",
)


class TileCoding(Bounded):
    """Sparse features from overlapping grids, in each of which one tile is active.

    This is the usual choice for continuous observations of a few dimensions. Wider tiles generalize
    further, and more tilings resolve finer detail. In d dimensions there are
    `tilings` · (`tiles` + 1)ᵈ features, or `tiles`ᵈ with a single tiling. An observation outside
    the bounds counts as on the nearest face.

    Where `wrap` is true, the dimension is a circle from its lower bound round to its upper one.
    Tiles then reach across that seam, and there are just `tiles` of them in each tiling.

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
    wrap: bool | tuple[bool, ...] = fields.declare(_WRAP, False, kw_only=True)

    def tiles_across(self, env: Environment) -> list[int]:
        """Spell out `tiles` for every dimension of an environment's observations.

        Args:
            env: The environment that the features are for.

        Returns:
            The number of tiles across each dimension.
        """
        low, _ = self.bounds(env)
        return self.per_dimension("tiles", len(low)).astype(int).tolist()

    def wrapped(self, env: Environment) -> list[bool]:
        """Spell out `wrap` for every dimension of an environment's observations.

        Args:
            env: The environment that the features are for.

        Returns:
            Whether each dimension wraps round.
        """
        dimensions = len(self.bounds(env)[0])
        if not isinstance(self.wrap, tuple):
            return [self.wrap] * dimensions
        if len(self.wrap) != dimensions:
            raise self.error("wrap", f"needs one switch or {dimensions}; got {list(self.wrap)}")
        return list(self.wrap)

    def size(self, env: Environment) -> int:
        count = kernels.tile_count(self.tilings, self.tiles_across(env), self.wrapped(env))
        if count > MOST_FEATURES:
            raise self.error("tiles", f"gives {count:,} features; the limit is {MOST_FEATURES:,}")
        return count

    def encode(self, env: Environment, observation: Array, drawn: Any = None) -> Active:
        point, tiles = self.scaled(env, observation), self.tiles_across(env)
        return Active(indices=kernels.tile_indices(point, self.tilings, tiles, self.wrapped(env)))
