"""Features, which turn an observation into the vector that an estimate is linear in.

Give one as an agent's `features`. Action values have one weight for each feature and action. Sparse
features are 1 at a few indices and 0 elsewhere, so a step touches only a few weights. Dense
features are a whole vector. Schedules and policies that count visits need sparse ones.

Tile coding and the Fourier, polynomial and radial bases first scale an observation to the unit
cube, by the environment's bounds. Their `low` and `high` replace those bounds, and are required
where the environment has none. To them, a discrete environment is one dimension.
"""

from jaxrl_tab.features.base import Active, Features
from jaxrl_tab.features.bases import Fourier, Polynomial, Radial
from jaxrl_tab.features.discrete import Matrix, RandomMatrix, StateAggregation
from jaxrl_tab.features.hashed_tiles import HashedTileCoding
from jaxrl_tab.features.identity import Identity
from jaxrl_tab.features.monomials import Monomials
from jaxrl_tab.features.tabular import Tabular
from jaxrl_tab.features.tiles import TileCoding
from jaxrl_tab.features.vectors import as_vector

__all__ = [
    "Active",
    "Features",
    "Fourier",
    "HashedTileCoding",
    "Identity",
    "Matrix",
    "Monomials",
    "Polynomial",
    "Radial",
    "RandomMatrix",
    "StateAggregation",
    "Tabular",
    "TileCoding",
    "as_vector",
]
