"""Primitives that carry their own implementation."""

from typing import Any

import jax
from jax import Array
from jax.extend.core import jaxpr_as_fun


def custom_linear_solve(*operands: Array, const_lengths: Any, jaxprs: Any) -> list[Array]:
    """The operands are the constants of four programs, and then the right-hand side."""
    start = const_lengths.matvec + const_lengths.vecmat
    constants = operands[start : start + const_lengths.solve]
    return jaxpr_as_fun(jaxprs.solve)(*constants, *operands[sum(const_lengths) :])


def call_hi_primitive(*operands: Array, **params: Any) -> list[Array]:
    """A `hijax` primitive, such as `searchsorted`, which is the equation's only parameter."""
    (primitive,) = params.values()
    return jax.tree.leaves(primitive.expand(*jax.tree.unflatten(primitive.in_tree, operands)))
