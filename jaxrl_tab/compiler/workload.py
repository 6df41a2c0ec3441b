"""Rough measures of a program's work, for choosing how to run it. None affects its results."""

from collections.abc import Iterator
from typing import NamedTuple

from jaxrl_tab.compiler.fusion import fused_values, is_window
from jaxrl_tab.compiler.graph import Block, Graph, Op, Value

_SCATTERED_ENTRY = 32  # of a row, which costs about as much as this many in a pass
_LOOPS_OF_LU = 3  # over the pivots, the rows and the columns


class Workload(NamedTuple):
    """What one run does.

    Attributes:
        largest_bytes: The size of the largest array that it may store.
        entries_a_turn: The most entries that one turn of a loop passes over or scatters.
        product_side: The shortest side of the largest product of two matrices in a loop.
        factored_side: The side of the largest matrix that a loop factors by LU, even in a branch.
        is_double: Whether a loop computes in 64-bit floats.
    """

    largest_bytes: int
    entries_a_turn: int
    product_side: int
    factored_side: int
    is_double: bool

    @classmethod
    def of(cls, graph: Graph) -> Workload:
        fused = fused_values(graph, set())
        made = (value for op in graph.walk() if op.kind != "constant" for value in op.outputs)
        turns = [[op for op in body.ops if op.output not in fused] for body in _loops(graph)]
        return cls(
            max((x.size * x.dtype.itemsize for x in made if x not in fused), default=0),
            max((sum(map(_entries, ops)) for ops in turns), default=0),
            max((_product_side(op) for ops in turns for op in ops), default=0),
            max((_factored_side(block, 0) for block in graph.stages.values()), default=0),
            any(op.output.dtype == "float64" for ops in turns for op in ops),
        )


def _loops(graph: Graph) -> Iterator[Block]:
    """The bodies of the loops that are in no branch. What is in one is taken to be rare."""
    pending = list(graph.stages.values())
    for block in pending:
        bodies = [op.blocks[1] for op in block.ops if op.kind == "while"]
        pending += bodies
        yield from bodies


def _entries(op: Op) -> int:
    touched = op.inputs[op.kind == "scatter"] if op.kind in ("scatter", "reduce") else op.output
    if op.kind == "scatter" and not op.output.is_small and (touched.is_small or not is_window(op)):
        return _SCATTERED_ENTRY * (touched.size - 1)
    return 0 if op.blocks or touched.is_small else touched.size


def _product_side(op: Op) -> int:
    """A product uses each entry of a factor, and adds to each of its result, this many times."""
    terms = op.inputs[0].producer if op.kind == "reduce" else None
    if terms is None or terms.kind != "elementwise" or terms.params != "mul":
        return 0
    factors = (x.viewed for x in terms.inputs)
    return terms.output.size // max(x.size for x in (*factors, op.output))


def _factored_side(block: Block, loops: int) -> int:
    """Within so many `loops`. Its cost is the cube of this, so even a rare one counts."""
    sides = [
        _factored_side(inner, loops + (op.kind == "while"))
        for op in block.ops
        for inner in op.blocks
    ]
    if loops > _LOOPS_OF_LU:
        sides += [min(matrix.shape) for matrix in block.params if _eliminates(block, matrix)]
    return max(sides, default=0)


def _eliminates(body: Block, matrix: Value) -> bool:
    """Whether a turn does nothing to `matrix` but replace one entry, given it and one other."""
    uses = [op for op in body.ops if matrix in op.inputs]
    entries = [(op.kind, (op.inputs[1] if op.kind == "scatter" else op.output).size) for op in uses]
    return len(matrix.shape) == 2 and entries == [("gather", 1), ("gather", 1), ("scatter", 1)]
