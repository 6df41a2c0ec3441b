"""Linear weights and eligibility traces that stay cheap to update when features are sparse.

Both are `[feature, action]` tables, and state values are the case of one action. Weights never
change in place: each operation returns new ones. Start from `Weights`, `with_traces` or
`EpisodicWeights`, which cover most methods.
"""

from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.episodic import EpisodicWeights
from jaxrl_tab.weights.forms import in_one_step, with_traces
from jaxrl_tab.weights.held import HeldWeights
from jaxrl_tab.weights.least_squares import LeastSquares
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights, active_values
from jaxrl_tab.weights.secondary import Secondary
from jaxrl_tab.weights.traced import TracedWeights

__all__ = [
    "DenseTraces",
    "EpisodicWeights",
    "HeldWeights",
    "LeastSquares",
    "OptimizedWeights",
    "Reading",
    "Secondary",
    "TracedWeights",
    "Weights",
    "active_values",
    "in_one_step",
    "with_traces",
]
