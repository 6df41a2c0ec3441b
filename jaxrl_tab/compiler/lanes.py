"""Moving numbers between the lanes of a vector and a different address for each lane."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from jaxrl_tab.compiler.assembly import Code, Scalar, type_name
from jaxrl_tab.compiler.graph import INT32


def padded_length(row_length: int) -> int:
    """The room for a row, so that it moves in whole `pieces`."""
    return row_length if row_length <= 2 else -(-row_length // 4) * 4


@functools.cache
def pieces(row_length: int, longest: int) -> list[range]:
    """The columns of a row that move together."""
    columns = range(padded_length(row_length))
    return [columns[first : first + longest] for first in columns[::longest]]


def advance(code: Code, dtype: np.dtype, pointer: str, entries: int | str | None) -> str:
    """`pointer` moved by a fixed number of entries, or by a 32-bit operand."""
    if not entries:
        return pointer
    if isinstance(entries, str):
        entries = code.pure(f"zext i32 {entries} to i64")
    return code.pure(f"getelementptr {type_name(dtype)}, ptr {pointer}, i64 {entries}")


def multiples(code: Code, step: int) -> Scalar:
    """0, `step`, 2 · `step`, ... across the lanes."""
    return Scalar(_listed(lane * step for lane in range(code.lanes)), INT32, varies=True)


def each_lane(code: Code, x: Scalar) -> Iterator[str]:
    """Each lane's number. A store and a load for each cost less than taking the vector apart."""
    if not x.varies:
        yield from [x.text] * code.lanes
        return
    slot = code.once(("each_lane", x), _on_stack, code, x)
    for lane in range(code.lanes):  # volatile, or LLVM would keep them all in registers, and spill
        place = advance(code, x.dtype, slot, lane)
        yield code.define(f"load volatile {type_name(x.dtype)}, ptr {place}")


def _on_stack(code: Code, x: Scalar) -> str:
    slot = code.define_at_entry(f"alloca {code.type(x.dtype, True)}, align 64")
    code.write(f"store volatile {code.typed(x)}, ptr {slot}")
    return slot


def gather(code: Code, dtype: np.dtype, base: str, offsets: Scalar) -> Scalar:
    """Each lane's entry, by the processor's own instruction."""
    vector, flags = type_name(dtype, code.lanes), f"<{code.lanes} x i1>"
    places = code.pure(f"getelementptr {type_name(dtype)}, ptr {base}, {code.typed(offsets)}")
    kind = f"v{code.lanes}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    function, addresses = f"llvm.masked.gather.{kind}.v{code.lanes}p0", f"<{code.lanes} x ptr>"
    code.declare(vector, function, [addresses, flags, vector])
    arguments = f"{addresses} align {dtype.itemsize} {places}, {flags} splat (i1 true)"
    return Scalar(
        code.define(f"call {vector} @{function}({arguments}, {vector} poison)"), dtype, True
    )


def load_each(code: Code, dtype: np.dtype, places: Iterator[str]) -> Scalar:
    one, vector, found = type_name(dtype), type_name(dtype, code.lanes), "poison"
    for lane, place in enumerate(places):
        entry = code.define(f"load {one}, ptr {place}")
        found = code.define(f"insertelement {vector} {found}, {one} {entry}, i32 {lane}")
    return Scalar(found, dtype, varies=True)


def store_each(code: Code, x: Scalar, places: Iterator[str]) -> None:
    for entry, place in zip(each_lane(code, x), places, strict=True):
        code.write(f"store {type_name(x.dtype)} {entry}, ptr {place}")


