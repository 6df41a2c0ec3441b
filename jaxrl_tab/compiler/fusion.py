"""Which large arrays need not be stored.

Such an array is *fused*: its entries are computed inside the loop that uses them.
"""

import collections
import math
from typing import NamedTuple

from jaxrl_tab.compiler.graph import SHORT_ROW, Axis, Graph, Op, Value, row_length

_NEVER_STORED = ("view", "reshape", "iota")
_MAY_BE_FUSED = ("elementwise", "gather", "concatenate")
_LONGEST_CHAIN = 32  # evaluating a chain of fused arrays recurses
_QUICK = ("add", "sub", "mul", "select_n", "eq", "ne")
_MOST_REPEATED = 6  # quick operations, which cost less than a store and a load


class _Site(NamedTuple):
    """The operation whose loop evaluates an array, and the views that it is reached through."""

    op: Op
    path: tuple[Op, ...] = ()


type _Sites = set[_Site | None]  # `None` stands for a use that needs the array stored


def fused_values(graph: Graph, varying: set[Value]) -> set[Value]:
    """The views, and the arrays that are cheaper to compute where they are used than to store."""
    ops = list(graph.walk())
    sites: dict[Value, _Sites] = collections.defaultdict(set)
    last_needed: dict[Value, float] = collections.defaultdict(int)  # as positions among `ops`
    chain: dict[Value, int] = collections.defaultdict(int)
    overwritten: dict[Value, int] = {}  # where each array may first be
    for block in (*graph.stages.values(), *(block for op in ops for block in op.blocks)):
        for result in block.results:
            sites[result], last_needed[result] = {None}, math.inf
    for position, op in reversed([*enumerate(ops)]):
        replaced = op.inputs if op.kind == "elementwise" else _updated_by(op)
        overwritten |= dict.fromkeys(replaced, position)

    def is_fused(op: Op, output: Value) -> bool:
        if output.is_small or op.kind not in _MAY_BE_FUSED:
            return op.kind in _NEVER_STORED and not output.is_small
        if op.kind == "gather":
            # Reading late would keep the table from being updated in place.
            is_late = last_needed[output] > overwritten.get(op.inputs[0], len(ops))
            if (is_late and output.size < op.inputs[0].size) or picks_long_rows(op, varying):
                return False
            if is_window(op) and varying.isdisjoint(op.inputs[1:]):  # it is as cheap as a view
                return True
        if None in sites[output] or chain[output] >= _LONGEST_CHAIN:
            return False
        return len(sites[output]) == 1 or (len(sites[output]) == 2 and _is_quick(output))

    fused = set()
    for position, op in reversed([*enumerate(ops)]):
        output = op.output
        own: _Sites = {_Site(op)}
        needed: float = position
        if is_fused(op, output):
            fused.add(output)
            own, needed = sites[output], last_needed[output]
        for n, value in enumerate(op.inputs):
            if value.is_small:
                continue
            if value.depth < output.depth or value in _updated_by(op):
                sites[value], last_needed[value] = {None}, math.inf
            sites[value] |= {site and _site_of_input(op, n, site) for site in own}
            sites[value] = sites[value] if len(sites[value]) <= 2 else {None}
            last_needed[value] = max(last_needed[value], needed)
            chain[value] = max(chain[value], chain[output] + 1 if output in fused else 0)
    return fused


def is_window(op: Op) -> bool:
    """Whether a gather or a scatter has the same offsets for all its entries."""
    offsets = op.inputs[1:] if op.kind == "gather" else op.inputs[3:]
    return all(x.viewed.size == 1 for x in offsets)


def picks_long_rows(op: Op, varying: set[Value]) -> bool:
    """Whether `op` gathers whole rows, which are not short, and which each run chooses."""
    if op.kind != "gather" or op.output.is_small or varying.isdisjoint(op.inputs[1:]):
        return False
    (*leading, last), length, along = op.params, op.output.shape[-1], len(op.output.shape) - 1
    if last != Axis(along) or not SHORT_ROW < length == op.inputs[0].shape[-1]:
        return False
    for offset in op.inputs[1:]:
        leading += offset.producer.params if offset.producer and offset.kind == "view" else [last]
    return all(axis.along != along for axis in leading)


def _is_quick(value: Value) -> bool:
    """Whether it is a few quick operations on at most one array of its size."""
    pending, operations, arrays = [value], 0, set()
    while pending and operations <= _MOST_REPEATED:
        x = pending.pop()
        if x.producer and x.kind == "elementwise" and x.producer.params in _QUICK:
            pending, operations = pending + x.producer.inputs, operations + 1
        elif x.viewed.size >= value.size and x.kind != "iota":
            arrays.add(x)
    return 0 < operations <= _MOST_REPEATED and len(arrays) <= 1


def _updated_by(op: Op) -> list[Value]:
    return {"scatter": op.inputs[:1], "while": op.inputs}.get(op.kind, [])


def _site_of_input(op: Op, position: int, site: _Site) -> _Site | None:
    value, output = op.inputs[position], op.output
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
