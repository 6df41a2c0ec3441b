"""Primitives that are written in JAX, in terms of simpler ones.

Each takes its primitive's operands and parameters, and raises `NotImplementedError` with the cause
for those that it cannot handle. A run is sequential scalar code, so these are the sequential
algorithms, with loop counters that do not depend on the data wherever the method allows.
"""

from collections.abc import Callable
from typing import Any

from jaxrl_tab.compiler.composite import bits, calls, folds, linalg, samplers, sorting, windows

COMPOSITES: dict[str, Callable[..., Any]] = {
    "approx_top_k": sorting.approx_top_k,
    "bitcast_convert_type": bits.bitcast_between_widths,
    "call_hi_primitive": calls.call_hi_primitive,
    "cholesky": linalg.cholesky,
    "conv_general_dilated": windows.conv_general_dilated,
    "cumlogsumexp": folds.cumlogsumexp,
    "custom_linear_solve": calls.custom_linear_solve,
    "eq_to": bits.equal_in_total_order,
    "le_to": bits.at_most_in_total_order,
    "lt_to": bits.less_in_total_order,
    "lu": linalg.lu,
    "lu_pivots_to_permutation": linalg.lu_pivots_to_permutation,
    "polynomial": folds.polynomial,
    "random_gamma": samplers.random_gamma,
    "random_gamma_grad": samplers.random_gamma_grad,
    "random_poisson": samplers.random_poisson,
    "reduce": folds.reduce,
    "reduce_precision": bits.reduce_precision,
    "reduce_window": windows.reduce_window,
    "reduce_window_max": windows.reduce_window_max,
    "reduce_window_min": windows.reduce_window_min,
    "reduce_window_sum": windows.reduce_window_sum,
    "sort": sorting.sort,
    "top_k": sorting.top_k,
    "triangular_solve": linalg.triangular_solve,
}

__all__ = ["COMPOSITES"]
