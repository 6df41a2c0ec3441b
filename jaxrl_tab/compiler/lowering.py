"""Writing the code of a graph's blocks: its operations in order, its loops and its branches."""

import functools
from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from jaxrl_tab.compiler import passes
from jaxrl_tab.compiler.arithmetic import compute
from jaxrl_tab.compiler.arrays import Array, Fused, Indices, Registers, Rule, Stored, write
from jaxrl_tab.compiler.assembly import Code, Scalar, constant
from jaxrl_tab.compiler.entries import ENTRIES
from jaxrl_tab.compiler.fusion import picks_long_rows
from jaxrl_tab.compiler.graph import BOOL, Block, Op, Value, row_length
from jaxrl_tab.compiler.memory import Buffer, Memory
from jaxrl_tab.compiler.segments import Segment, Slot
from jaxrl_tab.compiler.storage import Analysis, Storage
from jaxrl_tab.compiler.target import Target

_MOST_CHOICES = 64  # a scatter into a small array that needs more goes through memory
_MOST_INLINED = 2  # copies of a costly function in one operation


class Surroundings(Protocol):
    """What a function's code needs of the `Module` that it is written into."""

    target: Target
    scratch: Segment

    def constant(self, value: Value) -> Slot: ...

    def is_costly(self, name: str, dtype: np.dtype) -> bool: ...

    def call(
        self, code: Code, name: str, operands: list[Scalar], dtype: np.dtype, inlined: bool
    ) -> Scalar: ...


