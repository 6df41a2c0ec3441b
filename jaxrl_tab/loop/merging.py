"""Compiling a whole program, loops included, as one CPU kernel.

XLA runs a step as dozens of kernels, and starting them takes longer than the arithmetic of a narrow
batch. It avoids that for tiny loops, by marking them to be compiled as one. This module gives the
same mark to every stretch of a program that can take it. What a kernel cannot hold, such as a sort
or a matrix product, stays between the stretches.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from jaxrl_tab.core.batching import pin
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.loop.kernel_form import fence, restate
from jaxrl_tab.loop.operations import CALLS, CONTROL, Fit, fit

_FIRST_UNTESTED_RELEASE = (0, 13)  # the mark is internal to XLA, and a fault can end the process


def can_merge(platform: str) -> bool:
    """Whether `merged` may be used for this kind of device."""
    is_suited = platform == "cpu" and jax.__version_info__ < _FIRST_UNTESTED_RELEASE
    return is_suited and not jax.config.values["jax_disable_jit"]


def merged(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` in as few kernels as can be. It may be compiled, but not transformed further."""

    @functools.wraps(function)
    def in_few_kernels(*args: Any) -> Any:
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        if is_traced(closed.consts):  # it closes over a value that is being transformed
            return function(*args)
        live, _ = dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals), instantiate=True)
        results = jaxpr_as_fun(_merge(ClosedJaxpr(live, closed.consts)))(*jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return in_few_kernels


def _merge(closed: Any) -> Any:
    """A program with one kernel in place of each supported stretch. Anything else is let be."""
    if not isinstance(closed, ClosedJaxpr):
        return closed
    jaxpr = closed.jaxpr
    stretches = [(kind, list(group)) for kind, group in itertools.groupby(jaxpr.eqns, fit)]
    needed, later = set(_variables(jaxpr.outvars)), list[JaxprEqn]()
    for kind, stretch in reversed(stretches):
        made = dict.fromkeys(var for equation in stretch for var in equation.outvars)
        used = _variables([var for equation in stretch for var in equation.invars])
        if kind == Fit.OUTSIDE:
            later = [*map(_merge_within, stretch), *later]
        else:
            inputs = [var for var in used if var not in made]
            outputs = [var for var in made if var in needed]
            names = jaxpr.debug_info.with_unknown_names()
            part = ClosedJaxpr(Jaxpr([], inputs, outputs, stretch, debug_info=names), [])
            restated = functools.partial(restate, part)
            function = _as_kernel(restated) if kind == Fit.INSIDE else restated
            (call,) = jax.make_jaxpr(jax.jit(function))(*part.in_avals).eqns
            later = [call.replace(invars=inputs, outvars=outputs), *later]
        needed.update(used)
    return ClosedJaxpr(jaxpr.replace(eqns=later), closed.consts)


def _merge_within(equation: JaxprEqn) -> JaxprEqn:
    if equation.primitive.name not in CALLS | CONTROL:
        return equation
    return equation.replace(params=jax.tree.map(_merge, equation.params))


def _as_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """JAX 0.10.2 aborts if a kernel has an argument that it does not use, as XLA may well arrange.

    So all pass a fence, which a token keeps alive, and a pin, so that no constant is moved inside.
    """

    @jax.jit
    def stretch(*args: Array) -> Any:
        token, *fenced = fence(*args)
        return token, function(*fenced)

    def marked(*args: Array) -> Any:
        results = stretch(*pin((jnp.bool_(True), *args)))
        results = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier(results)[1]

    return marked


def _variables(atoms: Sequence[Any]) -> list[Var]:
    return list(dict.fromkeys(atom for atom in atoms if isinstance(atom, Var)))
