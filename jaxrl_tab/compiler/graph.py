"""One run's program as a graph of a few array operations.

| Kind | Inputs | `params` |
|---|---|---|
| `constant` | | the array |
| `iota` | | the axis that is counted along |
| `elementwise` | operands of the result's shape | the name of the function |
| `view` | an array | an `Axis` for each of its axes |
| `gather` | an array, and offsets of the result's shape | the same |
| `reshape` | an array | |
| `concatenate` | the parts | the axis |
| `scatter` | an array, updates, where they apply, and offsets | a `Scatter` |
| `reduce` | an array | a `Reduction` |
| `cumulate` | an array | the function that runs along its last axis |
| `any_run` | a flag | |
| `while` | the first carries; its blocks are the test and the body | |
| `cond` | which of its blocks to take | |
| `unsupported` | anything | the cause |

Every index is in bounds by construction: offsets are clamped before they are used.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

type Shape = tuple[int, ...]

BOOL, INT32, UINT32, UINT64 = map(np.dtype, ("bool", "int32", "uint32", "uint64"))

SMALL = 16
"""Arrays of up to this many numbers are computed as single numbers, and live in registers."""

SHORT_ROW = 32
"""Loops over larger arrays handle a last axis of up to this length in one turn."""


class UnsupportedError(Exception):
    """The program needs something that the compiler lacks. The message says what."""


@dataclass(eq=False, slots=True)
class Value:
    """An array that never changes. `depth` counts the blocks round the one that defines it."""

    shape: Shape
    dtype: np.dtype
    depth: int = 0
    producer: Op | None = None
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL

    @property
    def kind(self) -> str | None:
        """The kind of operation that makes it, if it is not a parameter."""
        return self.producer.kind if self.producer else None

    @property
    def viewed(self) -> Value:
        """The array that it is a view of, or else itself."""
        return self.producer.inputs[0] if self.producer and self.kind == "view" else self


@dataclass(eq=False, slots=True)
class Block:
    """Operations in order. They may use the values of the blocks round them."""

    params: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Its operations and those nested in them, each after all that it uses."""
        for op in self.ops:
            for block in op.blocks:
                yield from block.walk()
            yield op


@dataclass(eq=False, slots=True)
class Op:
    kind: str
    inputs: list[Value]
    outputs: list[Value]
    params: Any = None
    blocks: tuple[Block, ...] = ()

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def sources(self, position: int) -> list[Value]:
        """The values that a loop's or a branch's output is a choice among."""
        if self.kind == "while":
            return [self.inputs[position], self.blocks[1].results[position]]
        return [block.results[position] for block in self.blocks]


class Axis(NamedTuple):
    """Where index i leads on one axis of an array: `start` + `step` · i[`along`] + an offset.

    `offset` counts among the operation's offsets, which are read at i.
    """

    along: int | None = None
    start: int = 0
    step: int = 1
    offset: int | None = None


class Scatter(NamedTuple):
    """Each update lands where `axes` lead in the array, seen with this `shape`."""

    axes: tuple[Axis, ...]
    shape: Shape
    combine: str | None


class Reduction(NamedTuple):
    combine: str
    axes: tuple[int, ...]


def row_length(shape: Shape) -> int:
    """How many entries one turn of a loop over `shape` handles."""
    return shape[-1] if shape and shape[-1] <= SHORT_ROW else 1


@dataclass(eq=False, slots=True)
class Graph:
    """Stages that read the same `inputs` and hand a `state` from one to the next.

    A stage's results are its outputs, after the next state if it is among those `updating`.
    """

    inputs: list[Value]
    state: list[Value]
    stages: dict[str, Block]
    updating: set[str]

    def walk(self) -> Iterator[Op]:
        for block in self.stages.values():
            yield from block.walk()

    def used(self) -> set[Value]:
        """The values that an operation takes or a block gives."""
        ops = list(self.walk())
        blocks = (*self.stages.values(), *(block for op in ops for block in op.blocks))
        return {*(v for op in ops for v in op.inputs), *(v for b in blocks for v in b.results)}

    def next_states(self, position: int) -> list[Value]:
        """What each stage that updates the state puts at this `position` of it."""
        return [block.results[position] for n, block in self.stages.items() if n in self.updating]

    def outputs(self, stage: str) -> list[Value]:
        return self.stages[stage].results[len(self.state) if stage in self.updating else 0 :]