def store_apart(code: Code, x: Scalar, pointer: str, stride: int) -> None:
    """Store the lanes `stride` entries apart. It is a call, which spares LLVM much code."""
    vector, entry = code.type(x.dtype, True), type_name(x.dtype)
    function = f"@store_apart.{entry}"
    if function not in code.declarations:
        inner = Code(code.lanes, code.declarations)
        offsets = (inner.define(f"mul i64 %stride, {lane}") for lane in range(code.lanes))
        places = (inner.define(f"getelementptr {entry}, ptr %first, i64 {n}") for n in offsets)
        store_each(inner, Scalar("%x", x.dtype, varies=True), places)
        head = f"define internal void {function}({vector} %x, ptr %first, i64 %stride)"
        code.declarations[function] = f"{head} noinline nounwind {{\n{inner.text()}\nret void\n}}"
    code.write(f"call void {function}({code.typed(x, True)}, ptr {pointer}, i64 {stride})")


def load_rows(code: Code, dtype: np.dtype, places: Iterator[str], length: int) -> list[Scalar]:
    """The first `length` entries at each lane's place, by a load each and a transposition."""
    piece, alignment = type_name(dtype, length), _alignment(code, dtype, length)
    rows = [code.define(f"load {piece}, ptr {place}, align {alignment}") for place in places]
    if code.lanes == 1:
        entries = (code.define(f"extractelement {piece} {rows[0]}, i32 {n}") for n in range(length))
        return [Scalar(entry, dtype) for entry in entries]
    vectors = [_joined(code, dtype, rows[first::length], length) for first in range(length)]
    return [Scalar(column, dtype, varies=True) for column in _transposed(code, dtype, vectors)]


def store_rows(code: Code, columns: list[Scalar], places: Iterator[str]) -> None:
    """The reverse of `load_rows`."""
    dtype, length = columns[0].dtype, len(columns)
    piece, rows = type_name(dtype, length), ["poison"]
    if code.lanes == 1:
        for n, x in enumerate(columns):
            rows = [code.define(f"insertelement {piece} {rows[0]}, {code.typed(x)}, i32 {n}")]
    else:
        vectors = _transposed(code, dtype, [code.operand(x, True) for x in columns])
        rows = [
            _shuffle(code, dtype, code.lanes, vector, "poison", range(first, first + length))
            for first in range(0, code.lanes, length)
            for vector in vectors
        ]
    for row, place in zip(rows, places, strict=True):
        code.write(f"store {piece} {row}, ptr {place}, align {_alignment(code, dtype, length)}")


def _alignment(code: Code, dtype: np.dtype, length: int) -> int:
    """One lane moves rows only of its own padded tables. A GPU needs to know that they align."""
    return dtype.itemsize * (length if code.lanes == 1 else 1)


def _joined(code: Code, dtype: np.dtype, parts: list[str], length: int) -> str:
    while len(parts) > 1:
        pairs = itertools.batched(parts, 2, strict=True)
        parts = [_shuffle(code, dtype, length, *pair, range(2 * length)) for pair in pairs]
        length *= 2
    return parts[0]


def _transposed(code: Code, dtype: np.dtype, vectors: list[str]) -> list[str]:
    """Each square of n lanes of n `vectors`, transposed by zipping their halves log₂ n times."""
    side, half = len(vectors), len(vectors) // 2
    low = [n - n % side + n % side // 2 + n % 2 * code.lanes for n in range(code.lanes)]
    for _ in range(half.bit_length()):
        vectors = [
            _shuffle(code, dtype, code.lanes, first, second, (n + shift for n in low))
            for first, second in zip(vectors[:half], vectors[half:], strict=True)
            for shift in (0, half)
        ]
    return vectors


def _shuffle(
    code: Code, dtype: np.dtype, length: int, first: str, second: str, order: Iterable[int]
) -> str:
    vector, chosen = type_name(dtype, length), list(order)
    mask = f"<{len(chosen)} x i32> {_listed(chosen)}"
    return code.pure(f"shufflevector {vector} {first}, {vector} {second}, {mask}")


def _listed(numbers: Iterable[int]) -> str:
    return f"<{', '.join(f'i32 {number}' for number in numbers)}>"
