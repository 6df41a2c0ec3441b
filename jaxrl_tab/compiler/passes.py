"""Operations that make their whole result in one pass: sums, running sums and scatters.

The order of every sum follows from the shapes alone, so it is the same on every device.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxrl_tab.compiler.arithmetic import compute, extreme_of, identity
from jaxrl_tab.compiler.arrays import (
    Array,
    Indices,
    Rule,
    Stored,
    each_entry,
    each_row,
    each_turn,
    every_index,
    on_stack,
    reshaped,
)
from jaxrl_tab.compiler.assembly import TRUE, Code, Index, Scalar, constant
from jaxrl_tab.compiler.entries import follow
from jaxrl_tab.compiler.graph import Op, Shape, Value
from jaxrl_tab.compiler.memory import Buffer, Memory

_LONGEST_FLOAT32_SUM = 4096  # a longer one would lose digits, so it is done in float64
_SHORTEST_DEALT_ROW, _PARTIAL_RESULTS = 64, 8  # which need not wait for each other


def reduce_small(code: Code, op: Op, x: Array) -> Rule:
    """The rule for an entry of a small array's reduction."""
    (combine, axes), shape, dtype = op.params, op.inputs[0].shape, op.output.dtype

    def entry(index: Indices) -> Scalar:
        kept = iter(index)
        choices = [range(n) if axis in axes else [next(kept)] for axis, n in enumerate(shape)]
        terms = [*map(x.at, itertools.product(*choices))]
        if not terms:
            return constant(0, dtype) if combine == "add" else identity(combine, dtype)
        if combine in ("max", "min"):
            return extreme_of(code, combine, terms)
        return functools.reduce(functools.partial(compute, code, combine), terms)

    return entry


def running_totals(op: Op) -> Value:
    """An array like the partial results of a reduction that are under way at one time."""
    (combine, axes), shape, dtype = op.params, op.inputs[0].shape, op.output.dtype
    is_long = math.prod(shape[axis] for axis in axes) > _LONGEST_FLOAT32_SUM
    if combine == "add" and dtype.kind == "f" and is_long:
        dtype = np.dtype("float64")
    is_dealt = axes[-1] == len(shape) - 1 and shape[-1] >= _SHORTEST_DEALT_ROW
    return Value((*op.output.shape[axes[0] :], _PARTIAL_RESULTS if is_dealt else 1), dtype)


def reduce(memory: Memory, op: Op, x: Array, result: Buffer, totals: Buffer) -> None:
    """Pass over `x` in its own order. `totals` has room for the `running_totals`."""
    code, (combine, axes), shape, dtype = memory.code, op.params, op.inputs[0].shape, totals.dtype
    outer, inner, (*under_way, parts) = shape[: axes[0]], shape[axes[0] :], totals.layout.shape
    kept = [n for n in range(len(inner)) if n + len(outer) not in axes]
    join = functools.partial(compute, code, combine)
    for first in each_turn(code, outer):
        for place in each_entry(code, tuple(under_way)):
            memory.store_row(totals, place, [identity(combine, dtype)] * parts)
        for rest, part in _dealt(code, inner, parts):
            place = (*(rest[n] for n in kept), part)
            term = compute(code, "convert_element_type", x.at((*first, *rest)), dtype=dtype)
            memory.store(totals, place, join(memory.load(totals, place), term))
        for place in each_entry(code, tuple(under_way)):
            total = functools.reduce(join, (memory.load(totals, (*place, n)) for n in range(parts)))
            total = compute(code, "convert_element_type", total, dtype=op.output.dtype)
            memory.store(result, (*first, *place), total)


def _dealt(code: Code, shape: Shape, parts: int) -> Iterator[tuple[Indices, int]]:
    """Loops over `shape` that deal its last axis out to several partial results in turn."""
    if parts == 1:
        yield from ((index, 0) for index in each_entry(code, shape))
        return
    turns, left_over = divmod(shape[-1], parts)
    for row in each_turn(code, shape[:-1]):
        with code.counting(turns) as turn:
            yield from (((*row, code.add_product(n, turn, parts)), n) for n in range(parts))
        yield from (((*row, turns * parts + n), n) for n in range(left_over))


