"""Digests of users' code, so that a stored study notices when it has changed.

A digest covers bytecode, defaults, closures, and the functions, classes and constants that the code
names. It needs no source file, so it works in a notebook, and comments do not change it.
"""

import contextlib
import dis
import functools
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.component import Component, children
from jaxrl_tab.study.revision import PACKAGE, digest_of

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_SPECIAL_METHODS = ("__call__", "__post_init__", "__getattr__", "__getitem__")
_DEEPEST = 40


def home(value: Any) -> str:
    """The module that defines a class or a function, or an object's class."""
    return getattr(value, "__module__", None) or type(value).__module__


def is_ours(value: Any) -> bool:
    return home(value).startswith(f"{PACKAGE}.")


def fingerprint(value: Any) -> str:
    """A digest of a class, a function or any other object."""
    return digest_of("\n".join(_Walk(home(value).partition(".")[0]).facts(value, 0)))


class _Walk:
    """Follows code through its own package and the user's files, and stops at other libraries."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.seen: dict[int, Any] = {}  # holds each object, so that its id is not reused

    def facts(self, value: Any, depth: int) -> Iterator[str]:
        if isinstance(value, type | FunctionType):
            yield value.__qualname__
        if depth > _DEEPEST or id(value) in self.seen:
            return
        if isinstance(value, type | FunctionType):
            self.seen[id(value)] = value
        if (parts := self._parts(value)) is None:
            yield _plain(value)
        for part in parts or ():
            yield from self.facts(part, depth + 1)

    def _parts(self, value: Any) -> list[Any] | None:
        match value:
            case type():
                return [part for cls in value.__mro__ for part in self._members(cls)]
            case FunctionType():
                return self._function(value)
            case CodeType():
                return _instructions(value)
            case MethodType():
                return [value.__func__, value.__self__]
            case property():
                return [value.fget]
            case functools.cached_property():
                return [value.func]
            case functools.partial():
                return [value.func, value.args, value.keywords]
            case Component():
                return [type(value), children(value)]
            case Mapping():
                return list(value.items())
            case tuple() | list():
                return [len(value), *value]
            case ModuleType():
                return [value.__name__]
        if hasattr(value, "__wrapped__"):  # as by jit, staticmethod or a cache
            return [value.__wrapped__]
        if self._is_users(type(value)) and hasattr(value, "__dict__"):
            self.seen[id(value)] = value
            return [type(value), vars(value)]
        return None

    def _members(self, cls: type) -> list[Any]:
        if not self._is_users(cls):
            return [cls.__qualname__]
        fields = getattr(cls, "_specs", {})  # their values are settings, and compared as such
        return [
            (name, member)
            for name, member in sorted(vars(cls).items())
            if name not in (*fields, "_specs", "_abc_impl")
            and (name in _SPECIAL_METHODS or not name.startswith("__"))
            and not _is_mutable(member)
        ]

    def _function(self, function: FunctionType) -> list[Any]:
        parts = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                parts.append(cell.cell_contents)
        if self._is_users(function):
            names = sorted(_names(function.__code__))
            used = [function.__globals__[name] for name in names if name in function.__globals__]
            for module in [m for m in used if isinstance(m, ModuleType) and self._is_users(m)]:
                used += [vars(module)[name] for name in names if name in vars(module)]
            parts += [function.__code__, function.__defaults__, function.__kwdefaults__]
            parts += [value for value in used if not _is_mutable(value)]
        return parts

    def _is_users(self, value: Any) -> bool:
        name = value.__name__ if isinstance(value, ModuleType) else home(value)
        package = name.partition(".")[0]
        if package in (PACKAGE, "jax", "jaxlib", *sys.stdlib_module_names):
            return False
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        return package in (self.package, "__main__") or not file.startswith(_LIBRARIES)


def _instructions(code: CodeType) -> list[Any]:
    """Operands by value, so that a docstring among the constants shifts nothing."""
    return [
        part
        for step in dis.get_instructions(code)
        if step.opname != "NOP"
        for part in (step.opname, step.argval)
    ]


def _names(code: CodeType) -> set[str]:
    nested = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _is_mutable(value: Any) -> bool:
    """Global lists and dicts tend to be logs and caches, which change while the code does not."""
    return isinstance(value, list | dict | set)


def _plain(value: Any) -> str:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, np.ndarray | jax.Array):
        return f"{value.dtype}{value.shape}{digest_of(np.asarray(value).tobytes())}"
    if isinstance(value, set | frozenset):
        return str(sorted(map(repr, value)))
    return repr(value) if isinstance(value, str) else re.sub(r" at 0x\w+", "", repr(value))
