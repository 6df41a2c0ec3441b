"""Restating a traced program so that one CPU kernel can hold it, and runs it well.

The values stay the same. Such a kernel has no pins and no scatters, so fences and loops stand in.
"""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, Primitive
from jax.interpreters import mlir

from jaxrl_tab.core.random import DRAWS, is_ours, spelled_out
from jaxrl_tab.loop.ballast import ballasted
from jaxrl_tab.loop.operations import (
    CALLS,
    CONTROL,
    INDEXING,
    READS,
    WRITES,
    inner_jaxprs,
    is_large,
    nested,
)
from jaxrl_tab.loop.scatter_loops import SCATTERS, scatter_by_loop, trimmed

_RESTATED = {*READS, *WRITES, *DRAWS, "optimization_barrier", "reshape", "iota"}
_VIEWS = {"reshape", "squeeze", "broadcast_in_dim", "slice"}  # if they keep the size
_ARITHMETIC = {"add", "sub", "mul", "select_n"}
_REDUCING = ("reduce", "arg", "cum")  # nothing joins the end of their loops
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


def restate(closed: ClosedJaxpr, *args: Array) -> list[Array]:
    """The outputs of `closed`, computed in a form that a kernel can hold."""
    block = _Block()
    return block.stored(block.evaluate(closed, args))


class _Block:
    """Straight-line code.

    `reads` holds what has been read from tables, by their size. `unstored` holds, by identity, the
    values whose loop has yet to end in a store. `broadcasts` holds those that only repeat others.
    """

    def __init__(self) -> None:
        self.reads: dict[int, list[Array]] = collections.defaultdict(list)
        self.unstored: dict[int, Array] = {}
        self.broadcasts: list[Array] = []

    def stored(self, values: Sequence[Any]) -> list[Array]:
        """`values`, ready to be written to memory."""
        return [_vectorized(value) if id(value) in self.unstored else value for value in values]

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
        if name in WRITES:
            # XLA copies a table, unless it knows that each read of the old one comes first.
            args = [
                fence(arg, *self.reads[size])[0] if size in self.reads else arg
                for arg, size in zip(args, sizes, strict=True)
            ]
        if name in CALLS and (name != "jit" or _is_restated(equation)):
            return self.evaluate(inner_jaxprs(equation)[0], args)
        if name in DRAWS and is_ours(*args):
            draw = functools.partial(spelled_out, name, params=params)
            return self.evaluate(jax.make_jaxpr(draw)(*args), args)
        if name in CONTROL:
            return _control(equation, self.stored(args))
        if name == "optimization_barrier":
            return fence(*self.stored(args))
        if name == "reshape" and self._regroups(args[0], params["new_sizes"]):
            # Alone it is free. Fused with other work, it costs divisions for every entry.
            return fence(*_bind(equation, fence(*self.stored(args))))
        if name in INDEXING:
            results = self._index(equation, args)
            if name in READS:
                self.reads[sizes[0]] += results
            return results
        results = _arithmetic(equation, args) if name in _ARITHMETIC else _bind(equation, args)
        if name == "iota" and results[0].ndim == 1 and results[0].size >= _LONG_LOOP:
            return fence(*results)  # or it would be compared in 64 bits
        if name == "broadcast_in_dim":
            self.broadcasts += results
        is_view = name in _VIEWS and results[0].size == sizes[0]
        is_unstored = id(args[0]) in self.unstored if is_view else not name.startswith(_REDUCING)
        if is_unstored:
            self.unstored |= {id(result): result for result in results}
        return results

    def _index(self, equation: JaxprEqn, args: Sequence[Any]) -> Sequence[Array]:
        if not any(map(is_large, [*args, equation.outvars[0].aval])):
            return [_indexed(equation, *args)]
        apart = jax.jit(lambda *own: trimmed(_indexed(equation, *_shaped_like(args, own))))
        result = apart(*map(trimmed, self.stored(args)))
        return _as_results(equation, [set_xla_metadata(result, inlineable="false")])

    def _regroups(self, array: Any, shape: Sequence[int]) -> bool:
        """A broadcast is not worth writing out, and axes of 1 change nothing."""
        before, after = ([size for size in one if size != 1] for one in (np.shape(array), shape))
        return before != after and not any(array is repeated for repeated in self.broadcasts)


def _bind(equation: JaxprEqn, args: Sequence[Any]) -> Sequence[Array]:
    results = equation.primitive.bind(*args, **equation.params)
    return results if equation.primitive.multiple_results else [results]


def _is_restated(equation: JaxprEqn) -> bool:
    return any(inner.primitive.name in _RESTATED for inner in nested(equation))


def _vectorized(value: Array) -> Array:
    return _shaped_like([value], [ballasted(trimmed(value))])[0]


def _indexed(equation: JaxprEqn, *args: Any) -> Array:
    """A read of a table, or a write to it, with its rows moved as vectors."""
    name, params = equation.primitive.name, equation.params
    if name in READS:
        return _vectorized(*_bind(equation, args))
    table, *others = map(jnp.asarray, args)
    if name in SCATTERS:
        return scatter_by_loop(name, params["dimension_numbers"], params["mode"], table, *others)
    return _bind(equation, [table, ballasted(others[0]), *others[1:]])[0]


def _arithmetic(equation: JaxprEqn, args: Sequence[Any]) -> Sequence[Array]:
    """Without axes of 1, as XLA updates a table in place only if nothing reshapes it on the way."""
    result: Any = equation.outvars[0].aval
    spare = [axis for axis, size in enumerate(result.shape) if axis and size == 1]
    args = [lax.squeeze(arg, spare) if np.ndim(arg) else arg for arg in args]
    return _as_results(equation, _bind(equation, args))


def _control(equation: JaxprEqn, args: Sequence[Array]) -> Sequence[Array]:
    kept = [1] * len(args)
    if equation.primitive.name == "scan":  # what it steps through has one more axis than it sees
        seen = equation.params["jaxpr"].in_avals
        kept = [1 + np.ndim(arg) - one.ndim for arg, one in zip(args, seen, strict=True)]
    params = jax.tree.map(_restated, equation.params)
    return _as_results(equation, equation.primitive.bind(*map(trimmed, args, kept), **params))


def _restated(part: Any) -> Any:
    """The body of a loop or a branch, with all that enters and leaves it `trimmed`."""
    if not isinstance(part, ClosedJaxpr):
        return part

    def body(*args: Array) -> list[Array]:
        return list(map(trimmed, restate(part, *_shaped_like(part.in_avals, args))))

    types = jax.eval_shape(lambda args: list(map(trimmed, args)), part.in_avals)
    return jax.make_jaxpr(body)(*types)


def _as_results(equation: JaxprEqn, values: Sequence[Array]) -> list[Array]:
    return _shaped_like([var.aval for var in equation.outvars], values)


def _shaped_like(models: Sequence[Any], values: Sequence[Array]) -> list[Array]:
    return [
        value if value.shape == np.shape(model) else lax.reshape(value, model.shape)
        for model, value in zip(models, values, strict=True)
    ]
