"""From a study file to its `Study`."""

import sys
import tomllib
from pathlib import Path
from typing import Any

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.study import Study
from jaxrl_tab.study_files import names
from jaxrl_tab.study_files.arrays import with_arrays
from jaxrl_tab.study_files.entries import STUDY_OPTIONS, metrics_of, value_of
from jaxrl_tab.study_files.ready_made import ready_made

LARGEST_FILE = 2**25
_KEYS = ("env", "agent", "agents", *STUDY_OPTIONS)
_NEVER_SWEPT = {
    **dict.fromkeys(("steps", "episodes"), "give the largest, whose curves show the others too"),
    "bins": "give the largest",
    "engine": "run the study once with each, into two folders",
}
_ENV, _AGENT = fields.PartSpec.of(Environment), fields.PartSpec.of(Agent)


def load_study(path_or_name: str | Path, seeds: Any = None) -> Study:
    """Read a study from a TOML file, to run it or to change it from Python.

    A file may name your own modules, which are then imported, so trust it as you would a script.

    Args:
        path_or_name: The file, or the name of a ready-made study from `jaxrl-tab list studies`.
        seeds: A count or a sequence of seeds, in place of the file's.

    Returns:
        The study, checked and not yet run.

    Examples:
        >>> import jaxrl_tab as rl
        >>> type(rl.load_study("cliff", seeds=5).env).__name__
        'CliffWalking'
    """
    table = read_table(locate(path_or_name))
    with naming(str(path_or_name)):
        env, agent = environment_in(table), _agents(table)
        options = {key: table[key] for key in STUDY_OPTIONS if key in table}
        for key, remedy in _NEVER_SWEPT.items():
            if isinstance(options.get(key), list | dict):
                raise ConfigError(f"{key}: takes one value, and cannot be swept; {remedy}")
        if "metrics" in options:
            with naming("metrics"):
                options["metrics"] = metrics_of(options["metrics"])
        return Study(env, agent, **options | ({} if seeds is None else {"seeds": seeds}))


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


def read_table(path: Path) -> dict[str, Any]:
    """A study file's entries. Its folder and the current one become places to import from."""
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
        return with_arrays(table, path.parent)


def environment_in(table: dict[str, Any]) -> Any:
    """The environment that a study file's `table` describes, with any sweeps."""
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
