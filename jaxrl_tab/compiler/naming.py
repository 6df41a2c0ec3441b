"""Names that follow from what a graph computes, and are the same on every machine."""

from jaxrl_tab.compiler.graph import Block, Graph, Op, Value
from jaxrl_tab.core.digest import array_digest, digest_of


def stage_names(graph: Graph) -> tuple[str, ...]:
    """Each value is named after how it is computed, so the order of operations does not count."""
    names = dict[Value, str]()

    def declare(values: list[Value], kind: str) -> None:
        names.update((v, f"{kind}.{n}:{v.dtype.str}{v.shape}") for n, v in enumerate(values))

    def results(block: Block, depth: int) -> list[str]:
        for op in block.ops:
            if op.kind == "while":
                declare(op.blocks[1].params, f"carry {depth}")
            inner = [results(nested, depth + 1) for nested in op.blocks]
            inputs = [names[value] for value in op.inputs]
            declare(op.outputs, digest_of(f"{op.kind}{_parameters(op)}{inputs}{inner}"))
        return [names[value] for value in block.results]

    declare(graph.inputs, "input")
    declare(graph.state, "state")
    return tuple(f"{name}{results(block, 0)}" for name, block in graph.stages.items())


def _parameters(op: Op) -> str:
    return array_digest(op.params) if op.kind == "constant" else repr(op.params)
