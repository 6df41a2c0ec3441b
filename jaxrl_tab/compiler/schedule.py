"""The order of each block's operations, and which array each stored one may overwrite.

Reads come before writes wherever they can, so that a table is updated in place.
"""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxrl_tab.compiler.fusion import fused_values, is_window
from jaxrl_tab.compiler.graph import Axis, Block, Graph, Op, Value, row_length

type Values = dict[Value, None]  # an ordered set, so that the code is the same every time


class Reads(NamedTuple):
    """The stored arrays that an entry is computed from, and those read `elsewhere`.

    That is at another index or, if the entry is in a short row, in another row.
    """

    arrays: Values
    elsewhere: Values


class Schedule:
    """The plan for a pruned graph whose `varying` values differ among runs.

    Attributes:
        fused: The large values that are not stored.
        order: The operations of each block.
        reads: What each operation reads when it is evaluated, its blocks included.
        overwrites: For a stored value, those whose place it would best take.
        last_reads: For an operation, the arrays that nothing after it in its block reads.
    """

    def __init__(self, graph: Graph, varying: set[Value]) -> None:
        self.fused = fused_values(graph, varying)
        self.order: dict[Block, list[Op]] = {}
        self.reads: dict[Op, Reads] = {}
        self.overwrites: dict[Value, list[Value]] = {}
        self.last_reads: dict[Op, list[Value]] = {}
        self._representatives: dict[Value, Value] = {}
        self._arrays_read: dict[Block, Values] = {}
        for n, value in enumerate(graph.state):
            self._relate(value, *graph.next_states(n))
        for op in graph.walk():
            for n, output in enumerate(op.outputs if op.blocks else ()):
                self._relate(output, *op.sources(n), *op.blocks[-1].params[n : n + 1])
            if op.kind == "scatter":
                self._relate(op.output, op.inputs[0])
        for block in graph.stages.values():
            self._arrange(block)

    def family(self, value: Value) -> Value:
        """The same for all values that are one array at different times."""
        while value in self._representatives:
            value = self._representatives[value]
        return value

    def arrays_in(self, *values: Value) -> Values:
        """The stored arrays that evaluating `values` reads."""
        return self._reads_of(values).arrays

    def would_see_updates(self, scatter: Op, value: Value) -> bool:
        """Whether evaluating one of a scatter's inputs could read an entry that it has changed."""
        array, axes, offsets = scatter.inputs[0], scatter.params.axes, scatter.inputs[3:]
        if array not in self.arrays_in(value):
            return False
        if (op := value.producer) is None or value not in self.fused:
            return True
        if op.kind == "elementwise":
            return any(self.would_see_updates(scatter, operand) for operand in op.inputs)
        is_same_place = (op.kind, op.inputs, op.params) == ("gather", [array, *offsets], axes)
        return not (is_same_place and is_window(op) and scatter.params.shape == array.shape)

    def read_inside(self, block: Block) -> Values:
        """The stored arrays that `block` reads, its own included."""
        return self._arrays_read[block]

    def _relate(self, first: Value, *others: Value) -> None:
        for other in others:
            if other not in self.fused and (family := self.family(other)) is not self.family(first):
                self._representatives[family] = self.family(first)

    def _reads_of(self, values: Iterable[Value]) -> Reads:
        reads = Reads({}, {})
        for value in values:
            if value.producer and value in self.fused:
                reads.arrays.update(self.reads[value.producer].arrays)
                reads.elsewhere.update(self.reads[value.producer].elsewhere)
            elif not value.is_small:
                reads.arrays[value] = None
        return reads

    def _arrange(self, block: Block) -> None:
        for op in block.ops:
            reads = self._reads_of(op.inputs)
            for inner in op.blocks:
                self._arrange(inner)
                outside = (v for v in self._arrays_read[inner] if v.depth <= op.output.depth)
                reads.arrays.update(dict.fromkeys(outside))
            self.reads[op] = reads if _stays_in_row(op) else Reads(reads.arrays, reads.arrays)
            for n, output in enumerate(op.outputs):
                if not output.is_small and output not in self.fused:
                    self.overwrites[output] = self._replaced_by(op, n)
        self.order[block] = self._reads_before_writes(block.ops)
        seen = self._arrays_read[block] = self.arrays_in(*block.results)
        for op in reversed(self.order[block]):
            if op.output not in self.fused:
                self.last_reads[op] = [v for v in self.reads[op].arrays if v not in seen]
                seen.update(self.reads[op].arrays)

    def _replaced_by(self, op: Op, position: int) -> list[Value]:
        output = op.outputs[position]
        if op.kind in ("scatter", "while"):
            return [op.inputs[position]]
        if op.kind == "cond":  # first those that a branch leaves as they are
            results = sorted(op.sources(position), key=lambda result: result.depth)
            return [found for result in results for found in self._origins(result, output.depth)]
        arrays, elsewhere = self.reads[op]
        return [v for v in arrays if v not in elsewhere and self.family(v) is self.family(output)]

    def _origins(self, value: Value, depth: int) -> Iterator[Value]:
        """The arrays outside a branch that `value` is an update of."""
        while value.depth > depth:
            if not self.overwrites.get(value):
                return
            value = self.overwrites[value][0]
        yield value

    def _reads_before_writes(self, ops: list[Op]) -> list[Op]:
        """`ops` in their order, but that an array's readers move ahead of what overwrites it."""
        position = {output: n for n, op in enumerate(ops) for output in op.outputs}
        ancestry: list[int] = []  # for each, a bit for itself and for each that it needs
        readers = collections.defaultdict(list)
        for n, op in enumerate(ops):
            ancestry.append(1 << n)
            for value in _operands(op):
                if value in position:
                    ancestry[n] |= ancestry[position[value]]
            for array in () if op.output in self.fused else self.reads[op].arrays:
                readers[array].append(n)
        order: dict[int, None] = {}

        def place(n: int, waiting: int) -> None:
            waiting |= 1 << n
            replaced = (v for out in ops[n].outputs for v in self.overwrites.get(out, ())[:1])
            for reader in (reader for array in replaced for reader in readers[array]):
                if reader not in order and not ancestry[reader] & waiting:
                    for needed in range(reader + 1):
                        if ancestry[reader] >> needed & 1 and needed not in order:
                            place(needed, waiting)
            order[n] = None

        for n in range(len(ops)):
            if n not in order:
                place(n, 0)
        return [ops[n] for n in order]


def _stays_in_row(op: Op) -> bool:
    """Whether each row of its result needs only the same row of its inputs."""
    *leading, _ = op.output.shape or (1,)
    if op.kind == "elementwise":
        return True
    if op.kind not in ("view", "concatenate") or not leading:
        return False
    if any([*x.shape[:-1]] != leading or row_length(x.shape) != x.shape[-1] for x in op.inputs):
        return False
    if op.kind == "concatenate":
        return op.params == len(leading)
    return op.params[:-1] == tuple(Axis(a if n > 1 else None) for a, n in enumerate(leading))


def _operands(op: Op) -> Iterator[Value]:
    """Its inputs, and all that its blocks use."""
    yield from op.inputs
    for block in op.blocks:
        yield from block.results
        for inner in block.ops:
            yield from _operands(inner)