class Lowering:
    """Writes one graph's operations into `code`."""

    def __init__(self, module: Surroundings, code: Code, analysis: Analysis) -> None:
        self.module, self.code, self.schedule = module, code, analysis.schedule
        self.memory = Memory(code, module.target.gathers)
        self.storage = Storage(code, analysis, module.target, module.scratch)
        self.arrays: dict[Value, Array] = {}
        self._is_hot = False

    def bind(self, value: Value, buffer: Buffer) -> None:
        """From now on, `value` is what `buffer` holds."""
        stored = Stored(self.memory, buffer)
        if value.is_small:
            self.define(value, stored.at)
        else:
            self.arrays[value] = stored
            self.storage.hold(value, buffer)

    def define(self, value: Value, rule: Rule) -> None:
        """Compute a small `value`."""
        self.arrays[value] = Registers(self.memory, value, rule)

    def define_number(self, value: Value, number: Scalar) -> None:
        self.define(value, lambda _: number)

    def run(self, block: Block, given: Collection[Value] = (), into: Sequence[Buffer] = ()) -> None:
        """Write `block`, which is the last to read the `given`, with its results `into` these."""
        defined = (output for op in block.ops for output in op.outputs)
        own = {v for v in (*given, *defined) if not v.is_small and v not in self.schedule.fused}
        read = self.schedule.read_inside(block)
        for result, buffer in zip(block.results, into, strict=False):
            if result in own:
                self.storage.wish(result, buffer, result.depth)
        self.storage.drop(value for value in given if value in own and value not in read)
        for op in self.schedule.order[block]:
            dying = [value for value in self.schedule.last_reads.get(op, ()) if value in own]
            self._operation(op, dying)
            self.storage.drop([*dying, *(v for v in op.outputs if v in own and v not in read)])
        if into:
            self._move(block.results, into)
        self.storage.drop(v for v in self.schedule.arrays_in(*block.results) if v in own)

    def _move(self, values: list[Value], buffers: Sequence[Buffer]) -> None:
        """Copy each value into its buffer, as if all at once."""
        pairs = zip(values, buffers, strict=True)
        moves = [(v, buffer) for v, buffer in pairs if self.storage.buffers.get(v) is not buffer]
        written = {buffer for _, buffer in moves}
        copies = {
            value: self._copy(value)
            for value in dict(moves)
            if any(self.storage.buffers[v] in written for v in self.schedule.arrays_in(value))
        }
        for value, buffer in moves:
            write(self.memory, buffer, copies.get(value, self.arrays[value]).at)
        for copy in copies.values():
            self.storage.release(copy.buffer)

    def _copy(self, value: Value) -> Stored:
        write(self.memory, buffer := self.storage.fresh(value), self.arrays[value].at)
        return Stored(self.memory, buffer)

    def _operation(self, op: Op, dying: list[Value]) -> None:
        inputs, output = [self.arrays[value] for value in op.inputs], op.output
        if op.kind in _WHOLE:
            _WHOLE[op.kind](self, op, inputs, dying)
            return
        if op.kind == "constant" and not output.is_small:
            self.bind(output, self.open_read_only(self.module.constant(output), output))
            return
        if op.kind == "elementwise":
            rule: Rule = functools.partial(self._elementwise, op, inputs)
        else:
            rule = functools.partial(ENTRIES[op.kind], self.code, op, inputs)
        if output in self.schedule.fused or op.kind == "iota":
            self.arrays[output] = Fused(self.code, rule)
        elif output.is_small:
            self.define(output, rule)
        else:
            elsewhere = self.schedule.reads[op].elsewhere
            buffer = self.storage.place(output, [v for v in dying if v not in elsewhere])
            table = self.storage.buffers.get(op.inputs[0])
            if table and self._copies_rows(op, table):
                passes.copy_rows(self.memory, op, table, inputs[1:], buffer)
            else:
                write(self.memory, buffer, rule)
            self.bind(output, buffer)

    def _copies_rows(self, op: Op, table: Buffer) -> bool:
        is_shared = self.code.lanes > 1 and table.layout.strides[-1] == 1
        has_rows = is_shared or table.layout.is_by_rows
        return has_rows and picks_long_rows(op, self.storage.analysis.varying)

    def open_read_only(self, slot: Slot, value: Value) -> Buffer:
        buffer = self.storage.open(slot, value)
        buffer.is_writable = False
        return buffer

    def _elementwise(self, op: Op, inputs: list[Array], index: Indices) -> Scalar:
        operands, output = [array.at(index) for array in inputs], op.output
        if not self.module.is_costly(op.params, output.dtype):
            return compute(self.code, op.params, *operands, dtype=output.dtype)
        copies = output.size if output.is_small else row_length(output.shape)
        inlined = self._is_hot and copies <= _MOST_INLINED
        return self.module.call(self.code, op.params, operands, output.dtype, inlined)

    def _any_run(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        self.define(op.output, lambda i: self.module.target.any_run(self.code, inputs[0].at(i)))

    def _reduce(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        if op.inputs[0].is_small and op.output.is_small:
            self.define(op.output, passes.reduce_small(self.code, op, *inputs))
            return
        result = self.storage.place(op.output)
        totals = self.storage.fresh(passes.running_totals(op), self.memory.varies(result))
        passes.reduce(self.memory, op, inputs[0], result, totals)
        self.storage.release(totals)
        self.bind(op.output, result)

    def _cumulate(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        if op.output.is_small:
            self.define(op.output, passes.cumulate_small(self.code, op, *inputs))
        else:
            passes.cumulate(self.memory, op, inputs[0], result := self.storage.place(op.output))
            self.bind(op.output, result)

    def _scatter(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        (array, updates, *_), (source, *others) = op.inputs, inputs
        choices = updates.size * (array.size if op.inputs[3:] else 1)
        if array.is_small and updates.is_small and choices <= _MOST_CHOICES:
            self.define(op.output, passes.scatter_small(self.code, op, source, others))
            return
        copies = {  # of what would otherwise read the array while it changes
            n: self._copy(value)
            for n, value in enumerate(op.inputs[1:])
            if self.schedule.would_see_updates(op, value)
        }
        result = self._updatable(op.output, array, dying)
        passes.scatter(self.memory, op, result, [copies.get(n, x) for n, x in enumerate(others)])
        for copy in copies.values():
            self.storage.release(copy.buffer)
        self.bind(op.output, result)

    def _updatable(self, value: Value, first: Value, dying: Collection[Value]) -> Buffer:
        """A buffer for `value` that holds `first`: its own, if nothing else needs it."""
        buffer = self.storage.place(value, [first] if first in dying else [])
        if self.storage.buffers.get(first) is not buffer:
            write(self.memory, buffer, self.arrays[first].at)
        return buffer

    def _while(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        code, (test, body), was_hot = self.code, op.blocks, self._is_hot
        inside = self.schedule.read_inside(test) | self.schedule.read_inside(body)
        free = [value for value in dying if value not in inside]
        buffers = [self._updatable(*pair, free) for pair in zip(op.outputs, op.inputs, strict=True)]
        with self.storage.reserving(buffers):
            self.storage.drop(v for v in (*free, *op.outputs) if not v.is_small)
            code.jump(top := code.label(), top)
            self._is_hot = True
            for carry, buffer in zip(body.params, buffers, strict=True):
                self.bind(carry, buffer)
            self.run(test)
            with code.guarded(self._flag(test.results[0]), afterwards=top):
                self.run(body, body.params, buffers)
            self._is_hot = was_hot
        for output, buffer in zip(op.outputs, buffers, strict=True):
            self.bind(output, buffer)

    def _cond(self, op: Op, inputs: list[Array], dying: list[Value]) -> None:
        """The branches follow one another. Each writes only the lanes that take it."""
        code, storage, which, was_hot = self.code, self.storage, inputs[0].at(()), self._is_hot
        buffers = [storage.place(output, dying) for output in op.outputs]
        given = {value: storage.buffers[value] for value in dying}
        for output, buffer in zip(op.outputs, buffers, strict=True):
            if which.varies and output.is_small:
                self._clear(buffer)  # so that no lane is ever undefined
        # The later branches' tests may be jumped over, so nothing afterwards may reuse them.
        with storage.reserving([*buffers, *given.values()]), code.scope():
            storage.drop(output for output in op.outputs if not output.is_small)
            end, last, self._is_hot = code.label(), len(op.blocks) - 1, False
            which = compute(code, "clamp", 0, which, last)
            for n, branch in enumerate(op.blocks):
                for value, buffer in given.items():
                    storage.hold(value, buffer)
                if n == last and not which.varies:
                    with code.scope():
                        self.run(branch, given, buffers)
                    continue
                is_taken = compute(code, "eq", which, n, dtype=BOOL)
                with code.guarded(is_taken, afterwards=None if which.varies else end):
                    self.run(branch, given, buffers)
            code.jump(end, end)
            self._is_hot = was_hot
        for output, buffer in zip(op.outputs, buffers, strict=True):
            self.bind(output, buffer)

    def _clear(self, buffer: Buffer) -> None:
        write(self.memory, buffer, lambda _: constant(0, buffer.dtype))

    def _flag(self, value: Value) -> Scalar:
        return self.arrays[value].at(())


_WHOLE = {
    "any_run": Lowering._any_run,
    "reduce": Lowering._reduce,
    "cumulate": Lowering._cumulate,
    "scatter": Lowering._scatter,
    "while": Lowering._while,
    "cond": Lowering._cond,
}
