"""From observations to the features that a linear estimate is built on."""

from jaxrl_tab.features.base import Active, Features
from jaxrl_tab.features.bases import Fourier, Polynomial, Radial
from jaxrl_tab.features.discrete import Matrix, RandomMatrix, StateAggregation
from jaxrl_tab.features.hashed_tiles import HashedTileCoding
from jaxrl_tab.features.tabular import Tabular
from jaxrl_tab.features.tiles import TileCoding
from jaxrl_tab.features.vectors import as_vector

__all__ = [
    "Active",
    "Features",
    "Fourier",
    "HashedTileCoding",
    "Matrix",
    "Polynomial",
    "Radial",
    "RandomMatrix",
    "StateAggregation",
    "Tabular",
    "TileCoding",
    "as_vector",
]
