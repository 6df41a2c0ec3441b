"""Scatters written as loops, for the kernels of `merging`, which can hold a loop but no scatter."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab.loop.ballast import ballasted

_WINDOWS_A_TURN = 4  # a turn costs as much as moving a row

SCATTERS: dict[str, Callable[[Array, Array], Array]] = {
    "scatter": lambda old, new: new,
    "scatter-add": jnp.add,
    "scatter-mul": jnp.multiply,
    "scatter-min": jnp.minimum,
    "scatter-max": jnp.maximum,
}


def scatter_by_loop(
    name: str, axes: Any, mode: Any, table: Array, indices: Array, updates: Array
) -> Array:
    """The scatter primitive `name` with these dimension numbers, window by window."""
    if not (updates.size and table.size):
        return table
    indices = indices if indices.dtype.itemsize >= 4 else indices.astype(jnp.int32)
    places, count = indices.shape[:-1], math.prod(indices.shape[:-1])
    sizes = (updates.shape[axis] for axis in axes.update_window_dims)
    single = {*axes.inserted_window_dims, *axes.operand_batching_dims}
    window = [1 if axis in single else next(sizes) for axis in range(table.ndim)]
    shape, table = table.shape, trimmed(table)
    kept = [axis for axis, size in enumerate(shape) if not axis or size != 1]
    piece = [window[axis] for axis in kept]
    last_axes = range(-len(axes.update_window_dims), 0)
    updates = jnp.moveaxis(updates, axes.update_window_dims, last_axes)
    updates = trimmed(updates.reshape(count, *piece))

    starts = dict(zip(axes.scatter_dims_to_operand_dims, jnp.moveaxis(indices, -1, 0), strict=True))
    batches = zip(axes.operand_batching_dims, axes.scatter_indices_batching_dims, strict=True)
    starts |= {axis: lax.broadcasted_iota(indices.dtype, places, among) for axis, among in batches}
    starts = {axis: start.ravel() for axis, start in starts.items()}

    # Plain indexing promises to be in bounds whether it is or not. Our unsigned indices mean it.
    is_safe = mode == lax.GatherScatterMode.PROMISE_IN_BOUNDS and indices.dtype.kind == "u"
    drops_strays = mode != lax.GatherScatterMode.CLIP and not is_safe

    def update(place: Array, table: Array) -> Array:
        at = {axis: _entry(start, place) for axis, start in starts.items()}
        corner = [at.get(axis, jnp.zeros((), indices.dtype)) for axis in kept]
        old = lax.dynamic_slice(table, corner, piece, allow_negative_indices=False)
        new = SCATTERS[name](old, _entry(updates, place).reshape(piece))
        if drops_strays:
            for axis, start in at.items():
                inside = (start >= 0) & (start <= shape[axis] - window[axis])
                new = jnp.where(inside, new, old)
        return lax.dynamic_update_slice(table, ballasted(new), corner, allow_negative_indices=False)

    together = math.gcd(count, _WINDOWS_A_TURN)

    def take_turn(turn: Array, table: Array) -> Array:
        for among in np.arange(together, dtype=np.uint32):
            table = update(turn * np.uint32(together) + among, table)
        return table

    turns = jnp.uint32(count // together)
    return lax.fori_loop(jnp.uint32(0), turns, take_turn, table).reshape(shape)


def trimmed(array: Any, kept: int = 1) -> Any:
    """`array` without axes of 1, past the first `kept`. XLA copies tables just to reorder those."""
    spare = [axis for axis, size in enumerate(np.shape(array)) if axis >= kept and size == 1]
    return lax.squeeze(array, spare) if spare else array


def _entry(values: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(values, index, keepdims=False)
