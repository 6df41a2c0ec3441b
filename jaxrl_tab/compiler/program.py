"""From JAX functions of one run to code that does many runs at once."""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import numpy as np

from jaxrl_tab.compiler import keys
from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.dataflow import prune
from jaxrl_tab.compiler.graph import INT32, Block, Graph, UnsupportedError, Value
from jaxrl_tab.compiler.naming import stage_names
from jaxrl_tab.compiler.storage import Analysis
from jaxrl_tab.compiler.translation import translate, value_like
from jaxrl_tab.compiler.workload import Workload

type Stage = Callable[[Any, Any, jax.Array], tuple[Any, Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class PerRun:
    """An input that differs among runs. Run i has `values[rows[i]]`, or by default `values[i]`."""

    values: np.ndarray
    rows: np.ndarray | None = None


@dataclasses.dataclass(eq=False)
class _Code:
    """A graph, its `state` before pruning, and the modules that have been made from it."""

    graph: Graph
    state: list[Value]
    modules: dict[Hashable, Any] = dataclasses.field(default_factory=dict)
    compiling: threading.Lock = dataclasses.field(default_factory=threading.Lock)


_CODE_IN_USE = weakref.WeakValueDictionary[Hashable, _Code]()


class Program:
    """Stages of one run, traced and ready to be compiled for any device.

    A stage is a function from `(inputs, state, argument)` to `(state, outputs)`, where `argument`
    is a whole number. The first stage makes the state, and is given `None`. A later one returns
    `None` for the state if it leaves it as it is. All are pytrees.

    Programs that compute the same share their code, as when several agents prepare one task.

    Args:
        stages: The functions, by name.
        inputs: The shapes and types of one run's inputs.

    Raises:
        UnsupportedError: If the outputs need something that the compiler lacks.
    """

    def __init__(self, stages: Mapping[str, Stage], inputs: Any) -> None:
        self._structure: Any = jax.tree.structure(inputs)
        given = [*map(_plain_value, jax.tree.leaves(inputs))]
        self.output_shapes: dict[str, Any] = {}
        graph = Graph([*given, Value((), INT32)], [], {}, set())
        state, argument = None, jax.ShapeDtypeStruct((), INT32)
        for name, stage in stages.items():
            trace = jax.make_jaxpr(stage, return_shape=True)
            with jax.disable_jit(False):  # which would unroll every scan
                jaxpr, (next_state, self.output_shapes[name]) = trace(inputs, state, argument)
            builder = Builder(block := Block())
            results = translate(builder, jaxpr, [*given, *graph.state, graph.inputs[-1]])
            if not graph.stages:
                state, graph.state = next_state, [*map(value_like, jax.tree.leaves(next_state))]
            if next_state is not None:
                if _types(next_state) != _types(state):
                    raise TypeError(f"the stage {name} changes the state's shapes or types")
                graph.updating.add(name)
            outputs = [*map(_plain_value, jax.tree.leaves(self.output_shapes[name]))]
            for n in range(len(results) - len(outputs), len(results)):
                results[n] = _with_one_nan(builder, results[n])
            block.results, graph.stages[name] = results, block
        whole_state = list(graph.state)  # with those that nothing needs, which the graph drops
        prune(graph)
        self.state_shapes: Any = state
        self.stage_names = stage_names(graph)
        needed = tuple(map(whole_state.index, graph.state))
        interface = _types(given), _types(whole_state), needed, frozenset(graph.updating)
        code = _CODE_IN_USE.setdefault((self.stage_names, interface), _Code(graph, whole_state))
        # Modules know values by identity, so every value here must be the shared graph's.
        self._code, self.graph = code, code.graph
        self.inputs, self.state = code.graph.inputs[:-1], code.state
        self.workload = Workload.of(self.graph)

    def reads(self) -> Any:
        """A pytree like its inputs, which says whether it reads each. Others may be anything."""
        return self._structure.unflatten(map(self.graph.used().__contains__, self.inputs))

    def own(self, inputs: Any) -> frozenset[Value]:
        """Those of these `inputs` that differ among runs."""
        pairs = zip(self.inputs, jax.tree.leaves(inputs), strict=True)
        return frozenset(value for value, leaf in pairs if isinstance(leaf, PerRun))

    def compiled[T, M](
        self, build: Callable[[Analysis, T], M], target: T, own: frozenset[Value]
    ) -> M:
        """The module that `build` makes for `target`. It is made only once."""
        modules = self._code.modules
        with self._code.compiling:
            if (target, own) not in modules:
                modules[target, own] = build(Analysis(self.graph, own), target)
            return modules[target, own]


def _types(tree: Any) -> tuple[Any, ...]:
    return tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree))


def _plain_value(like: Any) -> Value:
    if keys.is_key(like):
        raise UnsupportedError("a random key among a program's inputs or outputs")
    return value_like(like)


def _with_one_nan(builder: Builder, x: Value) -> Value:
    """Processors differ in the sign and the payload that they give a NaN.

    LLVM takes any NaN for another, and may drop a choice between floats. So this works on bits.
    """
    if x.dtype.kind != "f":
        return x
    whole = np.dtype(f"i{x.dtype.itemsize}")
    bits = builder.apply("bitcast_convert_type", x, dtype=whole)
    infinity, nan = np.array([np.inf, np.nan], x.dtype).view(whole).tolist()
    is_nan = builder.apply("gt", builder.apply("and", bits, np.iinfo(whole).max), infinity)
    return builder.apply("bitcast_convert_type", builder.where(is_nan, nan, bits), dtype=x.dtype)
