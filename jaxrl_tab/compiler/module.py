"""A graph as an LLVM module for one target, with the place of every array that it is given."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax.extend.core import Jaxpr

from jaxrl_tab.compiler.arithmetic import compute
from jaxrl_tab.compiler.assembly import Code, Scalar
from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.dataflow import prune
from jaxrl_tab.compiler.elementary import FUNCTIONS
from jaxrl_tab.compiler.graph import INT32, Block, Graph, Value
from jaxrl_tab.compiler.lowering import Lowering
from jaxrl_tab.compiler.memory import Layout
from jaxrl_tab.compiler.segments import NAMES, Segment, Slot
from jaxrl_tab.compiler.storage import Analysis
from jaxrl_tab.compiler.target import Target
from jaxrl_tab.compiler.translation import translate

ORIGIN = Value((), INT32)


class Module:
    """The text of a function for each stage. The graph's last input is the stage's argument.

    Attributes:
        inputs: Where each input that is used lies. For a large one that differs among runs, that
            holds only where the run's array begins in the shared segment.
        state: Where each part of the state lies.
        constants: The arrays that the shared segment must hold besides.
        record_bytes: By stage, the size of a record in each segment.
    """

    def __init__(self, analysis: Analysis, target: Target) -> None:
        self.analysis, self.target, graph = analysis, target, analysis.graph
        self.shared, inputs, state = map(Segment, ("shared", "inputs", "state"))
        self.constants: dict[Slot, np.ndarray] = {}
        self._constant_slots: dict[Value, Slot] = {}
        self._definitions: dict[str, str] = {}
        used = graph.used()
        self.inputs = {
            value: inputs.take(
                Layout.side_by_side(value if value.is_small else ORIGIN, target.width)
            )
            if value in analysis.varying
            else self.shared.take(Layout.side_by_side(value, 1))
            for value in graph.inputs[:-1]
            if value in used
        }
        self.state = {value: state.take(analysis.layout(value, target)) for value in graph.state}
        self.outputs: dict[str, list[Slot]] = {}
        self.record_bytes: dict[str, dict[str, int]] = {}
        stages = []
        for name in graph.stages:
            self.scratch, outputs = Segment("scratch"), Segment("outputs")
            self.outputs[name] = [
                outputs.take(Layout.packed(value, target.width)) for value in graph.outputs(name)
            ]
            code = self._stage(name)
            self.record_bytes[name] = {
                s.name: s.bytes for s in (inputs, state, self.scratch, outputs)
            }
            stages.append(target.wrap(name, code, self.record_bytes[name]))
        self.text = "\n\n".join([*self._definitions.values(), *stages])

    def largest_records(self) -> dict[str, int]:
        """For each segment, the most bytes that any stage needs for a group."""
        sizes = self.record_bytes.values()
        return {segment: max(own[segment] for own in sizes) for segment in NAMES[1:]}

    def constant(self, value: Value) -> Slot:
        """The place of a large constant."""
        if value not in self._constant_slots:
            assert value.producer
            slot = self._constant_slots[value] = self.shared.take(Layout.side_by_side(value, 1))
            self.constants[slot] = value.producer.params
        return self._constant_slots[value]

    def is_costly(self, name: str, dtype: np.dtype) -> bool:
        """Whether an elementwise function takes many instructions."""
        return name == "threefry" or (name in FUNCTIONS and dtype.kind == "f")

    def call(
        self, code: Code, name: str, operands: list[Scalar], dtype: np.dtype, inlined: bool
    ) -> Scalar:
        """A costly function of `operands`. Unless `inlined`, its code is written only once."""
        if inlined:
            return self._function_body(code, name, operands)
        varies = any(x.varies for x in operands)
        function = ".".join([name, *(x.dtype.name for x in operands), "each" if varies else "one"])
        result = code.type(dtype, varies)
        if function not in self._definitions:
            self._definitions[function] = ""
            inner = Code(code.lanes, self._definitions)
            params = [Scalar(f"%x{n}", x.dtype, varies) for n, x in enumerate(operands)]
            returned = inner.typed(self._function_body(inner, name, params), varies)
            signature = ", ".join(["ptr %shared", *map(inner.typed, params)])
            head = f"define internal {result} @{function}({signature}) noinline nounwind"
            self._definitions[function] = f"{head} {{\n{inner.text()}\nret {returned}\n}}"
        arguments = ", ".join(["ptr %shared", *(code.typed(x, varies) for x in operands)])
        return Scalar(code.pure(f"call {result} @{function}({arguments})"), dtype, varies)

    def _function_body(self, code: Code, name: str, operands: list[Scalar]) -> Scalar:
        if name not in FUNCTIONS:
            return compute(code, name, *operands)
        analysis = _elementary(FUNCTIONS[name], *((x.dtype, x.varies) for x in operands))
        lowering, (block,) = Lowering(self, code, analysis), analysis.graph.stages.values()
        for value, x in zip(analysis.graph.inputs, operands, strict=True):
            lowering.define_number(value, x)
        lowering.run(block)
        return lowering.arrays[block.results[0]].at(())

    def _stage(self, name: str) -> Code:
        graph, code = self.analysis.graph, Code(self.target.lanes, self._definitions)
        lowering = Lowering(self, code, self.analysis)
        lowering.define_number(graph.inputs[-1], Scalar("%argument", INT32))
        for value, slot in self.inputs.items():
            if value.is_small or slot.segment == "shared":
                buffer = lowering.open_read_only(slot, value)
            else:
                pool = Slot("shared", 0, Layout.side_by_side(value, 1))
                buffer = lowering.open_read_only(pool, value)
                buffer.origins = lowering.memory.load(lowering.open_read_only(slot, ORIGIN), ())
            lowering.bind(value, buffer)
        state = [*map(lowering.storage.open, self.state.values(), graph.state, strict=True)]
        if name != next(iter(graph.stages)):
            for value, buffer in zip(graph.state, state, strict=True):
                lowering.bind(value, buffer)
            given = graph.state if name in graph.updating else []
        else:
            given = []
        outputs = [
            *map(lowering.storage.open, self.outputs[name], graph.outputs(name), strict=True)
        ]
        lowering.run(
            graph.stages[name], given, state + outputs if name in graph.updating else outputs
        )
        return code


@functools.cache
def _elementary(function: Callable[..., jax.Array], *operands: tuple[np.dtype, bool]) -> Analysis:
    """The graph of a function of single numbers, given their types and whether each varies."""
    inputs, block = [Value((), dtype) for dtype, _ in operands], Block()
    block.results = translate(Builder(block), _traced(function, *(x.dtype for x in inputs)), inputs)
    prune(graph := Graph(inputs, [], {"": block}, set()))
    own = [x for x, (_, varies) in zip(inputs, operands, strict=True) if varies]
    return Analysis(graph, own)


@functools.cache
def _traced(function: Callable[..., jax.Array], *dtypes: np.dtype) -> Jaxpr:
    with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
        return jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct((), dtype) for dtype in dtypes))
