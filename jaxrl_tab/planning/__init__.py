"""Dynamic programming on an environment's finite model.

These solvers give the exact answers that learning is measured against. Called on plain values, a
solver works in float64 and returns NumPy arrays. Given traced values, under `jax.jit` or
`jax.vmap`, it works in JAX's current precision and its error bound allows for that. Only
`finite_horizon` takes any notice of the environment's time limit.
"""

from jaxrl_tab.planning.criteria import average_reward, finite_horizon
from jaxrl_tab.planning.evaluation import evaluate_policy
from jaxrl_tab.planning.linear_prediction import FixedPoint, td_fixed_point
from jaxrl_tab.planning.optimal import policy_iteration, value_iteration
from jaxrl_tab.planning.solution import Solution
from jaxrl_tab.planning.visits import visitation

__all__ = [
    "FixedPoint",
    "Solution",
    "average_reward",
    "evaluate_policy",
    "finite_horizon",
    "policy_iteration",
    "td_fixed_point",
    "value_iteration",
    "visitation",
]
