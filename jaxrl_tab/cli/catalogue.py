"""The `list` command."""

import dataclasses
import functools
import inspect
import textwrap
from pathlib import Path
from typing import Any

from jaxrl_tab.cli.console import print_table
from jaxrl_tab.core.component import settable
from jaxrl_tab.core.fields import PartSpec
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.metrics.names import BUILT_IN
from jaxrl_tab.reproductions import REPRODUCTIONS, heading
from jaxrl_tab.study.labels import label
from jaxrl_tab.study_files import names
from jaxrl_tab.study_files.reading import allow_imports
from jaxrl_tab.study_files.ready_made import description, ready_made

FIELD_COLUMNS = "field", "default", "takes", "meaning"
_WIDTH = 100


def show(name: str | None) -> None:
    """Print everything, or one kind of thing, or one component or study in full."""
    kinds, studies = _kinds(), ready_made()
    sections: dict[str, Any] = {
        title: functools.partial(_print_kind, title, members) for title, members in kinds.items()
    }
    sections |= {"metrics": _print_metrics, "studies": _print_studies}
    sections |= {"reproductions": _print_reproductions}
    if name is None:
        for section in sections.values():
            section()
        print("For one in full: jaxrl-tab list NAME")
        return
    if names.is_import(name):
        allow_imports(Path.cwd())
        _print_component(name, names.imported(name))
        return
    entries = {
        title: functools.partial(_print_component, title, maker)
        for members in kinds.values()
        for title, maker in members.items()
    }
    files = {title: functools.partial(_print_file, path) for title, path in studies.items()}
    figures = {title: functools.partial(print, heading(title)) for title in REPRODUCTIONS}
    names.look_up("name", name, sections | entries | figures | files)()


def field_rows(maker: Any) -> list[tuple[str, ...]]:
    """A row of `FIELD_COLUMNS` for each field of a component. A function has only the first two."""
    specs, rows = settable(maker) if isinstance(maker, type) else {}, []
    for field, default in _defaults(maker).items():
        row: tuple[str, ...] = field, "required" if default is None else default
        if spec := specs.get(field):
            row += spec.accepts + " (a compile for each value)" * spec.static, spec.doc
        rows.append(row)
    return rows


def _kinds() -> dict[str, dict[str, Any]]:
    """Environments, agents, and every kind of part that their fields take."""
    kinds: list[type] = [Environment, Agent]
    found = {}
    for kind in kinds:  # it grows as it is read
        found[_plural(kind)] = members = names.offered(kind)
        for cls in filter(inspect.isclass, members.values()):
            for spec in settable(cls).values():
                if isinstance(spec, PartSpec) and not issubclass(spec.kind, tuple(kinds)):
                    kinds.append(spec.kind)
    widest = (k for k in kinds if not any(issubclass(k, o) for o in kinds if o is not k))
    return {title: found[title] for title in map(_plural, widest) if found[title]}


def _plural(kind: type) -> str:
    word = kind.__name__.lower().removesuffix("s")
    return f"{word[:-1]}ies" if word.endswith("y") else f"{word}s"


def _defaults(maker: Any) -> dict[str, str | None]:
    """Each field's default as text, or `None` if it is required."""
    if isinstance(maker, type):
        declared = [(f.name, f.default) for f in dataclasses.fields(maker) if f.init]
    else:
        declared = [(p.name, p.default) for p in names.parameters(maker) if p.kind != p.VAR_KEYWORD]
    absent = dataclasses.MISSING, inspect.Parameter.empty
    return {
        name: None if any(value is mark for mark in absent) else label(value) or '""'
        for name, value in declared
    }


def _print_kind(title: str, members: dict[str, Any]) -> None:
    print(title.capitalize())
    for name, maker in members.items():
        fields = (f if text is None else f"{f}={text}" for f, text in _defaults(maker).items())
        _print_entry(name, (inspect.getdoc(maker) or "").partition("\n")[0], ", ".join(fields))
    print()


def _print_entry(name: str, *paragraphs: str) -> None:
    print(f"  {name}")
    for paragraph in filter(None, paragraphs):
        print(textwrap.indent(textwrap.fill(paragraph, _WIDTH - 6), " " * 6))


def _print_metrics() -> None:
    print(
        "Metrics", textwrap.indent(textwrap.fill(", ".join(BUILT_IN), _WIDTH - 2), "  "), sep="\n"
    )
    print()


def _print_studies() -> None:
    print("Studies")
    for name, path in ready_made().items():
        _print_entry(name, description(path))
    print()


def _print_reproductions() -> None:
    print("Reproductions")
    for name in REPRODUCTIONS:
        _print_entry(name, heading(name))
    print()


def _print_file(path: Any) -> None:
    print(path.read_text(encoding="utf-8"), end="")


def _print_component(name: str, maker: Any) -> None:
    print(name, inspect.getdoc(maker) or "", "", sep="\n")
    rows = field_rows(maker)
    header = FIELD_COLUMNS if isinstance(maker, type) else FIELD_COLUMNS[:2]
    print_table(header, rows, left=True, file_width=120)
