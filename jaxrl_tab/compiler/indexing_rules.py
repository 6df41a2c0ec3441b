"""Primitives whose indices are known only at run time. Every index is clamped here."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.lax import GatherScatterMode

from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.graph import INT32, Axis, Shape, UnsupportedError, Value


class _Windows(NamedTuple):
    """Where some windows lie in an array once clamped, and whether each `fits` unclamped."""

    axes: list[Axis]
    offsets: list[Value]
    fits: Value


def _windows(
    b: Builder,
    shape: Shape,
    sizes: Sequence[int],
    along: Mapping[int, int],
    starts: Mapping[int, Value],
) -> _Windows:
    """Windows of these `sizes` in an array of this `shape`. Mappings are from its axes."""
    axes, fits = [Axis(along.get(a)) for a in range(len(shape))], b.constant(True)
    offsets: list[Value] = []
    for axis, start in starts.items():
        last = min(shape[axis] - sizes[axis], np.iinfo(start.dtype).max)
        inside = b.apply("clamp", 0, start, last)
        fits = b.apply("and", fits, b.apply("eq", inside, start))
        if last > 0:
            axes[axis] = axes[axis]._replace(offset=len(offsets))
            offsets.append(b.convert(inside, INT32))
    return _Windows(axes, offsets, fits)


def _dynamic_window(b: Builder, x: Value, sizes: Shape, starts: Sequence[Value]) -> _Windows:
    return _windows(b, x.shape, sizes, {a: a for a in range(len(sizes))}, dict(enumerate(starts)))


def _dynamic_slice(b: Builder, out: Value, x: Value, *starts: Value, **_: Any) -> Value:
    return b.gather(x, out.shape, *_dynamic_window(b, x, out.shape, starts)[:2])


def _dynamic_update_slice(b: Builder, out: Value, x: Value, part: Value, *starts: Value) -> Value:
    return b.scatter(x, part, *_dynamic_window(b, x, part.shape, starts)[:2])


def _indexed_windows(
    b: Builder, x: Value, indices: Value, shape: Shape, numbers: Any, sizes: Any = None
) -> _Windows:
    """The windows of a gather or a scatter, whose result or updates have this `shape`."""
    window_axes, collapsed, indexed, batched, batched_indices = numbers
    batch_axes = [axis for axis in range(len(shape)) if axis not in window_axes]
    kept = [axis for axis in range(len(x.shape)) if axis not in (*collapsed, *batched)]
    along = dict(zip(kept, window_axes, strict=True))
    sizes = sizes or [shape[along[a]] if a in along else 1 for a in range(len(x.shape))]
    along |= {a: batch_axes[own] for a, own in zip(batched, batched_indices, strict=True)}
    leading = [*map(Axis, range(len(batch_axes)))]
    starts = {
        axis: b.view(indices, indices.shape[:-1], [*leading, Axis(start=column)])
        for column, axis in enumerate(indexed)
    }
    axes, offsets, fits = _windows(b, x.shape, sizes, along, starts)
    fits = b.broadcast(fits, indices.shape[:-1])
    fits, *offsets = (b.broadcast(value, shape, batch_axes) for value in (fits, *offsets))
    return _Windows(axes, offsets, fits)


def _gather(
    b: Builder,
    out: Value,
    x: Value,
    indices: Value,
    *,
    dimension_numbers: Any,
    slice_sizes: Any,
    mode: GatherScatterMode,
    fill_value: Any,
    **_: Any,
) -> Value:
    if not x.size:
        return b.full(out.shape, fill_value or 0, x.dtype)
    axes, offsets, fits = _indexed_windows(b, x, indices, out.shape, dimension_numbers, slice_sizes)
    found = b.gather(x, out.shape, axes, offsets)
    if mode != GatherScatterMode.FILL_OR_DROP:
        return found
    if not isinstance(fill_value, int | float | np.generic | np.ndarray):
        raise UnsupportedError(f"filling a gather with {fill_value!r}")
    return b.where(fits, found, fill_value)


def _scatter(
    combine: str | None,
    b: Builder,
    out: Value,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    dimension_numbers: Any,
    mode: GatherScatterMode,
    update_jaxpr: Any,
    **_: Any,
) -> Value:
    if combine is None and update_jaxpr is not None:
        raise UnsupportedError("a scatter that applies a function")
    if not x.size:
        return x
    axes, offsets, fits = _indexed_windows(b, x, indices, updates.shape, dimension_numbers)
    applies = None if mode == GatherScatterMode.CLIP else fits
    return b.scatter(x, updates, axes, offsets, applies, combine)


INDEXING_RULES: dict[str, Callable[..., Any]] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": functools.partial(_scatter, None),
    **{
        f"scatter-{combine}": functools.partial(_scatter, combine)
        for combine in ("add", "sub", "mul", "min", "max")
    },
}
