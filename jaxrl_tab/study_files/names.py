"""What the names in a study file stand for."""

import inspect
import pkgutil
import re
from annotationlib import Format
from collections.abc import Mapping
from typing import Any

from jaxrl_tab import agents, envs
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.listing import components
from jaxrl_tab.core.protocols import Agent, Environment

_NAMESPACES: dict[type, Any] = {Environment: envs, Agent: agents}


def offered(kind: Any) -> dict[str, Any]:
    """Our components of this kind, and the functions that make one, by name."""
    if namespace := _NAMESPACES.get(kind):
        exported = {name: getattr(namespace, name) for name in namespace.__all__}
        factories = {name: value for name, value in exported.items() if name.startswith("from_")}
        return dict(sorted(components(namespace).items())) | factories
    found = {}
    for cls in kind.__subclasses__():
        ours = cls.__module__.startswith("jaxrl_tab.") and issubclass(cls, Component)
        if ours and not cls.is_base and not cls.__name__.startswith("_"):
            found[cls.__name__] = cls
        found |= offered(cls)
    return dict(sorted(found.items()))


def look_up[T](what: str, name: str, known: Mapping[str, T]) -> T:
    """The entry for `name`, whatever its case, and with or without `_`, `-` and spaces."""
    if name in known:
        return known[name]
    for option, value in known.items():
        if _plain(option) == _plain(name):
            return value
    if re.fullmatch(r"[\w.]+\.[A-Z]\w*", name):
        raise ConfigError(
            f"unknown {what} {name!r}; for your own, write {':'.join(name.rsplit('.', 1))!r}"
        )
    raise unknown(what, name, known)


def is_import(name: Any) -> bool:
    """Whether `name` has the form `module:attribute`."""
    return isinstance(name, str) and bool(re.fullmatch(r"[\w.]+:[\w.]+", name))


def imported(name: str) -> Any:
    """The object that `module:attribute` names."""
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # the user's module may raise anything
        raise ConfigError(f"cannot import {name!r}: {type(error).__name__}: {error}") from error


def parameters(factory: Any) -> list[inspect.Parameter]:
    """What a function that makes a component takes."""
    return list(inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters.values())


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()
