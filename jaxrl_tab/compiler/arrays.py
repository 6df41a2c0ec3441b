"""Arrays while code is being written. Each is a rule from an index to a number."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from jaxrl_tab.compiler.arithmetic import compute
from jaxrl_tab.compiler.assembly import Code, Index, Scalar, constant
from jaxrl_tab.compiler.graph import SMALL, Shape, Value, row_length
from jaxrl_tab.compiler.memory import Buffer, Layout, Memory

type Indices = tuple[Index, ...]
type Rule = Callable[[Indices], Scalar]
type Array = Registers | Stored | Fused


class Fused:
    """An array whose entries are computed where they are needed."""

    def __init__(self, code: Code, rule: Rule) -> None:
        self.code, self.rule = code, rule

    def at(self, index: Indices) -> Scalar:
        return self.code.once((self, index), self.rule, index)


class Stored:
    """An array in a buffer, which nothing overwrites while the array is needed."""

    def __init__(self, memory: Memory, buffer: Buffer) -> None:
        self.memory, self.buffer = memory, buffer

    def at(self, index: Indices) -> Scalar:
        memory, once = self.memory, self.memory.code.once
        if (columns := memory.piece_at(self.buffer, index)) is None:
            return once((self, index), memory.load, self.buffer, index)
        first = (*index[:-1], 0)
        piece = once((self, first, columns), memory.load_piece, self.buffer, first, columns)
        return piece[columns.index(index[-1])]  # type: ignore[arg-type]


class Registers:
    """A small array as single numbers, by index."""

    def __init__(self, memory: Memory, value: Value, rule: Rule) -> None:
        self.memory, self.value = memory, value
        self.entries = {index: rule(index) for index in every_index(value.shape)}
        self._place = memory.code.bookmark() if value.size > 2 else None
        self._spilled: Stored | None = None

    def at(self, index: Indices) -> Scalar:
        if (entry := self.entries.get(index)) is not None:
            return entry
        if self._place is None or any(isinstance(i, Scalar) and i.varies for i in index):
            return self._chosen(index)
        return self._in_memory(self._place).at(index)

    def _chosen(self, index: Indices) -> Scalar:
        """The entry at an index that is known only at run time, by a chain of choices."""
        code = self.memory.code
        for axis, i in enumerate(index):
            if isinstance(i, Scalar):
                options = [
                    self._chosen((*index[:axis], n, *index[axis + 1 :]))
                    for n in range(self.value.shape[axis])
                ]
                for n, option in enumerate(options[1:], 1):
                    options[0] = code.select(compute(code, "eq", i, n), option, options[0])
                return options[0]
        return self.entries[index]

    def _in_memory(self, place: list[str]) -> Stored:
        """A copy on the stack, made where the array was defined, for loops to index."""
        if self._spilled is None:
            with self.memory.code.inserting(place):
                varies = any(entry.varies for entry in self.entries.values())
                self._spilled = Stored(self.memory, on_stack(self.memory.code, self.value, varies))
                write(self.memory, self._spilled.buffer, self.entries.__getitem__)
        return self._spilled


def on_stack(code: Code, value: Value, varies: bool) -> Buffer:
    """A buffer for a small array. LLVM keeps it in registers if every index is a constant."""
    layout = Layout.side_by_side(value, code.lanes if varies else 1)
    pointer = code.define_at_entry(f"alloca [{layout.bytes} x i8], align 64")
    return Buffer(pointer, layout, value.dtype, mask=code.mask)


def every_index(shape: Shape) -> Iterator[Indices]:
    return itertools.product(*map(range, shape))


def each_turn(code: Code, shape: Shape, unrolled: bool = False) -> Iterator[Indices]:
    """Nested loops over `shape`, whose body is the code that is written for each index given."""
    if unrolled or not shape or 0 in shape:
        yield from every_index(shape)
        return
    with code.counting(shape[0]) as turn:
        for rest in each_turn(code, shape[1:]):
            yield (turn, *rest)


def each_row(code: Code, shape: Shape) -> Iterator[list[Indices]]:
    """Loops over `shape` that handle all of a short last axis, or of a small array, in a turn."""
    is_small = math.prod(shape) <= SMALL
    if row_length(shape) > 1:
        for row in each_turn(code, shape[:-1], is_small):
            yield [(*row, column) for column in range(shape[-1])]
    else:
        for index in each_turn(code, shape, is_small):
            yield [index]


def each_entry(code: Code, shape: Shape) -> Iterator[Indices]:
    """The same loops, an entry at a time."""
    return itertools.chain.from_iterable(each_row(code, shape))


def write(memory: Memory, buffer: Buffer, rule: Rule) -> None:
    """Fill `buffer`. All of a row is computed before any of it is written."""
    for row in each_row(memory.code, buffer.layout.shape):
        entries = [*map(rule, row)]
        if len(row) > 1:
            memory.store_row(buffer, row[0][:-1], entries)
        else:
            memory.store(buffer, row[0], entries[0])


def reshaped(code: Code, index: Sequence[Index], shape: Shape, new_shape: Shape) -> Indices:
    """The index in `new_shape` of the entry that is at `index` in `shape`."""
    if shape == new_shape:
        return tuple(index)
    if shape and new_shape and shape[-1] == new_shape[-1]:  # a column that is known stays known
        return (*reshaped(code, index[:-1], shape[:-1], new_shape[:-1]), index[-1])
    position: Index = 0
    for i, length in zip(index, shape, strict=True):
        position = code.add_product(i, position, length)
    found: list[Index] = []
    for length in reversed(new_shape[1:]):
        rest: Index
        if isinstance(position, int):
            position, rest = divmod(position, length)
        elif length == 1:
            rest = 0
        else:
            position, rest = (
                code.binary(op, position, constant(length)) for op in ("udiv", "urem")
            )
        found.append(rest)
    return (position, *reversed(found))[: len(new_shape)]
