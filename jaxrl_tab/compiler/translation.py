"""From a jaxpr to a graph: calls are inlined, and each primitive becomes a few operations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from jaxrl_tab.compiler import keys
from jaxrl_tab.compiler.arithmetic import ARITHMETIC
from jaxrl_tab.compiler.array_rules import ARRAY_RULES
from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.composite import COMPOSITES
from jaxrl_tab.compiler.elementary import FUNCTIONS
from jaxrl_tab.compiler.graph import INT32, UINT64, Axis, Op, UnsupportedError, Value
from jaxrl_tab.compiler.indexing_rules import INDEXING_RULES

_RULES = ARRAY_RULES | INDEXING_RULES | keys.KEY_RULES
_CALLS = {  # and the parameter that holds the body
    **dict.fromkeys(("jit", "checkpoint", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
    "custom_vmap_call": "call",
}
_IDENTITIES = (
    *("copy", "stop_gradient", "optimization_barrier", "name"),
    *("device_put", "sharding_constraint", "random_clone"),
)
# Those that a rule reads, that its result's type implies, or that are only hints. Any other may
# change the result, so it is refused rather than ignored.
_KNOWN_PARAMETERS = {
    *("axes", "axis", "broadcast_dimensions", "dimension", "dimension_numbers", "dimensions"),
    *("fill_value", "mode", "num_streams", "padding_config", "permutation", "platforms"),
    *("precision", "reps", "reverse", "rounding_method", "sizes", "slice_sizes", "y"),
    *("start_indices", "strides", "update_consts", "update_jaxpr"),
    *("bit_width", "dtype", "impl", "index_dtype", "limit_indices", "new_dtype", "new_sizes"),
    *("out_dtype", "preferred_element_type", "shape"),
    *("accuracy", "indices_are_sorted", "memory_space", "out_sharding", "sharding"),
    *("unique_indices", "weak_type"),
}
_TYPES = {
    np.dtype(name)
    for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "float32", "float64")
}


def value_like(aval: Any) -> Value:
    """A value with this shape and type. A random key is one 64-bit number."""
    dtype = UINT64 if keys.is_key(aval) else np.dtype(aval.dtype)
    if aval.dtype == keys.THREEFRY or aval.dtype in _TYPES:
        if (value := Value(tuple(aval.shape), dtype)).size < 2**31 - 1:
            return value
        raise UnsupportedError(f"an array of shape {aval.shape}")
    raise UnsupportedError(f"the type {aval.dtype}")


def translate(builder: Builder, jaxpr: Jaxpr, arguments: Sequence[Value]) -> list[Value]:
    """Add the operations of `jaxpr` to the graph, and give its results."""
    constants = [_constant(builder, content) for content in jaxpr.consts]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(atom: Any) -> Value:
        return _constant(builder, atom.val, atom.aval) if type(atom) is Literal else values[atom]

    for eqn in jaxpr.eqns:
        inputs = [*map(read, eqn.invars)]
        try:
            results = _equation(builder, eqn, inputs)
        except (UnsupportedError, NotImplementedError) as error:
            if eqn.effects:
                raise UnsupportedError(str(error)) from None
            results = _unsupported(builder, [v.aval for v in eqn.outvars], inputs, str(error))
        results = [results] if isinstance(results, Value) else results
        values.update(zip(eqn.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _shape_of(aval: Any, *leading: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((*leading, *aval.shape), aval.dtype)


def _unsupported(builder: Builder, avals: list[Any], inputs: list[Value], cause: str) -> Any:
    """Stand-ins, which are a fault only if something needs them."""
    types = (aval.dtype if aval.dtype in _TYPES else UINT64 for aval in avals)
    outputs = [Value(aval.shape, dtype) for aval, dtype in zip(avals, types, strict=True)]
    return builder.add_here(Op("unsupported", inputs, outputs, cause))


def _constant(builder: Builder, content: Any, aval: Any = None) -> Value:
    aval = aval or jax.typeof(content)
    try:
        if isinstance(content, jax.core.Tracer):
            raise UnsupportedError("a function that closes over a traced value")
        dtype = value_like(aval).dtype
    except UnsupportedError as error:
        return _unsupported(builder, [aval], [], str(error))[0]
    return builder.constant(keys.packed(content) if keys.is_key(aval) else content, dtype)


def _equation(builder: Builder, eqn: JaxprEqn, inputs: list[Value]) -> Value | list[Value]:
    name, params = eqn.primitive.name, eqn.params
    if name in _CALLS:
        return translate(builder, params[_CALLS[name]], inputs)
    if name in _CONTROL:
        return _CONTROL[name](builder, *inputs, **params)
    if name in _IDENTITIES:
        return inputs
    if eqn.effects:
        raise UnsupportedError(f"the operation {name}")
    outputs = [value_like(var.aval) for var in eqn.outvars]
    if name in _RULES or name in ARITHMETIC or name in FUNCTIONS:
        for parameter in sorted(params.keys() - _KNOWN_PARAMETERS):
            if params[parameter] is not None:
                raise UnsupportedError(f"the parameter {parameter} of {name}")
    if name == "gather" and keys.is_key(eqn.outvars[0].aval):
        params = params | {"fill_value": keys.filler(params["fill_value"])}
    if name in _RULES:
        return _RULES[name](builder, outputs[0] if outputs else None, *inputs, **params)
    if name == "bitcast_convert_type" and inputs[0].dtype.itemsize != outputs[0].dtype.itemsize:
        return _composite(builder, eqn, inputs)
    if name in ARITHMETIC or name in FUNCTIONS:
        if params.get("out_dtype"):
            inputs = [builder.convert(x, outputs[0].dtype) for x in inputs]
        return builder.apply(name, *inputs, dtype=outputs[0].dtype)
    if name in COMPOSITES:
        return _composite(builder, eqn, inputs)
    raise UnsupportedError(f"the operation {name}")


def _composite(builder: Builder, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
    function = functools.partial(COMPOSITES[eqn.primitive.name], **eqn.params)
    shapes = (_shape_of(atom.aval) for atom in eqn.invars)
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return translate(builder, jax.make_jaxpr(function)(*shapes), inputs)


def _cond(builder: Builder, which: Value, *operands: Value, branches: Any, **_: Any) -> Any:
    if which.producer and which.kind == "constant":
        known = which.producer.params.clip(0, len(branches) - 1)
        return translate(builder, branches[known], operands)
    taken = [functools.partial(translate, builder, branch, operands) for branch in branches]
    return builder.branch(which, list(taken))


def _while(
    builder: Builder,
    *operands: Value,
    cond_jaxpr: Jaxpr,
    body_jaxpr: Jaxpr,
    cond_nconsts: int,
    body_nconsts: int,
) -> list[Value]:
    """Under `vmap` the test gives many flags, and each guards its own part of the carries."""
    fixed = cond_nconsts + body_nconsts

    def flags(carries: list[Value]) -> Value:
        return translate(builder, cond_jaxpr, [*operands[:cond_nconsts], *carries])[0]

    def turn(carries: list[Value]) -> list[Value]:
        results = translate(builder, body_jaxpr, [*operands[cond_nconsts:fixed], *carries])
        if not axes:
            return results
        going = flags(carries)
        return [
            builder.where(builder.broadcast(going, old.shape, axes), new, old)
            for new, old in zip(results, carries, strict=True)
        ]

    axes = range(_shape_of(cond_jaxpr.outvars[0].aval).ndim)
    return builder.loop(operands[fixed:], lambda now: builder.reduce("or", flags(now), axes), turn)


def _scan(
    builder: Builder,
    *operands: Value,
    jaxpr: Jaxpr,
    length: int,
    reverse: bool,
    ft_in: Any,
    **_: Any,
) -> list[Value]:
    """A loop that carries its count, the scan's carries, and its outputs as they fill."""
    fixed, carried = map(len, ft_in.unpack()[:2])
    first, sequences = operands[fixed : fixed + carried], operands[fixed + carried :]
    stacks = (_shape_of(var.aval, length) for var in jaxpr.outvars[carried:])
    blanks = [builder.full(x.shape, 0, x.dtype) for x in map(value_like, stacks)]

    def row_of(array: Value) -> list[Axis]:
        return [Axis(offset=0), *map(Axis, range(len(array.shape) - 1))]

    def turn(carries: list[Value]) -> list[Value]:
        count, *now = carries
        at = [builder.apply("sub", length - 1, count) if reverse else count]
        entries = [builder.gather(xs, xs.shape[1:], row_of(xs), at) for xs in sequences]
        results = translate(builder, jaxpr, [*operands[:fixed], *now[:carried], *entries])
        filled = zip(now[carried:], results[carried:], strict=True)
        outputs = [builder.scatter(ys, y, row_of(ys), at) for ys, y in filled]
        return [builder.apply("add", count, 1), *results[:carried], *outputs]

    if not length:
        return [*first, *blanks]
    begun = [builder.constant(0, INT32), *first, *blanks]
    return builder.loop(begun, lambda carries: builder.apply("lt", carries[0], length), turn)[1:]


def _any_run(builder: Builder, flag: Value) -> list[Value]:
    return builder.add_here(Op("any_run", [flag], [Value(flag.shape, flag.dtype)]))


_CONTROL: dict[str, Callable[..., list[Value]]] = {
    "cond": _cond,
    "while": _while,
    "scan": _scan,
    "in_any_run": _any_run,
}
