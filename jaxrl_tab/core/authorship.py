"""Telling this package's code from users'."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import jax

_PACKAGE = "jaxrl_tab."
_PLAIN = (bool, int, float, str, bytes, type(None))


def module_of(value: Any) -> str:
    """The module that defines a class or a function, or an object's class."""
    return getattr(value, "__module__", None) or type(value).__module__


def is_ours(value: Any) -> bool:
    return is_our_module(module_of(value))


def is_our_module(name: str) -> bool:
    return name.startswith(_PACKAGE)


def has_users_code(tree: Any) -> bool:
    """Whether tracing with `tree` can reach a class or a function that is not built in."""
    return _in_structure(jax.tree.structure(tree))


def jit_if_built_in[T](function: Callable[..., T]) -> Callable[..., T]:
    """`function`, compiled for built-in arguments. Users' code is run as it now stands."""
    compiled = jax.jit(function)
    return lambda *args: (function if has_users_code(args) else compiled)(*args)


@functools.lru_cache(1024)
def _in_structure(structure: Any) -> bool:
    if (node := structure.node_data()) is None:
        return False
    kind, static = node
    is_known = is_ours(kind) or kind in (tuple, list, dict, type(None))
    return not (is_known and _is_built_in(static)) or any(map(_in_structure, structure.children()))


def _is_built_in(static: Any) -> bool:
    if type(static) in (tuple, list) or (isinstance(static, tuple) and is_ours(static)):
        return all(map(_is_built_in, static))
    if isinstance(static, FunctionType) and static.__closure__:
        return False
    return type(static) in _PLAIN or (isinstance(static, FunctionType | type) and is_ours(static))
