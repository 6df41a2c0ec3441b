"""The update rules that agents are made of, as pure functions of arrays.

Use them to write an agent, or in JAX code of your own. Each is written for one state, one step or
one recording, and changes none of its arguments. `jax.vmap` applies one to a batch, `jax.jit`
compiles it and `jax.grad` differentiates it. An argument that is called static must be a plain
Python value under those, because shapes or loops depend on it.

Gradients flow through the targets too. For a semi-gradient, apply `jax.lax.stop_gradient` to the
next values yourself.
"""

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
from jaxrl_tab.kernels.confidence import kl_upper_bound
from jaxrl_tab.kernels.gp import (
    GPPosterior,
    batch_gptd,
    covariance_matrix,
    gp_predict,
    gp_regression,
    gp_samples,
)
from jaxrl_tab.kernels.gptd import GPTDState, gptd_predict, gptd_prior, gptd_update
from jaxrl_tab.kernels.hashed_tiles import hashed_tile_indices
from jaxrl_tab.kernels.returns import (
    lambda_returns,
    n_step_returns,
    per_decision_returns,
    retrace_returns,
    tree_backup_returns,
)
from jaxrl_tab.kernels.td import expected_sarsa_error, q_learning_error, td_error
from jaxrl_tab.kernels.tiles import tile_count, tile_indices
from jaxrl_tab.kernels.traces import accumulating_trace, replacing_trace

__all__ = [
    "GPPosterior",
    "GPTDState",
    "accumulating_trace",
    "batch_gptd",
    "bellman_backup",
    "best_value",
    "covariance_matrix",
    "epsilon_greedy",
    "expected_next",
    "expected_sarsa_error",
    "expected_value",
    "gp_predict",
    "gp_regression",
    "gp_samples",
    "gptd_predict",
    "gptd_prior",
    "gptd_update",
    "greedy",
    "hashed_tile_indices",
    "kl_upper_bound",
    "lambda_returns",
    "n_step_returns",
    "per_decision_returns",
    "q_learning_error",
    "replacing_trace",
    "retrace_returns",
    "sample",
    "softmax",
    "td_error",
    "tile_count",
    "tile_indices",
    "tree_backup_returns",
    "uniform",
]
