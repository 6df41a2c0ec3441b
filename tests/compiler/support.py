"""Running a function of one run through the compiler, and comparing it with XLA."""

import dataclasses

import jax
import numpy as np

from jaxrl_tab.compiler import Cpu, PerRun, Program, batches


def fused(function, *arrays, shared=(), device=None):
    """`function(*rows, *shared)` for each row of `arrays`."""
    inputs = [*(PerRun(np.asarray(array)) for array in arrays), *shared]
    shapes = [jax.ShapeDtypeStruct(np.shape(x)[1:], jax.typeof(x).dtype) for x in arrays]
    shapes += [jax.ShapeDtypeStruct(np.shape(x), jax.typeof(x).dtype) for x in shared]
    program = Program({"whole": lambda inputs, state, argument: (None, function(*inputs))}, shapes)
    runs = batches(program, device or Cpu.host(), inputs, len(arrays[0]))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *[b.call("whole") for b in runs])


def assert_agrees(function, *arrays, rtol=0, atol=0, shared=(), device=None):
    """The compiler gives what `jit(vmap(function))` does."""
    axes = [0] * len(arrays) + [None] * len(shared)
    expected = jax.jit(jax.vmap(function, axes))(*arrays, *shared)
    found = fused(function, *arrays, shared=shared, device=device)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for ours, theirs in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def with_lanes(lanes):
    return dataclasses.replace(Cpu.host(), lanes=lanes)
