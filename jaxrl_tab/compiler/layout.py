"""Choosing how each stored array lies in memory.

An array that is passed over whole keeps the runs side by side, so that one load fetches an entry of
them all. A table that each run reads by its own rows keeps each run's rows together instead.
"""

import collections
import math

from jaxrl_tab.compiler.fusion import is_window, picks_long_rows
from jaxrl_tab.compiler.graph import Axis, Block, Graph, Op, Value, row_length
from jaxrl_tab.compiler.schedule import Schedule

_IN_A_LOOP, _IN_A_BRANCH = 1, -0.25  # rough logarithms of how often code runs
_PICKED_ENTRY = 16  # from runs that lie side by side, costs as much as transposing this many


def _has_rows(value: Value) -> bool:
    return not value.is_small and 1 < row_length(value.shape) < value.size


def families_by_row(graph: Graph, schedule: Schedule, varying: set[Value]) -> set[Value]:
    """The families of arrays whose rows are picked more often than they are passed over.

    Where both are as frequent, those of which each run picks a large enough block.
    """
    picked: dict[Value, float] = {}
    passed: dict[Value, float] = collections.defaultdict(lambda: -math.inf)
    in_blocks: dict[Value, float] = collections.defaultdict(lambda: -math.inf)

    def note(uses: dict[Value, float], value: Value, frequency: float) -> None:
        family = schedule.family(value)
        uses[family] = max(uses.get(family, -math.inf), frequency)

    def visit(block: Block, frequency: float) -> None:
        for op in block.ops:
            for inner in op.blocks:
                visit(inner, frequency + (_IN_A_LOOP if op.kind == "while" else _IN_A_BRANCH))
            if op.kind in ("gather", "scatter") and _picks(op, varying):
                if picks_long_rows(op, varying) or (_has_rows(op.inputs[0]) and _takes_rows(op)):
                    note(picked, op.inputs[0], frequency)
                    if _replaces_block(op):
                        note(in_blocks, op.inputs[0], frequency)
                if op.kind == "gather":
                    note(passed, op.output, frequency)
            elif not op.blocks and (op.kind == "reduce" or not op.output.is_small):
                for value in (*op.inputs, op.output):
                    note(passed, value, frequency)

    for block in graph.stages.values():
        visit(block, 0)
    return {f for f in picked if picked[f] > passed[f] or in_blocks[f] == passed[f]}


def _replaces_block(op: Op) -> bool:
    """Whether it writes several rows that each run chooses, which are much of the array."""
    if op.kind != "scatter" or not _has_rows(updates := op.inputs[1]):
        return False
    return is_window(op) and _PICKED_ENTRY * updates.size >= op.output.size


def _picks(op: Op, varying: set[Value]) -> bool:
    """Whether it touches a few entries, or those that each run chooses."""
    touched, offsets = (op.output, op.inputs[1:]) if op.kind == "gather" else _updates(op)
    return touched.is_small or not varying.isdisjoint(offsets)


def _updates(op: Op) -> tuple[Value, list[Value]]:
    return op.inputs[1], op.inputs[3:]


def _takes_rows(op: Op) -> bool:
    last: Axis = op.params[-1] if op.kind == "gather" else op.params.axes[-1]
    return last.offset is None and last.along is not None
