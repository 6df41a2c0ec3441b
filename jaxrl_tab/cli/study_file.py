"""Study files as the commands take them: with their text, or with fields changed."""

import shlex
import tomllib
from pathlib import Path
from typing import Any

from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.study import Study
from jaxrl_tab.study.grid import Axis, Grid
from jaxrl_tab.study_files import load_study
from jaxrl_tab.study_files.reading import allow_imports, environment_in, locate, read_table
from jaxrl_tab.study_files.ready_made import ready_made


def load_with_text(path_or_name: str, seeds: int | None) -> tuple[Study, str]:
    """The study, and its file's text for the report. Both are read before any run begins."""
    return load_study(path_or_name, seeds), locate(path_or_name).read_text(encoding="utf-8-sig")


def load_environment(path_or_name: str, changes: dict[str, str]) -> Environment:
    """One environment, by its name or a study's, with `changes` typed as in a file.

    A change may also give the label of a value that the study sweeps.
    """
    allow_imports(Path.cwd())
    entry: Any = path_or_name
    labels: dict[str, list[str]] = {}
    if path_or_name in ready_made() or Path(path_or_name).is_file() or entry.endswith(".toml"):
        entry = read_table(locate(path_or_name)).get("env", {})
        for axis in Grid(environment_in({"env": entry}), None).axes:
            labels |= {field.name: list(map(str, field.labels)) for field in axis.fields}
    picks = {name: text for name, text in changes.items() if text in labels.get(name, ())}
    if typed := {name: _typed(text) for name, text in changes.items() if name not in picks}:
        entry = (entry if isinstance(entry, dict) else {"name": entry}) | typed
    grid = Grid(environment_in({"env": entry}), None)
    with naming(path_or_name):
        return grid.variant("env", [_position(axis, picks) for axis in grid.axes])


def _position(axis: Axis, picks: dict[str, str]) -> int:
    given = [field for field in axis.fields if field.name in picks]
    for position in range(axis.size):
        if given and all(str(field.labels[position]) == picks[field.name] for field in given):
            return position
    example = " ".join(shlex.quote(f"{f.name}={f.labels[0]}") for f in axis.fields)
    raise ConfigError(f"sweeps {axis.fields[0].name}; choose one value, as in {example}")


def _typed(text: str) -> Any:
    if text in ("True", "False"):  # as labels have them
        return text == "True"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a word needs no quotes on the command line
        return text
