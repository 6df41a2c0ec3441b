from jaxrl_tab.features.bases import Fourier, Polynomial, Radial
from jaxrl_tab.features.discrete import Matrix, RandomMatrix, StateAggregation
from jaxrl_tab.features.hashed_tiles import HashedTileCoding
from jaxrl_tab.features.vectors import as_vector

__all__ = [
    "Fourier",
    "HashedTileCoding",
    "Matrix",
    "Polynomial",
    "Radial",
    "RandomMatrix",
    "StateAggregation",
    "as_vector",
]
