"""Linear weights and eligibility traces whose steps touch only the active features.

Both are `[feature, action]` tables. State values are the case of one action.
"""

from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.held import HeldWeights
from jaxrl_tab.weights.lazy_traces import LazyTraces
from jaxrl_tab.weights.least_squares import LeastSquares
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights
from jaxrl_tab.weights.secondary import Secondary
from jaxrl_tab.weights.traced import TracedWeights

__all__ = [
    "DenseTraces",
    "HeldWeights",
    "LeastSquares",
    "OptimizedWeights",
    "Reading",
    "Secondary",
    "TracedWeights",
    "Weights",
    "with_traces",
]

_SMALL_TABLE = 256


def with_traces(table: Array, example: Active, shrinks: bool = False) -> TracedWeights:
    """`table` with an empty trace, in the faster form for features like `example`.

    If it `shrinks`, `follow` scales every weight with no pass over them.
    """
    if example.indices is None or table.size <= _SMALL_TABLE:
        return DenseTraces.start(Weights(table))
    return LazyTraces.start(table, shrinks)
