"""Moving numbers between the lanes of a vector and a different address for each lane."""

import itertools
import os
from collections.abc import Iterable

import numpy as np

from jaxrl_tab.compiler.assembly import Code, Scalar, type_name
from jaxrl_tab.compiler.graph import INT32

_LONGEST_PIECE = int(os.environ.get("PIECE", 4))


def piece_length(row_length: int) -> int:
    """How many entries of a row move at once."""
    return min(1 << (row_length - 1).bit_length(), _LONGEST_PIECE)


def advance(code: Code, dtype: np.dtype, pointer: str, entries: int) -> str:
    if not entries:
        return pointer
    return code.pure(f"getelementptr {type_name(dtype)}, ptr {pointer}, i64 {entries}")


def multiples(code: Code, step: int) -> Scalar:
    """0, `step`, 2 · `step`, ... across the lanes."""
    return Scalar(_listed(lane * step for lane in range(code.lanes)), INT32, varies=True)


def pointers(code: Code, dtype: np.dtype, base: str, offsets: Scalar) -> list[str]:
    """`base` advanced by each lane's offset."""
    return [
        code.pure(f"getelementptr {type_name(dtype)}, ptr {base}, i64 {offset}")
        for offset in code.once(("offsets", offsets.text), _each_offset, code, offsets)
    ]


def _each_offset(code: Code, offsets: Scalar) -> list[str]:
    found = _through_memory(code, offsets) if not os.environ.get("EXTRACT") else [code.define(f"extractelement {code.typed(offsets)}, i32 {lane}") for lane in range(code.lanes)]
    return [code.define(f"zext i32 {offset} to i64") for offset in found]


def _through_memory(code: Code, x: Scalar) -> list[str]:
    """Each lane's number. A store and a load for each cost less than taking the vector apart."""
    slot = code.define_at_entry(f"alloca {code.type(x.dtype, True)}, align 64")
    code.write(f"store volatile {code.typed(x, True)}, ptr {slot}")
    places = (advance(code, x.dtype, slot, lane) for lane in range(code.lanes))
    return [code.define(f"load {type_name(x.dtype)}, ptr {place}") for place in places]


def gather(code: Code, dtype: np.dtype, base: str, offsets: Scalar) -> Scalar:
    """Each lane's entry, by the processor's own instruction."""
    vector, flags = type_name(dtype, code.lanes), f"<{code.lanes} x i1>"
    places = code.pure(f"getelementptr {type_name(dtype)}, ptr {base}, {code.typed(offsets)}")
    kind = f"v{code.lanes}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    function, addresses = f"llvm.masked.gather.{kind}.v{code.lanes}p0", f"<{code.lanes} x ptr>"
    code.declare(vector, function, [addresses, flags, vector])
    arguments = f"{addresses} align {dtype.itemsize} {places}, {flags} splat (i1 true)"
    return Scalar(code.define(f"call {vector} @{function}({arguments}, {vector} poison)"), dtype, True)


def load_each(code: Code, dtype: np.dtype, places: list[str]) -> Scalar:
    one, vector, found = type_name(dtype), type_name(dtype, code.lanes), "poison"
    for lane, place in enumerate(places):
        entry = code.define(f"load {one}, ptr {place}")
        found = code.define(f"insertelement {vector} {found}, {one} {entry}, i32 {lane}")
    return Scalar(found, dtype, varies=True)


def store_each(code: Code, x: Scalar, places: list[str]) -> None:
    entries = _through_memory(code, x) if x.varies else [x.text] * len(places)
    for entry, place in zip(entries, places, strict=True):
        code.write(f"store {type_name(x.dtype)} {entry}, ptr {place}")


def load_rows(code: Code, dtype: np.dtype, places: list[str], length: int) -> list[Scalar]:
    """The first `length` entries at each lane's place: a load for each lane, then a transposition."""
    piece, alignment = type_name(dtype, length), _alignment(code, dtype, length)
    rows = [code.define(f"load {piece}, ptr {place}, align {alignment}") for place in places]
    if code.lanes == 1:
        entries = (code.define(f"extractelement {piece} {rows[0]}, i32 {n}") for n in range(length))
        return [Scalar(entry, dtype) for entry in entries]
    vectors = [_joined(code, dtype, rows[first::length], length) for first in range(length)]
    return [Scalar(column, dtype, varies=True) for column in _transposed(code, dtype, vectors)]


def store_rows(code: Code, columns: list[Scalar], places: list[str]) -> None:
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