def cumulate_small(code: Code, op: Op, x: Array) -> Rule:
    @functools.cache
    def entry(index: Indices) -> Scalar:
        *row, column = index
        assert isinstance(column, int)
        if column == 0:
            return x.at(index)
        return compute(code, op.params, entry((*row, column - 1)), x.at(index))

    return entry


def cumulate(memory: Memory, op: Op, x: Array, result: Buffer) -> None:
    code, (*rows, length), dtype = memory.code, op.output.shape, op.output.dtype
    total = on_stack(code, Value((), dtype), memory.varies(result))
    for row in each_turn(code, tuple(rows)):
        memory.store(total, (), identity(op.params, dtype))
        for (column,) in each_turn(code, (length,)):
            running = compute(code, op.params, memory.load(total, ()), x.at((*row, column)))
            memory.store(total, (), running)
            memory.store(result, (*row, column), running)


def _landing(code: Code, op: Op, offsets: list[Array], index: Indices) -> Indices:
    place = follow(code, op.params.axes, offsets, index)
    return reshaped(code, place, op.params.shape, op.output.shape)


def scatter_small(code: Code, op: Op, x: Array, others: list[Array]) -> Rule:
    """Every entry that an update might land on chooses between its old value and its new."""
    (updates, applies, *offsets), combine = others, op.params.combine
    entries = {index: x.at(index) for index in every_index(op.output.shape)}
    for index in every_index(op.inputs[1].shape):
        place, update = _landing(code, op, offsets, index), updates.at(index)
        axes = zip(place, op.output.shape, strict=True)
        for hit in itertools.product(*([i] if isinstance(i, int) else range(n) for i, n in axes)):
            lands = applies.at(index)
            for i, n in zip(place, hit, strict=True):
                lands = code.both(lands, TRUE if isinstance(i, int) else compute(code, "eq", i, n))
            new = compute(code, combine, entries[hit], update) if combine else update
            entries[hit] = code.select(lands, new, entries[hit])
    return entries.__getitem__


def scatter(memory: Memory, op: Op, result: Buffer, others: list[Array]) -> None:
    """Apply the updates, in order, to `result`, which already holds the array."""
    code, (updates, applies, *offsets), combine = memory.code, others, op.params.combine
    for row in each_row(code, op.inputs[1].shape):
        places = [_landing(code, op, offsets, index) for index in row]
        flags, whole_row = [*map(applies.at, row)], [(*places[0][:-1], n) for n in range(len(row))]
        is_whole = result.layout.is_by_rows and result.layout.shape[-1] == len(row)
        if is_whole and places == whole_row and len(set(flags)) == 1:
            new, old = [*map(updates.at, row)], map(Stored(memory, result).at, places)
            if combine:
                new = [compute(code, combine, *pair) for pair in zip(old, new, strict=True)]
            memory.store_row(result, places[0][:-1], new, flags[0])
            continue
        for index, place, flag in zip(row, places, flags, strict=True):
            x = updates.at(index)
            x = compute(code, combine, memory.load(result, place), x) if combine else x
            memory.store(result, place, x, flag)


def copy_rows(memory: Memory, op: Op, table: Buffer, offsets: list[Array], result: Buffer) -> None:
    """Gather long rows whose entries lie next to each other, loading several entries at a time."""
    code, (*rows, length) = memory.code, op.output.shape
    size = len(memory.pieces(length)[0])
    for row in each_turn(code, tuple(rows)):
        *picked, _ = follow(code, op.params, offsets, (*row, 0))

        def copy(start: Index, count: int, row: Indices = row, picked: Any = picked) -> None:
            piece = memory.load_piece(table, (*picked, start), range(size))
            for n, x in enumerate(piece[:count]):
                memory.store(result, (*row, code.add_product(start, n)), x)

        with code.counting(length // size) as turn:
            copy(code.add_product(0, turn, size), size)
        if length % size:
            copy(length - length % size, length % size)
