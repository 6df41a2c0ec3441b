"""Sorting and selection.

A record is its keys, as integers, and then its position. No two are equal, so any sort is stable.
"""

from collections.abc import Iterator, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab.compiler.composite.bits import total_order_rank
from jaxrl_tab.compiler.composite.loops import along_axis, loop, read, write

# A network compares more often than a merge, but at the same places in every run.
LONGEST_NETWORK = 256

type Columns = list[Array]


def sort(*operands: Array, dimension: int, is_stable: bool, num_keys: int) -> list[Array]:
    if operands[0].shape[dimension] < 2:
        return list(operands)

    def sort_lines(*lines: Array) -> list[Array]:
        if len(lines) == 1 and jnp.issubdtype(lines[0].dtype, jnp.integer):
            return _sort_records(list(lines))  # equal integers cannot be told apart
        order = _stable_order([_sort_rank(line) for line in lines[:num_keys]])
        return [_take(line, order) for line in lines]

    return along_axis(sort_lines, dimension, *operands)


def top_k(operand: Array, *, k: int, axis: int, is_stable: bool) -> list[Array]:
    return _extremes(operand, k, axis, largest=True)


def approx_top_k(
    operand: Array,
    *,
    k: int,
    reduction_dimension: int,
    is_max_k: bool,
    aggregate_to_topk: bool,
    **_accuracy: float,
) -> list[Array]:
    """Exact, which meets any target for recall."""
    if not aggregate_to_topk:
        raise NotImplementedError("an approximate top k with aggregate_to_topk=False")
    return _extremes(operand, k, reduction_dimension, largest=is_max_k)


def _extremes(operand: Array, count: int, axis: int, *, largest: bool) -> list[Array]:
    def select(line: Array) -> list[Array]:
        if count == 0:
            return [line[:0], jnp.zeros(0, jnp.int32)]
        ranks = ~total_order_rank(line) if largest else total_order_rank(line)
        few = count <= line.size.bit_length()
        order = _lowest_few(ranks, count) if few else _stable_order([ranks])[:count]
        return [_take(line, order), order]

    return along_axis(select, axis, operand)


def _lowest_few(ranks: Array, count: int) -> Array:
    """The start of the stable order, by a search for each place."""
    if count == 1:
        return lax.argmin(ranks, 0, jnp.int32)[None]
    positions = lax.iota(jnp.int32, ranks.size)
    highest = np.array(jnp.iinfo(ranks.dtype).max, ranks.dtype)

    def pick(left: Array, _: None) -> tuple[Array, Array]:
        lowest = jnp.where(left, ranks, highest).min()
        position = jnp.where(left & (ranks == lowest), positions, ranks.size).min()
        return left & (positions != position), position

    return lax.scan(pick, jnp.ones(ranks.size, bool), length=count)[1]


def _sort_rank(line: Array) -> Array:
    """Unlike `top_k`, a sort takes both zeros as equal, and puts every NaN last."""
    if not jnp.issubdtype(line.dtype, jnp.floating):
        return total_order_rank(line)
    ranks = jnp.where(line == 0, 0, total_order_rank(line))
    return jnp.where(jnp.isnan(line), jnp.iinfo(ranks.dtype).max, ranks)


def _take(line: Array, order: Array) -> Array:
    return line.at[order].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _stable_order(keys: Columns) -> Array:
    return _sort_records([*keys, lax.iota(jnp.int32, keys[0].size)])[-1]


def _sort_records(columns: Columns) -> Columns:
    return _network_sort(columns) if columns[0].size <= LONGEST_NETWORK else _merge_sort(columns)


def _precedes(first: Sequence[Array], second: Sequence[Array]) -> Array:
    precedes = first[-1] < second[-1]
    for mine, theirs in zip(first[-2::-1], second[-2::-1], strict=True):
        precedes = (mine < theirs) | ((mine == theirs) & precedes)
    return precedes


def _network_sort(columns: Columns) -> Columns:
    def exchange(columns: Columns, places: tuple[Array, Array]) -> tuple[Columns, None]:
        low, high = places
        lows, highs = ([read(column, place) for column in columns] for place in places)
        crossed = _precedes(highs, lows)
        return [
            write(write(column, lax.select(crossed, y, x), low), lax.select(crossed, x, y), high)
            for column, x, y in zip(columns, lows, highs, strict=True)
        ], None

    lows, highs = jnp.asarray(np.array(list(_comparators(columns[0].size)), np.int32).T)
    return lax.scan(exchange, columns, (lows, highs))[0]


def _comparators(length: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which suits any length."""
    bits = [1 << power for power in reversed(range((length - 1).bit_length()))]
    for bit in bits:
        passes = [(bit, 0), *((higher - bit, bit) for higher in bits if higher > bit)]
        for gap, side in passes:
            yield from ((low, low + gap) for low in range(length - gap) if low & bit == side)


def _merge_sort(columns: Columns) -> Columns:
    length = columns[0].size

    def merge_neighbours(level: Array, source: Columns) -> Columns:
        width = 1 << level

        def emit(heads: tuple[Array, Array], place: Array) -> tuple[tuple[Array, Array], Columns]:
            start = place & -(2 * width)
            middle, end = start + width, jnp.minimum(start + 2 * width, length)
            left = lax.select(place == start, start, heads[0])
            right = lax.select(place == start, middle, heads[1])
            lefts, rights = ([read(column, head) for column in source] for head in (left, right))
            from_right = (right < end) & ((left >= middle) | _precedes(rights, lefts))
            record = [lax.select(from_right, y, x) for x, y in zip(lefts, rights, strict=True)]
            return (left + ~from_right, right + from_right), record

        return lax.scan(emit, (jnp.int32(0), jnp.int32(0)), lax.iota(jnp.int32, length))[1]

    return loop(0, (length - 1).bit_length(), merge_neighbours, columns)
