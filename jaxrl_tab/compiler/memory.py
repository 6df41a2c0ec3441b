"""Arrays in memory, and the loads and stores that reach each lane's own entries."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxrl_tab.compiler import lanes
from jaxrl_tab.compiler.assembly import TRUE, Code, Index, Scalar, constant, type_name
from jaxrl_tab.compiler.graph import BOOL, INT32, Shape, Value, row_length

ALIGNMENT = 64
"""Of every array. One is followed by at least this many bytes that may be read."""


class Layout(NamedTuple):
    """How an array of each of a group's runs lies in memory. Distances count entries.

    Attributes:
        dtype: The type as stored. A flag takes 32 bits, which vectors gather and scatter.
        strides: Along each axis.
        run_stride: From one run's array to the next; 0 if they share it.
        spare: The place of a row that holds nothing, where writes that do not apply go; 0 if
            there is none.
    """

    shape: Shape
    dtype: np.dtype
    strides: tuple[int, ...]
    run_stride: int
    spare: int
    bytes: int

    @property
    def is_by_rows(self) -> bool:
        return self.run_stride > 1

    @property
    def has_padded_rows(self) -> bool:
        """Whether a run's row can be written in whole vectors."""
        length = self.shape[-1]
        return self.is_by_rows and (self.spare > 0 or lanes.padded_length(length) == length)

    @classmethod
    def side_by_side(cls, value: Value, runs: int) -> Layout:
        """Each entry of all the runs together."""
        return cls._of(value, value.shape, runs, int(runs > 1), (value.size + 1) * runs)

    @classmethod
    def by_rows(cls, value: Value, runs: int) -> Layout:
        """Each run's rows together, padded to whole vectors."""
        pitch = lanes.padded_length(value.shape[-1])
        padded = (*value.shape[:-1], pitch)
        # An odd number of cache lines apart, so that the runs do not compete for the same sets.
        room = 16 * (-(-(math.prod(padded) + pitch) // 16) | 1)
        return cls._of(value, padded, 1, room, room * runs)

    @classmethod
    def packed(cls, value: Value, runs: int) -> Layout:
        """As NumPy holds `[run, ...]`, with no gap. It can only be written, and all at once."""
        stored = Value(value.shape, np.dtype("uint8") if value.dtype == BOOL else value.dtype)
        return cls._of(stored, value.shape, 1, value.size, value.size * runs)._replace(spare=0)

    @classmethod
    def _of(cls, value: Value, padded: Shape, step: int, run_stride: int, entries: int) -> Layout:
        dtype = INT32 if value.dtype == BOOL else value.dtype
        strides = tuple(step * math.prod(padded[axis + 1 :]) for axis in range(len(padded)))
        size = -(-entries * dtype.itemsize // ALIGNMENT) * ALIGNMENT
        return cls(value.shape, dtype, strides, run_stride, step * math.prod(padded), size)


@dataclasses.dataclass(eq=False)
class Buffer:
    """Memory for one array of each lane.

    Attributes:
        origins: Where each lane's array begins, if that is known only at run time.
        mask: The lanes that were active when it was taken. Others may need what it holds.
        holders: The values in it that are still needed.
    """

    pointer: str
    layout: Layout
    dtype: np.dtype
    origins: Scalar | None = None
    is_writable: bool = True
    mask: Scalar | None = None
    holders: set[Value] = dataclasses.field(default_factory=set)


class _Address(NamedTuple):
    """A `pointer` that all lanes share, and the `offsets` from it that they do not."""

    pointer: str
    offsets: Scalar | None


class Memory:
    """Loads and stores. `gathers` says whether the processor's own gather is worth using."""

    def __init__(self, code: Code, gathers: bool) -> None:
        self.code, self.gathers = code, gathers

    def varies(self, buffer: Buffer) -> bool:
        return self.code.lanes > 1 and bool(buffer.layout.run_stride or buffer.origins)

    def load(self, buffer: Buffer, index: Sequence[Index]) -> Scalar:
        code, layout, address = self.code, buffer.layout, self._address(buffer, index)
        if self._is_contiguous(buffer, address):
            kind = code.type(layout.dtype, self.varies(buffer))
            name = code.define(f"load {kind}, ptr {address.pointer}, align {layout.dtype.itemsize}")
            found = Scalar(name, layout.dtype, self.varies(buffer))
        elif self.gathers and layout.dtype.itemsize >= 4:
            found = lanes.gather(
                code, layout.dtype, address.pointer, self._offsets(buffer, address)
            )
        else:
            found = lanes.load_each(code, layout.dtype, self._places(buffer, address))
        return self._restored(buffer, found)

    def has_own_rows(self, buffer: Buffer, index: Sequence[Index]) -> bool:
        """Whether each lane finds a different row at `index`, whose entries lie together."""
        differs = any(isinstance(i, Scalar) and i.varies for i in (*index, buffer.origins))
        return buffer.layout.strides[-1] == 1 and (differs or buffer.layout.is_by_rows)

    def pieces(self, row_length: int) -> list[range]:
        """Over four columns at once pay only with AVX-512, which is also what gathers well."""
        return lanes.pieces(row_length, 8 if self.gathers and self.code.lanes >= 16 else 4)

    def piece_at(self, buffer: Buffer, index: Sequence[Index]) -> range | None:
        """The columns round `index` that are best loaded together, if any."""
        length, column = row_length(buffer.layout.shape), index[-1] if index else None
        if length == 1 or not isinstance(column, int) or not self.has_own_rows(buffer, index):
            return None
        return next(piece for piece in self.pieces(length) if column in piece)

    def load_piece(self, buffer: Buffer, first: Sequence[Index], columns: range) -> list[Scalar]:
        """The entries at these `columns`, counted from the index `first`."""
        pointers = self._places(buffer, self._address(buffer, first), columns.start)
        found = lanes.load_rows(self.code, buffer.layout.dtype, pointers, len(columns))
        return [self._restored(buffer, x) for x in found]

    def store(self, buffer: Buffer, index: Sequence[Index], x: Scalar, flag: Scalar = TRUE) -> None:
        """Write `x` in the active lanes where `flag` holds."""
        code, flag, address = self.code, self._flag(buffer, flag), self._address(buffer, index)
        if not self._is_contiguous(buffer, address):
            x, layout = self._storable(buffer, x), buffer.layout
            if not layout.spare and address.offsets is None and flag.value:  # an output
                lanes.store_apart(code, x, address.pointer, layout.run_stride)
            else:
                lanes.store_each(code, x, self._places(buffer, self._diverted(buffer, index, flag)))
            return
        x = x if flag.value else code.select(flag, x, self.load(buffer, index))
        x = self._storable(buffer, x)
        stored = code.typed(x, self.varies(buffer))
        code.write(f"store {stored}, ptr {address.pointer}, align {x.dtype.itemsize}")

    def store_row(
        self, buffer: Buffer, row: Sequence[Index], entries: list[Scalar], flag: Scalar = TRUE
    ) -> None:
        """Write the whole of a short last axis."""
        if not buffer.layout.has_padded_rows:
            for column, x in enumerate(entries):
                self.store(buffer, (*row, column), x, flag)
            return
        address = self._diverted(buffer, (*row, 0), self._flag(buffer, flag))
        stored = [self._storable(buffer, x) for x in entries]
        stored += [constant(0, buffer.layout.dtype)] * 3
        for piece in self.pieces(len(entries)):
            places = self._places(buffer, address, piece.start)
            lanes.store_rows(self.code, stored[piece.start : piece.stop], places)

    def _flag(self, buffer: Buffer, flag: Scalar) -> Scalar:
        return flag if self.code.mask is buffer.mask else self.code.both(self.code.mask, flag)

    def _storable(self, buffer: Buffer, x: Scalar) -> Scalar:
        return self.code.cast("zext", x, buffer.layout.dtype) if x.dtype == BOOL else x

    def _restored(self, buffer: Buffer, x: Scalar) -> Scalar:
        return self.code.cast("trunc", x, BOOL) if buffer.dtype == BOOL else x

    def _is_contiguous(self, buffer: Buffer, address: _Address) -> bool:
        return address.offsets is None and (self.code.lanes == 1 or not buffer.layout.is_by_rows)

    def _address(self, buffer: Buffer, index: Sequence[Index]) -> _Address:
        code, kind = self.code, type_name(buffer.layout.dtype)
        pointer, fixed, offsets = buffer.pointer, 0, None
        terms = [*zip(index, buffer.layout.strides, strict=True), (buffer.origins or 0, 1)]
        for i, stride in terms:
            if isinstance(i, int):
                fixed += i * stride
            elif i.varies:
                offsets = code.add_product(offsets or 0, i, stride)
            else:
                turns = code.pure(f"zext i32 {i.text} to i64")
                pointer = code.pure(
                    f"getelementptr [{stride} x {kind}], ptr {pointer}, i64 {turns}"
                )
        assert not isinstance(offsets, int)
        return _Address(lanes.advance(code, buffer.layout.dtype, pointer, fixed), offsets)

    def _diverted(self, buffer: Buffer, index: Sequence[Index], flag: Scalar) -> _Address:
        """The address of `index` where `flag` holds, and of the spare row elsewhere."""
        if flag.value:
            return self._address(buffer, index)
        code, layout = self.code, buffer.layout
        position: Index = 0
        for i, stride in zip(index, layout.strides, strict=True):
            position = code.add_product(position, i, stride)
        position = constant(position) if isinstance(position, int) else position
        position = code.select(flag, position, constant(layout.spare))
        flat = dataclasses.replace(buffer, layout=layout._replace(strides=(1,)))
        return self._address(flat, [position])

    def _offsets(self, buffer: Buffer, address: _Address) -> Scalar:
        own = lanes.multiples(self.code, buffer.layout.run_stride)
        return own if address.offsets is None else self.code.binary("add", address.offsets, own)

    def _places(self, buffer: Buffer, address: _Address, column: int = 0) -> Iterator[str]:
        """Each lane's pointer, written just before its use so that few are live at once."""
        code, layout = self.code, buffer.layout
        offsets = lanes.each_lane(code, address.offsets) if address.offsets else iter(())
        for lane in range(code.lanes):
            pointer = lanes.advance(code, layout.dtype, address.pointer, next(offsets, None))
            yield lanes.advance(code, layout.dtype, pointer, lane * layout.run_stride + column)
