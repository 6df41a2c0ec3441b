"""The kinds of operation in a traced program, and which of them one CPU kernel can hold."""

import enum
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from jaxrl_tab.loop.scatter_loops import SCATTERS

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vmap_call"}
CONTROL = {"while", "scan", "cond"}
READS = {"gather", "dynamic_slice"}
INDEXING = {*READS, *SCATTERS, "dynamic_update_slice"}
WRITES = INDEXING - READS | {"while", "scan"}

_OF_ANY_SIZE = {*CALLS, *CONTROL, *INDEXING, "optimization_barrier", "reshape", "squeeze"}
_SUPPORTED = {
    *_OF_ANY_SIZE,
    *("add", "add_any", "sub", "mul", "div", "rem", "neg", "abs", "sign", "max", "min", "clamp"),
    *("floor", "ceil", "round", "square", "sqrt", "rsqrt", "pow", "integer_pow", "nextafter"),
    *("exp", "expm1", "log", "log1p", "logistic", "tanh", "sin", "cos", "erf_inv"),
    *("eq", "ne", "lt", "le", "gt", "ge", "is_finite", "select_n", "and", "or", "xor", "not"),
    *("shift_left", "shift_right_logical", "shift_right_arithmetic", "clz", "population_count"),
    *("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_and", "reduce_or"),
    *("argmax", "argmin", "cumsum", "cumprod", "cummax", "cummin"),
    *("iota", "broadcast_in_dim", "transpose", "rev", "pad", "tile"),
    *("slice", "split", "concatenate", "stack", "unstack", "copy", "stop_gradient"),
    *("convert_element_type", "bitcast_convert_type"),
    *("random_wrap", "random_unwrap", "random_bits", "random_split", "random_fold_in"),
}

# Given several cores, JAX 0.12 breaks up a kernel in which two parts that each touch 256 kB could
# run at once. Rounding must not depend on the cores, so no such part may come near that.
_MOST_BYTES = 2**15 if jax.__version_info__ >= (0, 12) else math.inf


class Fit(enum.IntEnum):
    """How well an operation suits a kernel, worst last."""

    INSIDE = 0
    TOO_LARGE = 1
    OUTSIDE = 2


def fit(equation: JaxprEqn) -> Fit:
    """The worst fit of `equation` and all inside it. A loop that is too large is taken apart."""
    inner = list(nested(equation))
    worst = max(map(_own_fit, inner))
    return Fit.OUTSIDE if worst and any(one.primitive.name in CONTROL for one in inner) else worst


def is_large(array: Any) -> bool:
    """Whether a kernel may only index `array`, and must do so in a call of its own."""
    return hasattr(array, "dtype") and np.size(array) * array.dtype.itemsize > _MOST_BYTES


def inner_jaxprs(equation: JaxprEqn) -> list[Any]:
    """The programs that `equation` holds."""
    parts = jax.tree.leaves(list(equation.params.values()))
    return [part for part in parts if isinstance(part, Jaxpr | ClosedJaxpr)]


def nested(equation: JaxprEqn) -> Iterator[JaxprEqn]:
    """`equation` and all those inside it."""
    yield equation
    for jaxpr in inner_jaxprs(equation):
        for inner in jaxpr.eqns:
            yield from nested(inner)


def _own_fit(equation: JaxprEqn) -> Fit:
    name = equation.primitive.name
    types: list[Any] = [var.aval for var in (*equation.outvars, *equation.invars)]
    applies_a_function = name == "scatter" and equation.params["update_jaxpr"] is not None
    clamps_no_number = name == "clamp" and types[0].dtype.kind in "bc"
    if name not in _SUPPORTED or applies_a_function or clamps_no_number:
        return Fit.OUTSIDE
    return Fit.TOO_LARGE if name not in _OF_ANY_SIZE and any(map(is_large, types)) else Fit.INSIDE
