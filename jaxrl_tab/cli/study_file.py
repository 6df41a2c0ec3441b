"""Study files: TOML that says what `Study(...)` would."""

import inspect
import itertools
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxrl_tab.cli import names
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component, naming, settable
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.sweep import Sweep, log_sweep, random_sweep, sweep
from jaxrl_tab.studies import ready_made
from jaxrl_tab.study import Study
from jaxrl_tab.study.labels import labels_for

LARGEST_FILE = 2**25
_KEYS = ("env", "agent", "agents", "seeds", "steps", "episodes", "bins", "metrics", "keep")
_RANGES: dict[str, Callable[..., Any]] = {"log_sweep": log_sweep, "random_sweep": random_sweep}
_ENV, _AGENT = fields.PartSpec(kind=Environment), fields.PartSpec(kind=Agent)
_IN_A_TABLE = fields.ScalarSpec(accepts="text")  # as in a grid's rewards, where a list sweeps


def load_study(path_or_name: str | Path, seeds: Any = None) -> Study:
    """The study in a file, or a ready-made one. `seeds` replaces the file's."""
    table = _read(locate(path_or_name))
    with naming(str(path_or_name)):
        env, agent = _environment(table), _agents(table)
        options = {key: table[key] for key in _KEYS[3:] if key in table}
        if "metrics" in options:
            with naming("metrics"):
                options["metrics"] = _metrics(options["metrics"])
        return Study(env, agent, **options | ({} if seeds is None else {"seeds": seeds}))


def load_environment(path_or_name: str, changes: dict[str, str]) -> Environment:
    """An environment by its name, or a study's, with `changes` typed as in a file."""
    allow_imports(Path.cwd())
    entry: Any = path_or_name
    if path_or_name in ready_made() or Path(path_or_name).is_file() or entry.endswith(".toml"):
        entry = _read(locate(path_or_name)).get("env", {})
    if changes:
        entry = entry if isinstance(entry, dict) else {"name": entry}
        entry |= {name: _typed(text) for name, text in changes.items()}
    return _environment({"env": entry})


def locate(path_or_name: str | Path) -> Path:
    """The file itself if there is one, or else the ready-made study's."""
    path = Path(path_or_name)
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise ConfigError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    return names.look_up("study", str(path_or_name), ready_made())


def allow_imports(*folders: Path) -> None:
    """Let `module:name` find modules in these folders."""
    sys.path.extend(place for f in folders if (place := str(f.resolve())) not in sys.path)


def _read(path: Path) -> dict[str, Any]:
    allow_imports(path.parent, Path.cwd())
    with naming(str(path)):
        if path.stat().st_size > LARGEST_FILE:
            raise ConfigError(f"is larger than the limit of {LARGEST_FILE // 2**20} MiB")
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ConfigError("is not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"is not valid TOML: {error}") from None
        for key in table:
            if key not in _KEYS:
                raise unknown("key", key, _KEYS)
    return table


def _typed(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a word needs no quotes on the command line
        return text


def _environment(table: dict[str, Any]) -> Any:
    with naming("env"):
        if "env" not in table:
            raise ConfigError('is missing; add [env] with, say, name = "MountainCar"')
        return _value(_ENV, table["env"])


def _agents(table: dict[str, Any]) -> Any:
    if ("agent" in table) == ("agents" in table):
        raise ConfigError("needs either [agent], or an [agents.NAME] for each of several")
    if "agent" in table:
        with naming("agent"):
            return _value(_AGENT, table["agent"])
    if not isinstance(table["agents"], dict):
        raise ConfigError("agents: needs a table for each, as in [agents.sarsa]")
    agents = {}
    for name, entry in table["agents"].items():
        with naming(f"agents.{name}"):
            agents[name] = _value(_AGENT, entry)
    return agents


def _metrics(entry: Any) -> Any:
    if isinstance(entry, dict):
        return {name: _metrics(metric) for name, metric in entry.items()}
    if isinstance(entry, list):
        return list(map(_metrics, entry))
    return names.imported(entry) if names.is_import(entry) else entry


def _value(spec: fields.Spec, entry: Any) -> Any:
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
    kind = getattr(spec, "kind", Component)
    if isinstance(entry, str):
        if spec.optional and entry.casefold() == "none":  # TOML has no null
            return None
        if names.is_import(entry) and spec.accepts not in ("text", "str"):
            found = names.imported(entry)
            makes = isinstance(found, type) or (callable(found) and kind in (Environment, Agent))
            return _made(found, {}) if makes else found
        if isinstance(spec, fields.PartSpec) and entry[:1].isalpha():
            return _part(kind, {"name": entry})
    if isinstance(entry, dict):
        if "name" in entry or isinstance(spec, fields.PartSpec):
            return _part(kind, dict(entry))
        return {key: _value(_IN_A_TABLE, value) for key, value in entry.items()}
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
        if key in _KEYS[3:] and key not in specs:
            raise ConfigError(f"{key} belongs at the top of the file, before any [table]")
        with naming(key):
            given[key] = _value(specs[key], value) if key in specs else value
    return maker(**given) if maker is cls else maker.replace(**given)


def _from_factory(factory: Any, entry: dict[str, Any]) -> Any:
    if not callable(factory):
        raise ConfigError(f"{factory!r:.60} is neither a component nor a function that makes one")
    taken = [parameter.name for parameter in names.parameters(factory)]
    if "id" in entry and taken and "id" not in taken:
        entry[taken[0]] = entry.pop("id")
    common = settable(Environment)
    given = {key: _value(common.get(key, fields.Spec()), value) for key, value in entry.items()}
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
        inspect.signature(function).bind(*args, **options)
    except TypeError as error:
        raise ConfigError(f"{function.__name__}: {error}") from None
    return function(*args, **options)
