"""Primitives that rearrange, reduce or multiply arrays, in terms of the graph's operations.

A rule takes the builder, a value like its first result, then the primitive's own arguments.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from jax import lax

from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.graph import Axis, UnsupportedError, Value

ARRAY_RULES: dict[str, Callable[..., Any]] = {}


def _rule[F: Callable[..., Any]](function: F) -> F:
    ARRAY_RULES[function.__name__.removeprefix("_")] = function
    return function


@_rule
def _iota(b: Builder, out: Value, *, dimension: int, **_: Any) -> Value:
    return b.convert(b.iota(out.shape, dimension), out.dtype)


@_rule
def _empty(b: Builder, out: Value, **_: Any) -> Value:
    return b.full(out.shape, 0, out.dtype)


@_rule
def _platform_index(b: Builder, out: Value, *, platforms: Any) -> Value:
    """Every device takes a CPU's branch, so that all compute alike."""
    choices = (n for n, names in enumerate(platforms) if names is None or "cpu" in names)
    return b.constant(next(choices), out.dtype)


@_rule
def _convert_element_type(b: Builder, out: Value, x: Value, **_: Any) -> Value:
    return b.convert(x, out.dtype)


@_rule
def _round(b: Builder, out: Value, x: Value, *, rounding_method: Any) -> Value:
    to_even = rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN
    return b.apply("round_to_even" if to_even else "round_away", x)


