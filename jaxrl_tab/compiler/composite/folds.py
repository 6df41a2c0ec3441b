"""Operations that fold a sequence from one end to the other."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxrl_tab.compiler.composite.loops import along_axis, over_batch


def cumlogsumexp(operand: Array, *, axis: int, reverse: bool) -> Array:
    def add(total: Array, term: Array) -> tuple[Array, Array]:
        total = jnp.logaddexp(total, term)
        return total, total

    def accumulate(line: Array) -> Array:
        return lax.scan(add, jnp.array(-jnp.inf, line.dtype), line, reverse=reverse)[1]

    return along_axis(accumulate, axis, operand)


def reduce(
    *operands: Array, computation: Callable[..., Any], jaxpr: Any, dimensions: tuple[int, ...]
) -> list[Array]:
    """The operands are the arrays, and then an initial value for each."""
    count = len(operands) // 2
    arrays, initial = operands[:count], list(operands[count:])
    shape = arrays[0].shape
    kept = [axis for axis in range(len(shape)) if axis not in dimensions]
    lines_shape = [*(shape[axis] for axis in kept), math.prod(shape[axis] for axis in dimensions)]
    combine = jaxpr_as_fun(jaxpr)

    def fold(*lines: Array) -> list[Array]:
        return lax.scan(lambda totals, terms: (combine(*totals, *terms), None), initial, lines)[0]

    lines = [array.transpose(*kept, *sorted(dimensions)).reshape(lines_shape) for array in arrays]
    return over_batch(fold, len(kept), *lines)


def polynomial(x: Array, *coefficients: Array, unroll: int | None = None) -> Array:
    """Horner's rule. The constant term comes first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return jnp.broadcast_to(total, jnp.broadcast_shapes(x.shape, total.shape))
