"""Which buffer each stored value takes, and when it gives it up."""

import collections
import contextlib
from collections.abc import Collection, Iterable, Iterator

from jaxrl_tab.compiler.arrays import on_stack
from jaxrl_tab.compiler.assembly import Code
from jaxrl_tab.compiler.dataflow import varying
from jaxrl_tab.compiler.graph import Graph, Value
from jaxrl_tab.compiler.layout import families_by_row
from jaxrl_tab.compiler.memory import Buffer, Layout
from jaxrl_tab.compiler.schedule import Schedule
from jaxrl_tab.compiler.segments import Segment, Slot
from jaxrl_tab.compiler.target import Target


class Analysis:
    """All that is known of a pruned graph whose `own` inputs differ among runs, on any target."""

    def __init__(self, graph: Graph, own: Iterable[Value]) -> None:
        self.graph, self.varying = graph, varying(graph, own)
        self.schedule = Schedule(graph, self.varying)
        self._by_row = families_by_row(graph, self.schedule, self.varying)

    def layout(self, value: Value, target: Target, varies: bool | None = None) -> Layout:
        """How a group of runs stores `value`. Threads share nothing that they write."""
        varies = value in self.varying if varies is None else varies
        if target.lanes > 1 and not varies:
            return Layout.side_by_side(value, 1)
        if target.width > 1 and not value.is_small and self.schedule.family(value) in self._by_row:
            return Layout.by_rows(value, target.width)
        return Layout.side_by_side(value, target.width)


class Storage:
    """The buffers of one function."""

    def __init__(self, code: Code, analysis: Analysis, target: Target, scratch: Segment) -> None:
        self.code, self.analysis, self.target, self.scratch = code, analysis, target, scratch
        self.buffers: dict[Value, Buffer] = {}
        self._wished: dict[Value, Buffer] = {}
        self._slots: dict[Buffer, Slot] = {}
        self._reserved: collections.Counter[Buffer] = collections.Counter()

    def open(self, slot: Slot, value: Value) -> Buffer:
        """The buffer at `slot`, as this thread or these lanes see it."""
        code, layout = self.code, slot.layout
        if slot.segment == "outputs":  # where each array holds all the groups
            group = self.target.width * layout.run_stride * layout.dtype.itemsize
            before = f"getelementptr [{slot.offset} x i8], ptr %outputs, i32 %groups"
            pointer = code.define_at_entry(before)
            pointer = code.define_at_entry(
                f"getelementptr [{group} x i8], ptr {pointer}, i32 %group"
            )
        else:
            pointer = code.define_at_entry(
                f"getelementptr i8, ptr %{slot.segment}, i64 {slot.offset}"
            )
        if self.target.width > self.target.lanes and layout.run_stride:
            run = f"[{layout.run_stride * layout.dtype.itemsize} x i8]"
            pointer = code.define_at_entry(f"getelementptr {run}, ptr {pointer}, i64 %thread")
        return Buffer(pointer, layout, value.dtype, mask=code.mask)

    def fresh(self, value: Value, varies: bool | None = None) -> Buffer:
        """A buffer that nothing else uses. If `value` is large, `release` must follow."""
        if value.is_small:
            return on_stack(self.code, value, value in self.analysis.varying or bool(varies))
        slot = self.scratch.take(self.analysis.layout(value, self.target, varies))
        self._slots[buffer := self.open(slot, value)] = slot
        return buffer

    def place(self, value: Value, replaceable: Collection[Value] = ()) -> Buffer:
        """The buffer for a new `value`, which may take that of one of the `replaceable`."""
        if value.is_small:
            return self.fresh(value)
        replaced = (v for v in self.analysis.schedule.overwrites[value] if v in replaceable)
        for buffer in (*map(self.buffers.get, replaced), self._wished.get(value)):
            if buffer and buffer.holders.issubset(replaceable) and self._suits(buffer, value):
                return self.hold(value, buffer)
        return self.hold(value, self.fresh(value))

    def wish(self, value: Value, buffer: Buffer, depth: int) -> None:
        """Prefer `buffer` for `value`, and for what it is an update of, in the block at `depth`."""
        overwrites = self.analysis.schedule.overwrites
        while value.depth == depth and value in overwrites and value not in self._wished:
            self._wished[value] = buffer
            value = next(iter(overwrites[value]), value)

    def hold(self, value: Value, buffer: Buffer) -> Buffer:
        self.buffers[value] = buffer
        buffer.holders.add(value)
        return buffer

    def drop(self, values: Iterable[Value]) -> None:
        """Note that nothing more reads `values`."""
        for value in values:
            self.buffers[value].holders.discard(value)
            self.release(self.buffers[value])

    def release(self, buffer: Buffer) -> None:
        """Let other values use `buffer`, unless one still needs it."""
        if not buffer.holders and not self._reserved[buffer] and buffer in self._slots:
            self.scratch.give_back(self._slots.pop(buffer))

    @contextlib.contextmanager
    def reserving(self, buffers: list[Buffer]) -> Iterator[None]:
        """Keep `buffers` for a loop or a branch, even while no value is in them."""
        self._reserved.update(buffers)
        yield
        self._reserved.subtract(buffers)

    def _suits(self, buffer: Buffer, value: Value) -> bool:
        """A buffer that all lanes share cannot change for only some of them."""
        layout = buffer.layout
        is_same = layout == self.analysis.layout(value, self.target)
        is_alike = is_same or (layout.run_stride and value in self.analysis.varying)
        may_write = buffer.is_writable and (layout.run_stride or buffer.mask is self.code.mask)
        return bool(is_alike and may_write and layout.spare)
