"""Restating a traced program so that one CPU kernel can hold it, and runs it well.

The values stay the same. Such a kernel has no pins and no scatters, so fences and loops stand in.
"""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive
from jax.interpreters import mlir

from jaxrl_tab.loop.scatter_loops import SCATTERS, scatter_by_loop, trimmed

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vmap_call"}
CONTROL = {"while", "scan", "cond"}
_READS = {"gather", "dynamic_slice"}
_WRITES = {*SCATTERS, "dynamic_update_slice", "while", "scan"}
_RESTATED = {*_READS, *_WRITES, "optimization_barrier", "reshape", "iota"}
_LONG_LOOP = 32  # LLVM unrolls shorter ones

# An identity of our own, as JAX would drop the unused values of any other.
_identity = Primitive("identity")
_identity.multiple_results = True
_identity.def_abstract_eval(lambda *types: types)
mlir.register_lowering(_identity, lambda context, *values: values)
_identity_call = jax.jit(lambda *values: _identity.bind(*values))


def fence(*values: Array) -> Sequence[Array]:
    """`values`, once all are computed. XLA fuses nothing across a call, and this one is free."""
    passed = set_xla_metadata(_identity_call(*map(trimmed, values)), inlineable="false")
    return _shaped_like(values, passed)


def inner_jaxprs(equation: JaxprEqn) -> list[Any]:
    """The programs that `equation` holds."""
    parts = jax.tree.leaves(list(equation.params.values()))
    return [part for part in parts if isinstance(part, Jaxpr | ClosedJaxpr)]


def operations(equation: JaxprEqn) -> Iterator[str]:
    """The names of its primitive and of all those inside it, marked where a form is unusual."""
    name = equation.primitive.name
    results: Any = equation.outvars
    applies_a_function = name == "scatter" and equation.params["update_jaxpr"] is not None
    clamps_no_number = name == "clamp" and results[0].aval.dtype.kind in "bc"
    yield f"unusual {name}" if applies_a_function or clamps_no_number else name
    for jaxpr in inner_jaxprs(equation):
        for inner in jaxpr.eqns:
            yield from operations(inner)


def restate(closed: ClosedJaxpr, *args: Array) -> list[Array]:
    """The outputs of `closed`, computed in a form that a kernel can hold."""
    return _Block().evaluate(closed, args)


class _Block:
    """Straight-line code. `reads` holds what has been read from tables, by their size."""

    def __init__(self) -> None:
        self.reads: dict[int, list[Array]] = collections.defaultdict(list)
        self.broadcasts: list[Array] = []

    def evaluate(self, closed: ClosedJaxpr, args: Sequence[Array]) -> list[Array]:
        jaxpr = closed.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))

        def values(atoms: Sequence[Any]) -> list[Any]:
            return [atom.val if isinstance(atom, Literal) else known[atom] for atom in atoms]

        for equation in jaxpr.eqns:
            with jax.named_scope(str(equation.source_info.name_stack)), equation.ctx.manager:
                results = self._apply(equation, values(equation.invars))
            known.update(zip(equation.outvars, results, strict=True))
        return values(jaxpr.outvars)

    def _apply(self, equation: JaxprEqn, args: list[Any]) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        sizes = list(map(np.size, args))
        if name in _WRITES:
            # XLA copies a table, unless it knows that each read of the old one comes first.
            args = [
                fence(arg, *self.reads[size])[0] if size in self.reads else arg
                for arg, size in zip(args, sizes, strict=True)
            ]
        if name in CALLS and (name != "jit" or not _RESTATED.isdisjoint(operations(equation))):
            return self.evaluate(inner_jaxprs(equation)[0], args)
        if name in CONTROL:
            kept = [1] * len(args)
            if name == "scan":  # what it steps through has one more axis than its body sees
                seen = params["jaxpr"].in_avals
                kept = [1 + np.ndim(arg) - one.ndim for arg, one in zip(args, seen, strict=True)]
            args, params = list(map(trimmed, args, kept)), jax.tree.map(_restated, params)
            results = equation.primitive.bind(*args, **params)
            return _shaped_like([var.aval for var in equation.outvars], results)
        if name in SCATTERS:
            arrays = map(jnp.asarray, args)
            return [scatter_by_loop(name, params["dimension_numbers"], params["mode"], *arrays)]
        if name == "optimization_barrier":
            return fence(*args)
        if name == "reshape" and self._regroups(args[0], params["new_sizes"]):
            # Alone it is free. Fused with other work, it costs divisions for every entry.
            return fence(*_bind(equation, fence(*args)))
        results = _bind(equation, args)
        if name == "iota" and results[0].ndim == 1 and results[0].size >= _LONG_LOOP:
            return fence(*results)  # or it would be compared in 64 bits
        if name == "broadcast_in_dim":
            self.broadcasts += results
        if name in _READS:
            self.reads[sizes[0]] += results
        return results

    def _regroups(self, array: Any, shape: Sequence[int]) -> bool:
        """A broadcast is not worth writing out, and axes of 1 change nothing."""
        before, after = ([size for size in one if size != 1] for one in (np.shape(array), shape))
        return before != after and not any(array is repeated for repeated in self.broadcasts)


def _bind(equation: JaxprEqn, args: Sequence[Any]) -> Sequence[Array]:
    results = equation.primitive.bind(*args, **equation.params)
    return results if equation.primitive.multiple_results else [results]


def _restated(part: Any) -> Any:
    """The body of a loop or a branch, with all that enters and leaves it `trimmed`."""
    if not isinstance(part, ClosedJaxpr):
        return part

    def body(*args: Array) -> list[Array]:
        return list(map(trimmed, restate(part, *_shaped_like(part.in_avals, args))))

    types = jax.eval_shape(lambda args: list(map(trimmed, args)), part.in_avals)
    return jax.make_jaxpr(body)(*types)


def _shaped_like(models: Sequence[Any], values: Sequence[Array]) -> list[Array]:
    return [
        value if value.shape == np.shape(model) else lax.reshape(value, model.shape)
        for model, value in zip(models, values, strict=True)
    ]
