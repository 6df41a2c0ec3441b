"""Pure, unbatched array functions. Use them in your own JAX code, under `jit`, `vmap` or `grad`."""

from jaxrl_tab.kernels.actions import (
    best_value,
    epsilon_greedy,
    expected_value,
    greedy,
    sample,
    softmax,
    uniform,
)
from jaxrl_tab.kernels.bellman import bellman_backup, expected_next
from jaxrl_tab.kernels.td import expected_sarsa_error, q_learning_error, td_error
from jaxrl_tab.kernels.tiles import tile_count, tile_indices
from jaxrl_tab.kernels.traces import accumulating_trace, replacing_trace

__all__ = [
    "accumulating_trace",
    "bellman_backup",
    "best_value",
    "epsilon_greedy",
    "expected_next",
    "expected_sarsa_error",
    "expected_value",
    "greedy",
    "q_learning_error",
    "replacing_trace",
    "sample",
    "softmax",
    "td_error",
    "tile_count",
    "tile_indices",
    "uniform",
]

from jaxrl_tab.kernels import _gp_exports
from jaxrl_tab.kernels._gp_exports import *  # noqa

__all__ += _gp_exports.__all__

from jaxrl_tab.kernels import _kit_exports  # noqa
from jaxrl_tab.kernels._kit_exports import *  # noqa

__all__ += _kit_exports.__all__
