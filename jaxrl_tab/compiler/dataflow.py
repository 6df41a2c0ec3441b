"""What each value depends on: for dropping dead work, and for finding what differs among runs."""

import collections
from collections.abc import Iterable, Mapping

from jaxrl_tab.compiler.graph import Block, Graph, UnsupportedError, Value


def prune(graph: Graph) -> None:
    """Drop all that no output needs, and refuse the graph if anything unsupported is left."""
    outputs = [value for stage in graph.stages for value in graph.outputs(stage)]
    needed = _reachable(outputs, _dependencies(graph))
    kept = [value in needed for value in graph.state]
    graph.state = _filtered(graph.state, kept)
    for name, block in graph.stages.items():
        if name in graph.updating:
            block.results = _filtered(block.results, kept) + block.results[len(kept) :]
        block.params = graph.state
        _prune_block(block, needed)


def varying(graph: Graph, inputs: Iterable[Value]) -> set[Value]:
    """The values that may differ among runs that step together, if these `inputs` do."""
    dependents = collections.defaultdict(list)
    for value, sources in _dependencies(graph).items():
        if value.kind != "any_run":
            for source in sources:
                dependents[source].append(value)
    return _reachable(inputs, dependents)


def _dependencies(graph: Graph) -> dict[Value, list[Value]]:
    found = {value: graph.next_states(n) for n, value in enumerate(graph.state)}
    for op in graph.walk():
        for n, output in enumerate(op.outputs):
            if op.kind == "while":
                test, body = op.blocks
                found[output] = [body.params[n]]
                found[body.params[n]] = [*op.sources(n), *test.results]
            else:
                found[output] = op.inputs + op.sources(n)
    return found


def _reachable(first: Iterable[Value], following: Mapping[Value, list[Value]]) -> set[Value]:
    found, pending = set(), list(first)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += following.get(value, ())
    return found


def _prune_block(block: Block, needed: set[Value]) -> None:
    block.ops = [op for op in block.ops if not needed.isdisjoint(op.outputs)]
    for op in block.ops:
        if op.kind == "unsupported":
            raise UnsupportedError(op.params)
        if op.kind == "while":
            body = op.blocks[1]
            kept = [carry in needed for carry in body.params]
            lists = op.inputs, op.outputs, body.params, body.results
            op.inputs, op.outputs, body.params, body.results = (_filtered(x, kept) for x in lists)
        elif op.kind == "cond":
            kept = [output in needed for output in op.outputs]
            op.outputs = _filtered(op.outputs, kept)
            for branch in op.blocks:
                branch.results = _filtered(branch.results, kept)
        for inner in op.blocks:
            _prune_block(inner, needed)


def _filtered(values: list[Value], kept: list[bool]) -> list[Value]:
    return [value for value, is_kept in zip(values, kept, strict=False) if is_kept]
