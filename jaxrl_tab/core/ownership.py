"""Telling our own code, whose traces can be cached, from users' code, which may change."""

from collections.abc import Callable
from typing import Any

import jax

from jaxrl_tab.core.component import Component


def is_built_in(value: Any) -> bool:
    """Whether `value` is made of this package's components and of data, with no other code."""
    if isinstance(value, Component):
        is_ours = type(value).__module__.partition(".")[0] == "jaxrl_tab"
        return is_ours and is_built_in(vars(value))
    if isinstance(value, dict | tuple | list):
        return all(map(is_built_in, value.values() if isinstance(value, dict) else value))
    return not callable(value)


def jit_if_built_in[T](function: Callable[..., T]) -> Callable[..., T]:
    """`function`, compiled for built-in arguments. Users' code is run as it now stands."""
    compiled = jax.jit(function)
    return lambda *args: (compiled if is_built_in(args) else function)(*args)
