"""Where an entry comes from, for each operation whose entries can be computed one by one."""

import functools
from collections.abc import Callable, Sequence

from jaxrl_tab.compiler.arithmetic import compute
from jaxrl_tab.compiler.arrays import Array, Indices, reshaped
from jaxrl_tab.compiler.assembly import Code, Index, Scalar, constant
from jaxrl_tab.compiler.graph import Axis, Op


def follow(code: Code, axes: Sequence[Axis], offsets: Sequence[Array], index: Indices) -> Indices:
    """Where `axes` lead from `index`."""
    found = []
    for along, start, step, offset in axes:
        i: Index = start if along is None else code.add_product(start, index[along], step)
        found.append(i if offset is None else code.add_product(i, offsets[offset].at(index)))
    return tuple(found)


def _constant(code: Code, op: Op, inputs: list[Array], index: Indices) -> Scalar:
    return constant(op.params[index], op.output.dtype)


def _iota(code: Code, op: Op, inputs: list[Array], index: Indices) -> Scalar:
    return constant(i) if isinstance(i := index[op.params], int) else i


def _gather(code: Code, op: Op, inputs: list[Array], index: Indices) -> Scalar:
    return inputs[0].at(follow(code, op.params, inputs[1:], index))


def _reshape(code: Code, op: Op, inputs: list[Array], index: Indices) -> Scalar:
    return inputs[0].at(reshaped(code, index, op.output.shape, op.inputs[0].shape))


def _concatenate(code: Code, op: Op, inputs: list[Array], index: Indices) -> Scalar:
    axis, i, start = op.params, index[op.params], 0
    found: list[Scalar] = []
    do = functools.partial(compute, code)
    for part, value in zip(inputs, op.inputs, strict=True):
        length = value.shape[axis]
        if isinstance(i, Scalar):
            inside = do("clamp", 0, do("sub", i, start), length - 1)
            entry = part.at((*index[:axis], inside, *index[axis + 1 :]))
            found.append(code.select(do("ge", i, start), entry, found[-1]) if found else entry)
        elif start <= i < start + length:
            found.append(part.at((*index[:axis], i - start, *index[axis + 1 :])))
        start += length
    return found[-1]


ENTRIES: dict[str, Callable[[Code, Op, list[Array], Indices], Scalar]] = {
    "constant": _constant,
    "iota": _iota,
    "view": _gather,
    "gather": _gather,
    "reshape": _reshape,
    "concatenate": _concatenate,
}
