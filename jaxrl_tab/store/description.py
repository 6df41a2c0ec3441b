"""Settings as plain data, to store and compare, and components built back from that.

A description maps each field's dotted path to a JSON value. A number, a word or a tuple of them
stands for itself. Anything else is a table with one of the keys below. Code is described only by
its name: `audit` checks what it computes.
"""

import collections
import dataclasses
import enum
import functools
import json
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_tab.agents.adp import ADPAgent
from jaxrl_tab.agents.emphatic import EmphaticTD
from jaxrl_tab.core.authorship import is_ours, module_of
from jaxrl_tab.core.component import Component, children, settable
from jaxrl_tab.core.digest import array_digest, digest_of
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.features import TileCoding

Description = dict[str, Any]
Known = Mapping[tuple[str, str], Any]
"""Classes, objects and containers that are at hand, by their path and their entry as text."""

_ADDED_FIELDS = [
    (TileCoding, "wrap", False),
    (EmphaticTD, "beta", None),
    (ADPAgent, "successors", None),
]
"""Fields that earlier folders lack, which go unsaid at their default so that those still resume."""


class Describer:
    """Describes one agent's values, and gathers their `arrays`, `modules` and those `known`."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.modules: dict[str, str] = {}
        self.known: dict[tuple[str, str], Any] = {}
        self._namesakes = collections.defaultdict[Any, dict[int, int]](dict)
        self._unsaid: dict[str, Any] = {}

    def __call__(self, value: Any, path: str) -> Description:
        """`value` and all its parts, except those that are swept."""
        if isinstance(value, Sweep) or value is self._unsaid.get(path, ...):
            return {}
        for cls, name, default in _ADDED_FIELDS:
            if isinstance(value, cls):
                self._unsaid[f"{path}.{name}"] = default
        described = {path: (entry := self._entry(value, path))}
        if isinstance(entry, dict | list):
            self.known[path, _text(entry)] = type(value) if isinstance(value, Component) else value
        for name, child in children(value).items():
            described |= self(child, f"{path}.{name}")
        return described

    def _entry(self, value: Any, path: str) -> Any:
        if _is_plain(value):
            return _as_json(value)
        if isinstance(value, dict):
            return {"keys": sorted(map(str, value))}
        if isinstance(value, Parts):
            return {"parts": len(value)}
        if _is_array(value) and not jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            self.arrays[digest := array_digest(value)] = np.asarray(value)
            return {"array": digest, "shape": list(value.shape)}
        entry: dict[str, Any]
        if isinstance(value, Component):
            value = type(value)
            entry = {"component": _name(value)} | ({} if is_ours(value) else {"own": True})
        else:
            entry = {"object": _name(value), "content": _content_digest(value)}
        # Two lambdas in a sweep read alike, but are not one setting.
        namesakes = self._namesakes[path, _text(entry)]
        if number := namesakes.setdefault(id(value), len(namesakes)):
            entry["namesake"] = number
        self.modules[_module_key(entry, path)] = module_of(value)
        return entry


class Rebuilder(NamedTuple):
    """Builds values back from a description. What is not `known` is imported from its module."""

    modules: Mapping[str, str]
    array: Callable[[str], np.ndarray]
    known: Known

    def __call__(self, described: Description, path: str) -> Any:
        entry = described[path]
        found = self.known.get((path, _text(entry)))
        if not isinstance(entry, dict):
            return _as_tuple(entry) if found is None else found
        if "array" in entry:
            return self.array(entry["array"]) if found is None else found
        if "keys" in entry:
            return {key: self(described, f"{path}.{key}") for key in found or entry["keys"]}
        if "parts" in entry:
            return Parts(self(described, f"{path}.{n}") for n in range(entry["parts"]))
        found = self._imported(entry, path) if found is None else found
        if "object" in entry:
            return found
        names = [name for name in settable(found) if f"{path}.{name}" in described]
        return found(**{name: self(described, f"{path}.{name}") for name in names})

    def _imported(self, entry: dict[str, Any], path: str) -> Any:
        name = entry.get("component") or entry["object"]
        address = f"{self.modules[_module_key(entry, path)]}:{name}"
        try:
            found = pkgutil.resolve_name(address)
        except ImportError, AttributeError, ValueError:
            raise ConfigError(f"{path}: {address} cannot be imported") from None
        if "component" in entry:
            is_it = isinstance(found, type) and issubclass(found, Component)
        elif "content" in entry:
            is_it = entry["content"] == _content_digest(found)
        else:  # format 1, where an instance goes by the name of its class
            is_it = not isinstance(found, type)
        if not is_it:
            raise ConfigError(f"{path}: {address} is not what the study ran with")
        return found


def users_parts(described: Description) -> list[str]:
    """The paths of users' classes and functions, each with its name."""
    return [
        f"{path} ({entry.get('component') or entry['object']})"
        for path, entry in described.items()
        if isinstance(entry, dict) and ("own" in entry or "object" in entry)
    ]


def shown(entry: Any) -> str:
    """An entry of a description, for a person to read."""
    if not isinstance(entry, dict):
        return f"{entry:,}" if type(entry) is int else f"{entry!r:.200}"
    if "array" in entry:
        return f"an array of shape {entry['shape']} (content {entry['array'][:8]})"
    if "keys" in entry:
        return f"a table of {', '.join(entry['keys'])}"
    if "parts" in entry:
        return f"a list of {entry['parts']}"
    name = entry.get("component") or entry["object"]
    marks = (
        [f"content {entry['content'][:8]}"] if "content" in entry else ["yours"] * ("own" in entry)
    )
    marks += [f"number {entry['namesake'] + 1}"] if "namesake" in entry else []
    return f"{name} ({', '.join(marks)})" if marks else name


def _module_key(entry: dict[str, Any], path: str) -> str:
    if "own" in entry or "content" in entry:
        return digest_of(path + _text(entry))
    return entry.get("code") or entry["component"]  # format 1 has a digest of users' code


def _name(value: Any) -> str:
    return getattr(value, "__qualname__", type(value).__qualname__)


def _content_digest(value: Any) -> str:
    return digest_of(repr(_content(value)))


def _content(value: Any) -> Any:
    """The data that an object openly holds. That of a pytree never reaches a traced program."""
    if _is_plain(value) or isinstance(value, enum.Enum):
        return value
    if _is_array(value):
        return array_digest(value)
    if isinstance(value, functools.partial):
        parts = [value.func, *value.args, *sorted(value.keywords.items())]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    else:
        parts = jax.tree.leaves(value, is_leaf=lambda part: part is not value)
    if any(part is value for part in parts):
        return _name(value), hasattr(value, "__qualname__")
    return [*map(_content, parts)]


def _text(entry: Any) -> str:
    return json.dumps(entry, sort_keys=True)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | jax.Array)


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _as_json(value: Any) -> Any:
    return list(map(_as_json, value)) if isinstance(value, tuple | list) else value


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value
