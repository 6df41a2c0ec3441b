"""Making JAX read a NumPy array again, in case it has been edited in place.

JAX converts each NumPy array once, as from 64 to 32 bits, and goes on using that copy for as long
as any of its caches holds it. Even a fresh trace would then miss an edit, or a change of precision.
"""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, Literal, jaxprs_in_params

from jaxrl_tab.core.tracing import in_edition, new_edition


def forget_conversions(jaxpr: Jaxpr) -> None:
    """Have later editions convert again the NumPy arrays that are constants of `jaxpr`."""
    for constant in _constants(jaxpr):
        if isinstance(constant, np.ndarray) and type(constant) is not np.ndarray:
            # JAX has no call to drop a copy, but does so when its weak reference reports it gone.
            for reference in weakref.getweakrefs(constant):
                if callback := reference.__callback__:
                    callback(reference)


def forget_conversions_in(function: Callable[..., Any], *args: Any) -> None:
    """The same for the arrays that `function(*args)` reads, which is traced to find them."""
    # What cannot be traced has no traces to go stale, and its real call raises any real fault.
    with in_edition(new_edition()), contextlib.suppress(Exception):
        forget_conversions(jax.make_jaxpr(function)(*args))


def _constants(jaxpr: Jaxpr) -> Iterator[Any]:
    yield from jaxpr.consts
    for eqn in jaxpr.eqns:
        yield from (atom.val for atom in eqn.invars if type(atom) is Literal)
        for body in jaxprs_in_params(eqn.params):
            yield from _constants(body)
    yield from (atom.val for atom in jaxpr.outvars if type(atom) is Literal)
