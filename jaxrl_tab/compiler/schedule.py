"""Which large arrays are stored, in what order, and over which others.

An array that is not stored is computed entry by entry inside the one loop that uses it. Reads come
before writes wherever they can, so that a table is updated in place.
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from jaxrl_tab.compiler.graph import Block, Graph, Op, Value, row_length

_NEVER_STORED = ("view", "reshape", "iota")
_MAY_BE_FUSED = ("elementwise", "gather", "concatenate")
_LONGEST_FUSED_CHAIN = 32  # evaluating a chain recurses

type Values = dict[Value, None]  # an ordered set, so that the code is the same every time


class _Site(NamedTuple):
    """The operation whose loop evaluates an array, and the views that it is reached through."""

    op: Op
    path: tuple[Op, ...] = ()


class Reads(NamedTuple):
    """The stored arrays that something reads, and those of them read at another index."""

    arrays: Values
    elsewhere: Values


class Schedule:
    """Analyses a pruned graph, and reorders its blocks.

    Attributes:
        fused: The large values that are not stored.
        reads: What each operation reads when it is evaluated, its blocks included.
        overwrites: For a stored value, those whose place it would best take.
        last_reads: For an operation, the arrays that nothing after it in its block reads.
    """

    def __init__(self, graph: Graph) -> None:
        self.fused = _fused(graph)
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

    def arrays_in(self, values: list[Value]) -> Values:
        """The stored arrays that evaluating `values` reads."""
        return self._reads_of(values).arrays

    def read_inside(self, block: Block) -> Values:
        """The stored arrays that `block` reads, its own included."""
        return self._arrays_read[block]

    def _relate(self, first: Value, *others: Value) -> None:
        for other in others:
            if (family := self.family(other)) is not self.family(first):
                self._representatives[family] = self.family(first)

    def _reads_of(self, values: list[Value]) -> Reads:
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
            self.reads[op] = reads if op.kind == "elementwise" else Reads(reads.arrays, reads.arrays)
            for n, output in enumerate(op.outputs):
                if not output.is_small and output not in self.fused:
                    self.overwrites[output] = self._replaced_by(op, n)
        block.ops = self._reads_before_writes(block.ops)
        seen = self._arrays_read[block] = self.arrays_in(block.results)
        for op in reversed(block.ops):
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


def _operands(op: Op) -> Iterator[Value]:
    """Its inputs, and all that its blocks use."""
    yield from op.inputs
    for block in op.blocks:
        yield from block.results
        for inner in block.ops:
            yield from _operands(inner)


def _fused(graph: Graph) -> set[Value]:
    """The views, and the arrays whose entries are each needed once, by one loop."""
    sites: dict[Value, _Site | None] = {}  # `None` stands for several
    chain: dict[Value, int] = collections.defaultdict(int)
    fused, ops = set(), list(graph.walk())
    for block in (*graph.stages.values(), *(block for op in ops for block in op.blocks)):
        sites |= dict.fromkeys(block.results)
    for op in reversed(ops):
        output, site = op.output, _Site(op)
        may_fuse = op.kind in _MAY_BE_FUSED and chain[output] < _LONGEST_FUSED_CHAIN
        if not output.is_small and (op.kind in _NEVER_STORED or (may_fuse and sites[output])):
            fused.add(output)
        for n, value in enumerate(op.inputs):
            if value.is_small:
                continue
            own = _site_of_input(op, n, sites[output] if output in fused else site)
            if value.depth < output.depth or sites.setdefault(value, own) != own:
                sites[value] = None
            chain[value] = max(chain[value], chain[output] + 1 if output in fused else 0)
    return fused


def _site_of_input(op: Op, position: int, site: _Site | None) -> _Site | None:
    value, output = op.inputs[position], op.output
    if site is None or op.kind == "while" or (op.kind, position) == ("scatter", 0):
        return None
    if op.kind not in ("view", "gather", "reshape", "concatenate"):
        return site
    if op.kind == "gather" and position > 0:
        return site
    if op.kind in ("view", "gather") and output.size > value.size:
        # Repeats along a short row share their work, as one turn of the loop handles them all.
        if site.path or output.size > value.size * row_length(output.shape):
            return None
        if op.kind == "gather" or any(a.along == len(output.shape) - 1 for a in op.params):
            return None
    return _Site(site.op, (*site.path, op))
