"""Which large arrays need not be stored.

Such an array is *fused*: its entries are computed inside the loop that uses them.
"""

import collections
import math
from typing import NamedTuple

from jaxrl_tab.compiler.graph import Graph, Op, Value, row_length

_NEVER_STORED = ("view", "reshape", "iota")
_MAY_BE_FUSED = ("elementwise", "gather", "concatenate")
_LONGEST_CHAIN = 32  # evaluating a chain of fused arrays recurses


class _Site(NamedTuple):
    """The operation whose loop evaluates an array, and the views that it is reached through."""

    op: Op
    path: tuple[Op, ...] = ()


def fused_values(graph: Graph, varying: set[Value]) -> set[Value]:
    """The views, and the arrays whose entries are each needed once, by one loop."""
    ops = list(graph.walk())
    sites: dict[Value, _Site | None] = {}  # `None` stands for several
    last_needed: dict[Value, float] = collections.defaultdict(int)  # as positions among `ops`
    overwritten: dict[Value, int] = {}
    chain: dict[Value, int] = collections.defaultdict(int)
    for block in (*graph.stages.values(), *(block for op in ops for block in op.blocks)):
        sites |= dict.fromkeys(block.results)
        last_needed |= dict.fromkeys(block.results, math.inf)
    for position, op in reversed([*enumerate(ops)]):
        overwritten |= dict.fromkeys(op.inputs if op.kind == "elementwise" else _updated_by(op), position)

    def is_fused(op: Op) -> bool:
        if op.output.is_small or op.kind not in _MAY_BE_FUSED:
            return op.kind in _NEVER_STORED and not op.output.is_small
        if op.kind == "gather":
            # Reading late would keep the table from being updated in place.
            is_late = last_needed[op.output] > overwritten.get(op.inputs[0], len(ops))
            if is_late and op.output.size < op.inputs[0].size:
                return False
            if is_window(op) and varying.isdisjoint(op.inputs[1:]):  # it is as cheap as a view
                return True
        return sites[op.output] is not None and chain[op.output] < _LONGEST_CHAIN

    fused = set()
    for position, op in reversed([*enumerate(ops)]):
        output = op.output
        site, needed, length = _Site(op), position, 0
        if is_fused(op):
            fused.add(output)
            site, needed, length = sites[output], last_needed[output], chain[output] + 1  # type: ignore[assignment]
        for n, value in enumerate(op.inputs):
            own = _site_of_input(op, n, site)
            is_elsewhere = value.depth < output.depth or value in _updated_by(op)
            if is_elsewhere or sites.setdefault(value, own) != own:
                sites[value] = None
            last_needed[value] = max(last_needed[value], math.inf if is_elsewhere else needed)
            chain[value] = max(chain[value], length)
    return fused


def is_window(op: Op) -> bool:
    """Whether a gather or a scatter has the same offsets for all its entries."""
    offsets = op.inputs[1:] if op.kind == "gather" else op.inputs[3:]
    return all(x.producer and x.kind == "view" and x.producer.inputs[0].size == 1 for x in offsets)


def _updated_by(op: Op) -> list[Value]:
    return {"scatter": op.inputs[:1], "while": op.inputs}.get(op.kind, [])


def _site_of_input(op: Op, position: int, site: _Site | None) -> _Site | None:
    value, output = op.inputs[position], op.output
    if op.kind not in ("view", "gather", "reshape", "concatenate") or site is None:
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