@_rule
def _integer_pow(b: Builder, out: Value, x: Value, *, y: int) -> Value:
    if y < 0:
        return b.apply("div", 1, _integer_pow(b, out, x, y=-y))
    if y < 2:
        return x if y else b.full(x.shape, 1, x.dtype)
    even_part = _integer_pow(b, out, b.apply("mul", x, x), y=y // 2)
    return b.apply("mul", x, even_part) if y % 2 else even_part


@_rule
def _broadcast_in_dim(
    b: Builder, out: Value, x: Value, *, broadcast_dimensions: Any, **_: Any
) -> Value:
    return b.broadcast(x, out.shape, broadcast_dimensions)


@_rule
def _reshape(b: Builder, out: Value, x: Value, *, dimensions: Any, **_: Any) -> Value:
    return b.reshape(x if dimensions is None else b.transpose(x, dimensions), out.shape)


@_rule
def _squeeze(b: Builder, out: Value, x: Value, **_: Any) -> Value:
    return b.reshape(x, out.shape)


@_rule
def _transpose(b: Builder, out: Value, x: Value, *, permutation: Any) -> Value:
    return b.transpose(x, permutation)


@_rule
def _rev(b: Builder, out: Value, x: Value, *, dimensions: Any) -> Value:
    for axis in dimensions:
        x = b.slice(x, axis, range(x.shape[axis])[::-1])
    return x


@_rule
def _slice(b: Builder, out: Value, x: Value, *, start_indices: Any, strides: Any, **_: Any) -> Any:
    steps = strides or [1] * len(x.shape)
    axes = [Axis(a, int(start_indices[a]), int(steps[a])) for a in range(len(x.shape))]
    return b.view(x, out.shape, axes)


@_rule
def _split(b: Builder, out: Value, x: Value, *, sizes: Any, axis: int) -> list[Value]:
    edges = itertools.accumulate(map(int, sizes), initial=0)
    return [b.slice(x, axis, range(*ends)) for ends in itertools.pairwise(edges)]


@_rule
def _unstack(b: Builder, out: Value, x: Value, *, axis: int) -> list[Value]:
    parts = _split(b, out, x, sizes=[1] * x.shape[axis], axis=axis)
    return [b.reshape(part, out.shape) for part in parts]


@_rule
def _concatenate(b: Builder, out: Value, *parts: Value, dimension: int) -> Value:
    return b.concatenate(parts, dimension)


@_rule
def _stack(b: Builder, out: Value, *parts: Value, axis: int) -> Value:
    shape = (*out.shape[:axis], 1, *out.shape[axis + 1 :])
    return b.concatenate([b.reshape(part, shape) for part in parts], axis)


@_rule
def _tile(b: Builder, out: Value, x: Value, *, reps: Any) -> Value:
    shape = tuple(itertools.chain(*zip(reps, x.shape, strict=True)))
    return b.reshape(b.broadcast(x, shape, range(1, len(shape), 2)), out.shape)


@_rule
def _pad(b: Builder, out: Value, x: Value, filler: Value, *, padding_config: Any) -> Value:
    for axis, widths in enumerate(padding_config):
        before, after, between = map(int, widths)

        def filled(length: int, shape: Any = x.shape, axis: int = axis) -> Value:
            return b.broadcast(filler, (*shape[:axis], max(length, 0), *shape[axis + 1 :]))

        if between:
            axes = [Axis(a, 0, between + 1 if a == axis else 1) for a in range(len(x.shape))]
            x = b.scatter(filled((x.shape[axis] - 1) * (between + 1) + 1), x, axes)
        x = b.concatenate([filled(before), x, filled(after)], axis)
        x = b.slice(x, axis, range(max(-before, 0), x.shape[axis] - max(-after, 0)))
    return x


@_rule
def _dot_general(
    b: Builder, out: Value, left: Value, right: Value, *, dimension_numbers: Any, **params: Any
) -> Value:
    """A sum of products, with axes in this order: batch, left's own, summed, right's own."""
    if isinstance(params["precision"], lax.DotAlgorithm | lax.DotAlgorithmPreset):
        raise UnsupportedError("a matrix product by a named algorithm")
    summed, batch = dimension_numbers
    own = [
        [axis for axis in range(len(x.shape)) if axis not in (*summed[side], *batch[side])]
        for side, x in enumerate((left, right))
    ]
    left = b.transpose(left, [*batch[0], *own[0], *summed[0]])
    right = b.transpose(right, [*batch[1], *summed[1], *own[1]])
    shape = (*left.shape, *right.shape[len(right.shape) - len(own[1]) :])
    first_summed = len(batch[0]) + len(own[0])
    along = range(len(left.shape)), [*range(len(batch[0])), *range(first_summed, len(shape))]
    factors = (
        b.broadcast(b.convert(x, out.dtype), shape, axes)
        for x, axes in zip((left, right), along, strict=True)
    )
    return b.reduce("add", b.apply("mul", *factors), range(first_summed, len(left.shape)))


def _reduce(combine: str, b: Builder, out: Value, x: Value, *, axes: Any, **_: Any) -> Value:
    return b.reduce(combine, b.convert(x, out.dtype), axes)


def _position_of(extreme: str, b: Builder, out: Value, x: Value, *, axes: Any, **_: Any) -> Value:
    """The first place of the extreme value, which is NaN if any is."""
    (axis,) = axes
    others = [a for a in range(len(x.shape)) if a != axis]
    found = b.apply("eq", x, b.broadcast(b.reduce(extreme, x, axes), x.shape, others))
    found = b.apply("or", found, b.apply("ne", x, x))
    places = b.where(found, b.iota(x.shape, axis), x.shape[axis] - 1)
    return b.convert(b.reduce("min", places, axes), out.dtype)


def _cumulate(combine: str, b: Builder, out: Value, x: Value, *, axis: int, reverse: bool) -> Value:
    order = [*(a for a in range(len(x.shape)) if a != axis), axis]
    turned = [axis] if reverse else []
    x = b.transpose(_rev(b, out, x, dimensions=turned), order)
    running = b.add("cumulate", [x], x.shape, x.dtype, combine)
    restored = b.transpose(running, [*map(order.index, range(len(order)))])
    return _rev(b, out, restored, dimensions=turned)


_COMBINING = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
for _name, _combine in _COMBINING.items():
    ARRAY_RULES[f"reduce_{_name}"] = functools.partial(_reduce, _combine)
    ARRAY_RULES[f"cum{_name}"] = functools.partial(_cumulate, _combine)
for _name in ("and", "or", "xor"):
    ARRAY_RULES[f"reduce_{_name}"] = functools.partial(_reduce, _name)
for _name in ("max", "min"):
    ARRAY_RULES[f"arg{_name}"] = functools.partial(_position_of, _name)
ARRAY_RULES["empty2"] = _empty
