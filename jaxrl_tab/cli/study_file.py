"""Study files: TOML that says what `Study(...)` would."""

import shlex
import sys
import tomllib
from pathlib import Path
from typing import Any

from jaxrl_tab.cli import names
from jaxrl_tab.cli.entries import STUDY_OPTIONS, value_of
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.studies import ready_made
from jaxrl_tab.study import Study
from jaxrl_tab.study.grid import Axis, Grid

LARGEST_FILE = 2**25
_KEYS = ("env", "agent", "agents", *STUDY_OPTIONS)
_NEVER_SWEPT = {
    **dict.fromkeys(("steps", "episodes"), "give the largest, whose curves show the others too"),
    "bins": "give the largest",
    "engine": "run the study once with each, into two folders",
}
_ENV, _AGENT = fields.PartSpec.of(Environment), fields.PartSpec.of(Agent)


def load_study(path_or_name: str | Path, seeds: Any = None) -> Study:
    """The study in a file, or a ready-made one. `seeds` replaces the file's."""
    table = _read(locate(path_or_name))
    with naming(str(path_or_name)):
        env, agent = _environment(table), _agents(table)
        options = {key: table[key] for key in STUDY_OPTIONS if key in table}
        for key, remedy in _NEVER_SWEPT.items():
            if isinstance(options.get(key), list | dict):
                raise ConfigError(f"{key}: takes one value, and cannot be swept; {remedy}")
        if "metrics" in options:
            with naming("metrics"):
                options["metrics"] = _metrics(options["metrics"])
        return Study(env, agent, **options | ({} if seeds is None else {"seeds": seeds}))


def load_environment(path_or_name: str, changes: dict[str, str]) -> Environment:
    """One environment, by its name or a study's, with `changes` typed as in a file.

    A change may also give the label of a value that the study sweeps.
    """
    allow_imports(Path.cwd())
    entry: Any = path_or_name
    labels: dict[str, list[str]] = {}
    if path_or_name in ready_made() or Path(path_or_name).is_file() or entry.endswith(".toml"):
        entry = _read(locate(path_or_name)).get("env", {})
        for axis in Grid(_environment({"env": entry}), None).axes:
            labels |= {field.name: list(map(str, field.labels)) for field in axis.fields}
    picks = {name: text for name, text in changes.items() if text in labels.get(name, ())}
    if typed := {name: _typed(text) for name, text in changes.items() if name not in picks}:
        entry = (entry if isinstance(entry, dict) else {"name": entry}) | typed
    grid = Grid(_environment({"env": entry}), None)
    with naming(path_or_name):
        return grid.variant("env", [_position(axis, picks) for axis in grid.axes])


def _position(axis: Axis, picks: dict[str, str]) -> int:
    given = [field for field in axis.fields if field.name in picks]
    for position in range(axis.size):
        if given and all(str(field.labels[position]) == picks[field.name] for field in given):
            return position
    example = " ".join(shlex.quote(f"{f.name}={f.labels[0]}") for f in axis.fields)
    raise ConfigError(f"sweeps {axis.fields[0].name}; choose one value, as in {example}")


def locate(path_or_name: str | Path) -> Path:
    """The file itself if there is one, or else the ready-made study's."""
    path = Path(path_or_name).expanduser()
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
    if text in ("True", "False"):  # as labels have them
        return text == "True"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a word needs no quotes on the command line
        return text


def _environment(table: dict[str, Any]) -> Any:
    with naming("env"):
        if "env" not in table:
            raise ConfigError('is missing; add [env] with, say, name = "MountainCar"')
        return value_of(_ENV, table["env"])


def _agents(table: dict[str, Any]) -> Any:
    if ("agent" in table) == ("agents" in table):
        raise ConfigError("needs either [agent], or an [agents.NAME] for each of several")
    if "agent" in table:
        with naming("agent"):
            return value_of(_AGENT, table["agent"])
    if not isinstance(table["agents"], dict):
        raise ConfigError("agents: needs a table for each, as in [agents.sarsa]")
    agents = {}
    for name, entry in table["agents"].items():
        with naming(f"agents.{name}"):
            agents[name] = value_of(_AGENT, entry)
    return agents


def _metrics(entry: Any) -> Any:
    if isinstance(entry, dict):
        return {name: _metrics(metric) for name, metric in entry.items()}
    if isinstance(entry, list):
        return list(map(_metrics, entry))
    return names.imported(entry) if names.is_import(entry) else entry
