"""Building a graph. Equal operations are made once, and outside any loop that they can leave."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.compiler.graph import (
    BOOL,
    INT32,
    SMALL,
    Axis,
    Block,
    Op,
    Reduction,
    Scatter,
    Shape,
    Value,
    row_length,
)

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "is_finite")


class _OpenBlock(NamedTuple):
    block: Block
    is_loop: bool
    known: dict[Any, Value]


class Builder:
    """Adds operations to `block`, or to a block that is open inside it."""

    def __init__(self, block: Block) -> None:
        self._open = [_OpenBlock(block, False, {})]

    def add(
        self, kind: str, inputs: Sequence[Value], shape: Shape, dtype: np.dtype, params: Any = None
    ) -> Value:
        """The result of an operation that has one."""
        if 0 in shape:
            return self.constant(np.zeros(shape, dtype))
        key = kind, *inputs, shape, dtype, params
        depth, outermost = len(self._open) - 1, max((value.depth for value in inputs), default=0)
        for scope in self._open[outermost:]:
            if key in scope.known:
                return scope.known[key]
        while depth > outermost and self._open[depth].is_loop:
            depth -= 1
        value = self._append(depth, Op(kind, list(inputs), [Value(shape, dtype)], params))[0]
        self._open[depth].known[key] = value
        return value

    def add_here(self, op: Op) -> list[Value]:
        """The results of an operation that must stay where it is."""
        return self._append(len(self._open) - 1, op)

    def _append(self, depth: int, op: Op) -> list[Value]:
        for value in op.outputs:
            value.depth, value.producer = depth, op
        self._open[depth].block.ops.append(op)
        return op.outputs

    def constant(self, content: Any, dtype: np.dtype | None = None) -> Value:
        array = np.asarray(content, dtype)
        data, known = array.tobytes(), self._open[0].known
        if array.size > 1 and data == data[: array.itemsize] * array.size:
            return self.broadcast(self.constant(array.flat[0]), array.shape)
        key = array.shape, array.dtype, data
        if key not in known:
            op = Op("constant", [], [Value(array.shape, array.dtype)], array)
            (known[key],) = self._append(0, op)
        return known[key]

    def full(self, shape: Shape, content: Any, dtype: np.dtype) -> Value:
        return self.broadcast(self.constant(content, dtype), shape)

    def iota(self, shape: Shape, axis: int) -> Value:
        return self.add("iota", [], shape, INT32, axis)

    def apply(self, name: str, *operands: Any, dtype: np.dtype | None = None) -> Value:
        """An elementwise function. Operands broadcast, and numbers take the last array's type."""
        arrays = [x for x in operands if isinstance(x, Value)]
        like, shapes = arrays[-1].dtype, {x.shape for x in arrays}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        values = (x if isinstance(x, Value) else self.constant(x, like) for x in operands)
        inputs = [self.broadcast(value, shape) for value in values]
        if name in ("max", "min"):  # a constant that comes first needs no test for NaN
            inputs.sort(key=lambda x: x.viewed.kind != "constant")
        if dtype is None:
            dtype = BOOL if name in COMPARISONS else like
        return self.add("elementwise", inputs, shape, dtype, name)

    def where(self, flag: Value, chosen: Any, otherwise: Any) -> Value:
        return self.apply("select_n", flag, otherwise, chosen)

    def convert(self, x: Value, dtype: np.dtype) -> Value:
        return x if x.dtype == dtype else self.apply("convert_element_type", x, dtype=dtype)

    def view(self, x: Value, shape: Shape, axes: Sequence[Axis]) -> Value:
        """The array of this `shape` whose entries lie where `axes` lead in `x`."""
        if x.producer and x.kind == "view":
            axes, x = [_through(inner, axes) for inner in x.producer.params], x.producer.inputs[0]
        axes = _simplified(axes, shape)
        if shape == x.shape and axes == _simplified([*map(Axis, range(len(shape)))], shape):
            return x
        return self.add("view", [x], shape, x.dtype, axes)

    def broadcast(self, x: Value, shape: Shape, along: Sequence[int] | None = None) -> Value:
        """`x` repeated to fill `shape`. Its axes lie `along` these, or else along the last."""
        if along is None:
            if x.shape == shape:
                return x
            along = range(len(shape) - len(x.shape), len(shape))
        axes = [Axis(None if n == 1 else int(a)) for a, n in zip(along, x.shape, strict=True)]
        return self.view(x, shape, axes)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        shape = tuple(x.shape[axis] for axis in order)
        return self.view(x, shape, [Axis(list(order).index(a)) for a in range(len(order))])

    def slice(self, x: Value, axis: int, taken: range) -> Value:
        axes = [*map(Axis, range(len(x.shape)))]
        axes[axis] = Axis(axis, taken.start, taken.step)
        return self.view(x, (*x.shape[:axis], len(taken), *x.shape[axis + 1 :]), axes)

    def reshape(self, x: Value, shape: Shape) -> Value:
        x = _before_reshaping(x)
        if [n for n in x.shape if n != 1] != [n for n in shape if n != 1]:
            return self.add("reshape", [x], shape, x.dtype)
        long_axes = (axis for axis, n in enumerate(shape) if n != 1)
        return self.view(x, shape, [Axis(None if n == 1 else next(long_axes)) for n in x.shape])

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        first, length = parts[0], sum(part.shape[axis] for part in parts)
        shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
        parts = [part for part in parts if part.size]
        if len(parts) == 1:
            return parts[0]
        # Choosing among the parts is free only where the index is known when compiling.
        if math.prod(shape) <= SMALL or (axis == len(shape) - 1 and row_length(shape) == length):
            return self.add("concatenate", parts, shape, first.dtype, axis)
        whole, start = self.full(shape, 0, first.dtype), 0
        for part in parts:
            axes = [Axis(a, start if a == axis else 0) for a in range(len(shape))]
            whole, start = self.scatter(whole, part, axes), start + part.shape[axis]
        return whole

    def gather(self, x: Value, shape: Shape, axes: Sequence[Axis], offsets: list[Value]) -> Value:
        if not offsets:
            return self.view(x, shape, axes)
        offsets = [self.broadcast(offset, shape) for offset in offsets]
        return self.add("gather", [x, *offsets], shape, x.dtype, _simplified(axes, shape))

    def scatter(
        self,
        x: Value,
        updates: Value,
        axes: Sequence[Axis],
        offsets: Sequence[Value] = (),
        applies: Value | None = None,
        combine: str | None = None,
    ) -> Value:
        if not updates.size or not x.size:
            return x
        flags = applies or self.constant(True)
        others = [self.broadcast(value, updates.shape) for value in (flags, *offsets)]
        array = _before_reshaping(x)  # so that a reshaped array is not copied
        params = Scatter(_simplified(axes, updates.shape), x.shape, combine)
        scattered = self.add("scatter", [array, updates, *others], array.shape, x.dtype, params)
        return self.reshape(scattered, x.shape)

    def reduce(self, combine: str, x: Value, axes: Sequence[int]) -> Value:
        shape = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
        if combine == "add" and not x.size:
            return self.full(shape, 0, x.dtype)
        if all(x.shape[axis] == 1 for axis in axes):
            return self.reshape(x, shape)
        return self.add("reduce", [x], shape, x.dtype, Reduction(combine, tuple(sorted(axes))))

    def loop(
        self,
        first: Sequence[Value],
        test: Callable[[list[Value]], Value],
        body: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """The carries once `test` fails. They begin as `first`, and `body` gives the next."""
        carries = [Value(x.shape, x.dtype, len(self._open)) for x in first]
        with self._nested(is_loop=True) as testing:
            testing.results = [test(carries)]
        with self._nested(is_loop=True) as turning:
            turning.params, turning.results = carries, list(body(carries))
        outputs = [Value(x.shape, x.dtype) for x in first]
        return self.add_here(Op("while", list(first), outputs, blocks=(testing, turning)))

    def branch(self, which: Value, branches: list[Callable[[], list[Value]]]) -> list[Value]:
        blocks = []
        for branch in branches:
            with self._nested(is_loop=False) as block:
                block.results = branch()
            blocks.append(block)
        outputs = [Value(x.shape, x.dtype) for x in blocks[0].results]
        return self.add_here(Op("cond", [which], outputs, blocks=tuple(blocks)))

    @contextlib.contextmanager
    def _nested(self, is_loop: bool) -> Iterator[Block]:
        self._open.append(_OpenBlock(Block(), is_loop, {}))
        try:
            yield self._open[-1].block
        finally:
            self._open.pop()


def _through(inner: Axis, axes: Sequence[Axis]) -> Axis:
    """One axis of a view of a view."""
    if inner.along is None:
        return inner
    outer = axes[inner.along]
    return Axis(outer.along, inner.start + inner.step * outer.start, inner.step * outer.step)


def _simplified(axes: Sequence[Axis], shape: Shape) -> tuple[Axis, ...]:
    """An index along an axis of length 1 is always 0."""
    return tuple(
        Axis(None, axis.start, 1, axis.offset)
        if axis.along is None or shape[axis.along] == 1
        else axis
        for axis in axes
    )


def _before_reshaping(x: Value) -> Value:
    """The array that has `x`'s entries in the same order, before any change of shape."""
    while (op := x.producer) and op.kind in ("view", "reshape") and op.inputs[0].size == x.size:
        if op.kind == "view":
            moving = [axis for axis in op.params if axis.along is not None]
            if moving != [Axis(axis) for axis, n in enumerate(x.shape) if n != 1]:
                break
        x = op.inputs[0]
    return x
