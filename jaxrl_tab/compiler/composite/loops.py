"""Loops and indexing that trace to few operations."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

type Index = Array | int


def loop[State](
    start: Index, stop: Index, body: Callable[[Array, State], State], state: State
) -> State:
    """`fori_loop` with a 32-bit counter, whose body is not traced if it is known never to run."""
    if isinstance(start, int) and isinstance(stop, int):
        if start >= stop:
            return state
        counts = jnp.arange(start, stop, dtype=jnp.int32)
        return lax.scan(lambda state, count: (body(count, state), None), state, counts)[0]
    return lax.fori_loop(jnp.int32(start), jnp.int32(stop), body, state)


def read(array: Array, *index: Index) -> Array:
    """`array[index]`, without the code for negative indices."""
    rest = array.shape[len(index) :]
    sizes = (1,) * len(index) + rest
    block = lax.dynamic_slice(array, _corner(array, index), sizes, allow_negative_indices=False)
    return block.reshape(rest)


def write(array: Array, value: Array, *index: Index) -> Array:
    """`array.at[index].set(value)`, without the code for negative indices."""
    block = lax.expand_dims(value, range(len(index)))
    corner = _corner(array, index)
    return lax.dynamic_update_slice(array, block, corner, allow_negative_indices=False)


def swap(array: Array, first: Index, second: Index) -> Array:
    at_first, at_second = read(array, first), read(array, second)
    return write(write(array, at_second, first), at_first, second)


def over_batch(function: Callable[..., Any], batch_rank: int, *arrays: Array) -> Any:
    """Map over the leading axes in turn: `vmap` would make every item wait for the slowest."""
    batch = arrays[0].shape[:batch_rank]
    if not batch:
        return function(*arrays)
    items = [array.reshape(math.prod(batch), *array.shape[batch_rank:]) for array in arrays]
    results = lax.map(lambda item: function(*item), items)
    return jax.tree.map(lambda result: result.reshape(*batch, *result.shape[1:]), results)


def along_axis(function: Callable[..., Any], axis: int, *arrays: Array) -> Any:
    """Apply a function from vectors to vectors along one axis."""
    lines = [jnp.moveaxis(array, axis, -1) for array in arrays]
    results = over_batch(function, arrays[0].ndim - 1, *lines)
    return jax.tree.map(lambda result: jnp.moveaxis(result, -1, axis), results)


def _corner(array: Array, index: tuple[Index, ...]) -> list[Array]:
    return [jnp.int32(place) for place in index + (0,) * (array.ndim - len(index))]
