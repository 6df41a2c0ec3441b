"""Settings as plain data, to store and compare, and components built back from that.

A description maps each field's dotted path to a JSON value. A number, a word or a tuple of them
stands for itself. Anything else is a table with one of the keys below.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.component import Component, children, settable
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.study.fingerprint import fingerprint, home, is_ours
from jaxrl_tab.study.revision import digest_of

Description = dict[str, Any]


class Describer:
    """Describes values, and gathers their `arrays`, their `homes` and our `modules` in them."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.homes: dict[str, str] = {}
        self.modules: set[str] = set()
        self._classes: dict[type, dict[str, str]] = {}

    def __call__(self, value: Any, path: str) -> Description:
        """`value` and all its parts, except those that are swept."""
        if isinstance(value, Sweep):
            return {}
        described = {path: self._entry(value)}
        for name, child in children(value).items():
            described |= self(child, f"{path}.{name}")
        return described

    def _entry(self, value: Any) -> Any:
        if _is_plain(value):
            return _as_json(value)
        if isinstance(value, dict):
            return {"keys": sorted(map(str, value))}
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            array = np.asarray(value)
            digest = digest_of(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
            self.arrays[digest] = array
            return {"array": digest, "shape": list(array.shape)}
        if not isinstance(value, Component):
            return self._named("object", value, fingerprint(value))
        if (cls := type(value)) not in self._classes:
            self.modules.update(map(home, filter(is_ours, cls.__mro__)))
            code = None if is_ours(cls) else fingerprint(cls)
            self._classes[cls] = self._named("component", cls, code)
        return self._classes[cls]

    def _named(self, kind: str, value: Any, code: str | None) -> dict[str, str]:
        name = getattr(value, "__qualname__", type(value).__qualname__)
        self.homes[code or name] = home(value)
        if is_ours(value):
            self.modules.add(home(value))
        return {kind: name} | ({"code": code} if code else {})


def rebuild(
    described: Description, path: str, homes: dict[str, str], array: Callable[[str], np.ndarray]
) -> Any:
    """The value at `path`. Users' code is imported, and must be as it was."""
    entry = described[path]
    if not isinstance(entry, dict):
        return _as_tuple(entry)
    if "array" in entry:
        return array(entry["array"])
    if "keys" in entry:
        return {key: rebuild(described, f"{path}.{key}", homes, array) for key in entry["keys"]}
    name = entry.get("component") or entry["object"]
    address = f"{homes[entry.get('code') or name]}:{name}"
    try:
        found = pkgutil.resolve_name(address)
    except ImportError, AttributeError, ValueError:
        raise ConfigError(f"{path}: {address} cannot be imported") from None
    if "code" in entry and fingerprint(found) != entry["code"]:
        raise ConfigError(f"{path}: {address} is not what the study ran with")
    if "object" in entry:
        return found
    names = [name for name in settable(found) if f"{path}.{name}" in described]
    return found(**{name: rebuild(described, f"{path}.{name}", homes, array) for name in names})


def shown(entry: Any) -> str:
    """An entry of a description, for a person to read."""
    if not isinstance(entry, dict):
        return f"{entry:,}" if type(entry) is int else f"{entry!r:.200}"
    if "array" in entry:
        return f"an array of shape {entry['shape']} (content {entry['array'][:8]})"
    if "keys" in entry:
        return f"a table of {', '.join(entry['keys'])}"
    name = entry.get("component") or entry["object"]
    return f"{name} (source {entry['code'][:8]})" if "code" in entry else name


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _as_json(value: Any) -> Any:
    return list(map(_as_json, value)) if isinstance(value, tuple | list) else value


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value
