"""From a study file's entries to the values, sweeps and components that they stand for."""

import inspect
import itertools
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component, naming, settable
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.parts import PartsSpec
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.sweep import Sweep, log_sweep, random_sweep, sweep
from jaxrl_tab.metrics.configurable import ConfigurableMetric
from jaxrl_tab.study.labels import labels_for
from jaxrl_tab.study_files import names

STUDY_OPTIONS = ("seeds", "steps", "episodes", "bins", "metrics", "keep", "engine")
_RANGES: dict[str, Callable[..., Any]] = {"log_sweep": log_sweep, "random_sweep": random_sweep}
_IN_A_TABLE = fields.ScalarSpec(accepts="text")  # as in a grid's rewards, where a list sweeps
_SWITCH = fields.ScalarSpec(accepts="bool")


def value_of(spec: fields.Spec, entry: Any) -> Any:
    """What a field of this `spec` is given for an entry of the file: a sweep, or one value."""
    if isinstance(entry, dict) and "name" not in entry and {"sweep", *_RANGES} & set(entry):
        return _sweep(spec, dict(entry))
    if isinstance(entry, list):
        of_parts = isinstance(spec, fields.PartSpec) and all(
            isinstance(item, str | dict) for item in entry
        )
        if of_parts or isinstance(spec, fields.ScalarSpec):
            return _sweep(spec, {"sweep": entry})
    return _one(spec, entry)


def metrics_of(entry: Any) -> Any:
    """What `Study` is given for the file's `metrics`. A table with a `name` holds settings."""
    if isinstance(entry, dict) and "name" in entry:
        settings, offered = dict(entry), names.offered(ConfigurableMetric)
        kind = names.look_up("metric with settings", str(settings.pop("name")), offered)
        return _made(kind, settings)
    if isinstance(entry, dict):
        return {name: metrics_of(metric) for name, metric in entry.items()}
    if isinstance(entry, list):
        return list(map(metrics_of, entry))
    return names.imported(entry) if names.is_import(entry) else entry


def _sweep(spec: fields.Spec, entry: dict[str, Any]) -> Sweep:
    for key, function in _RANGES.items():
        if key in entry:
            if not isinstance(ends := entry.pop(key), list) or len(ends) != 2:
                raise ConfigError(f"{key}: must be [low, high]; got {ends!r}")
            return _call(function, *ends, **entry)
    values = entry.pop("sweep")
    if isinstance(values, dict):
        values = {label: _one(spec, value) for label, value in values.items()}
    elif isinstance(values, list):
        values = [_one(spec, value) for value in values]
    return _call(sweep, values, **entry)


def _one(spec: fields.Spec, entry: Any) -> Any:
    if spec is _SWITCH and isinstance(entry, str):
        return fields.FLAG.clean(entry)
    if isinstance(spec, PartsSpec):
        return [value_of(spec.item, one) for one in (entry if isinstance(entry, list) else [entry])]
    kind = getattr(spec, "kind", Component)
    if isinstance(entry, str):
        if spec.optional and entry.casefold() == "none":  # TOML has no null
            return None
        if names.is_import(entry) and not spec.accepts.startswith(("text", "str")):
            found = names.imported(entry)
            makes = isinstance(found, type) or (callable(found) and kind in (Environment, Agent))
            return _made(found, {}) if makes else found
        if isinstance(spec, fields.PartSpec) and entry[:1].isalpha():
            return _part(kind, {"name": entry})
    if isinstance(entry, dict):
        if "name" in entry or isinstance(spec, fields.PartSpec):
            return _part(kind, dict(entry))
        return {key: value_of(_IN_A_TABLE, value) for key, value in entry.items()}
    return entry


def _part(kind: type, entry: dict[str, Any]) -> Any:
    if not isinstance(name := entry.pop("name", None), str):
        found = f"it has {', '.join(entry) or 'nothing'}" if name is None else f"got {name!r}"
        raise ConfigError(f'needs one name = "...", or a sweep = [...]; {found}')
    if names.is_import(name):
        return _made(names.imported(name), entry)
    return _made(names.look_up(kind.__name__.lower(), name, names.offered(kind)), entry)


def _made(maker: Any, entry: dict[str, Any]) -> Any:
    """What a component's class, a function or a ready instance gives with these entries."""
    cls = maker if isinstance(maker, type) else type(maker)
    if not issubclass(cls, Component):
        return _from_factory(maker, entry)
    specs, given = settable(cls), {}
    for key, value in entry.items():
        if key in STUDY_OPTIONS and key not in specs:
            raise ConfigError(f"{key} belongs at the top of the file, before any [table]")
        with naming(key):
            given[key] = (
                value_of(_as_switch(specs[key], getattr(cls, key, None)), value)
                if key in specs
                else value
            )
    return maker(**given) if maker is cls else maker.replace(**given)


def _as_switch(spec: fields.Spec, default: Any) -> fields.Spec:
    """Users' code may declare no check, and would take "false" for true."""
    is_switch = spec.accepts == "bool" or isinstance(default, bool)
    return _SWITCH if is_switch and not spec.accepts.startswith(fields.FLAG.accepts) else spec


def _from_factory(factory: Any, entry: dict[str, Any]) -> Any:
    if not callable(factory):
        raise ConfigError(f"{factory!r:.60} is neither a component nor a function that makes one")
    defaults = {parameter.name: parameter.default for parameter in names.parameters(factory)}
    if "id" in entry and defaults and "id" not in defaults:
        entry[next(iter(defaults))] = entry.pop("id")
    common, given = settable(Environment), {}
    for key, value in entry.items():
        with naming(key):
            given[key] = value_of(
                _as_switch(common.get(key, fields.Spec()), defaults.get(key)), value
            )
    swept = {key: given.pop(key) for key in list(given) if isinstance(given[key], Sweep)}
    if set(swept) <= set(common):
        made = _call(factory, **given)
        return made.replace(**swept) if swept else made
    # The function needs plain values, so each combination is a component of its own.
    if any(values.along for values in swept.values()):
        raise ConfigError(
            f"{factory.__name__} takes only sweep = [...] and log_sweep, with no along"
        )
    choices = [zip(labels_for(values), values.values, strict=True) for values in swept.values()]
    variants = {}
    for choice in itertools.product(*choices):
        labels, values = zip(*choice, strict=True)
        text = ", ".join(f"{key}={label}" for key, label in zip(swept, labels, strict=True))
        variants[text] = _call(factory, **given, **dict(zip(swept, values, strict=True)))
    return sweep(variants)


def _call(function: Any, /, *args: Any, **options: Any) -> Any:
    """`function(...)`, with a `ConfigError` for arguments that it does not take."""
    taken = names.parameters(function)[len(args) :]
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in taken):
        known = [parameter.name for parameter in taken]
        for key in options:
            if key not in known:
                raise unknown(f"{function.__name__} key", key, known)
    try:
        inspect.signature(function, annotation_format=Format.FORWARDREF).bind(*args, **options)
    except TypeError as error:
        raise ConfigError(f"{function.__name__}: {error}") from None
    try:
        return function(*args, **options)
    except ConfigError as error:  # its advice is for Python
        raise ConfigError(
            str(error).replace("write sweep([...])", "write { sweep = [...] }")
        ) from None
