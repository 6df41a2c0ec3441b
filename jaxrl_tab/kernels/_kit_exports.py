from jaxrl_tab.kernels.hashed_tiles import hashed_tile_indices
from jaxrl_tab.kernels.returns import (
    lambda_returns,
    n_step_returns,
    per_decision_returns,
    retrace_returns,
    tree_backup_returns,
)

__all__ = [
    "hashed_tile_indices",
    "lambda_returns",
    "n_step_returns",
    "per_decision_returns",
    "retrace_returns",
    "tree_backup_returns",
]
