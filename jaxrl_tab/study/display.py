"""Studies and results as plain text, and as HTML for a notebook."""

import dataclasses
import html
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl_tab.core.component import Component, has_sweep
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.labels import label

if TYPE_CHECKING:
    import xarray as xr

type Datasets = Mapping[str, xr.Dataset]
type Rows = Sequence[Sequence[str]]

_MOST_AGENTS, _MOST_DATASETS, _MOST_VALUES, _LONGEST_CELL = 20, 6, 8, 300
_CELL_STYLE = "text-align: left; vertical-align: top; white-space: pre-wrap"


def study_text(design: Design) -> str:
    """What a study will run. It reads only the settings, so nothing is traced or solved."""
    return _text(f"Study of {_count(design.runs, 'run')}", list(_study_rows(design)))


def study_html(design: Design) -> str:
    """As `study_text`, for a notebook."""
    return _html(f"Study of {_count(design.runs, 'run')}", list(_study_rows(design)))


def result_text(datasets: Datasets, progress: str) -> str:
    """How much is done, what diverged, and the first agents' data."""
    shown = itertools.islice(datasets.items(), _MOST_DATASETS)
    data = [f"{_one_line(name)}: {dataset!r}" for name, dataset in shown]
    summary = _text(f"Result: {progress}", list(_result_rows(datasets)))
    return "\n\n".join([summary, *data, *_other_data(datasets)])


def result_html(datasets: Datasets, progress: str) -> str:
    """As `result_text`, for a notebook. The data of several agents starts folded away."""
    state = " open" * (len(datasets) == 1)
    data = [
        f"<details{state}><summary>{_escaped(name)}</summary>{dataset._repr_html_()}</details>"
        for name, dataset in itertools.islice(datasets.items(), _MOST_DATASETS)
    ]
    data += [f"<p>{note}</p>" for note in _other_data(datasets)]
    return _html(f"Result: {progress}", list(_result_rows(datasets)), "".join(data))


def _study_rows(design: Design) -> Iterator[tuple[str, str]]:
    first = next(iter(design.grids))
    yield "environment", _described(design.grids[first].parts["env"])
    yield from _sweep_rows(design.grids[first], "env")
    for name, grid in itertools.islice(design.grids.items(), _MOST_AGENTS):
        yield f"agent {name}", _described(grid.parts["agent"])
        yield from _sweep_rows(grid, "agent")
    yield from _other_agents(design.grids)
    yield "settings", f"{design.runs // len(design.seeds):,}"
    yield "seeds", _seeds(design.seeds)
    budget = design.budget
    yield "budget", f"{_count(int(budget.total), budget.unit)} in {_count(budget.bins, 'bin')}"
    tasks = [groups[0].task for groups in design.groups.values()]
    metrics = dict.fromkeys(metric.name for task in tasks for metric in task.metrics)
    yield "metrics", _listed(list(metrics)) or "only the standard curves"
    if design.keep:
        yield "keep", _listed(design.keep)
    if design.engine != "auto":
        yield "engine", design.engine


def _sweep_rows(grid: Grid, part: str) -> Iterator[tuple[str, str]]:
    for axis in grid.axes:
        for field in axis.fields:
            if field.path[0] == part:
                along = f" along {axis.name}" * (field.name != axis.name)
                yield f"  {field.name}", _listed(field.labels) + along


def _described(value: Any) -> str:
    """As `label`, for a part that may hold sweeps, whose values have rows of their own."""
    if isinstance(value, Sweep):
        kinds = {type(one).__name__: None for one in value.values if isinstance(one, Component)}
        return f"sweep of {' | '.join(kinds)}" if kinds else "sweep"
    if not has_sweep(value):
        return label(value)
    if isinstance(value, Parts):
        return f"[{', '.join(map(_described, value))}]"
    if not isinstance(value, Component):
        return "{" + ", ".join(f"{key}: {_described(item)}" for key, item in value.items()) + "}"
    declared: Any = dataclasses.fields(value)  # type: ignore[arg-type]
    changed = (
        f"{field.name}={text}"
        for field in declared
        if field.init and (text := _described(getattr(value, field.name))) != label(field.default)
    )
    return f"{type(value).__name__}({', '.join(changed)})"


def _seeds(seeds: np.ndarray) -> str:
    if len(seeds) > 2 and (np.diff(seeds) == 1).all():
        return f"{seeds[0]} to {seeds[-1]}"
    return _listed(seeds)


def _result_rows(datasets: Datasets) -> Iterator[tuple[str, str]]:
    for name, dataset in itertools.islice(datasets.items(), _MOST_AGENTS):
        runs, seeds = dataset.diverged.size, dataset.sizes.get("seed", 1)
        words = [f"{_count(runs // seeds, 'setting')} × {_count(seeds, 'seed')}"]
        if "finished" in dataset and (missing := runs - int(dataset.finished.sum())):
            words.append(f"{_count(missing, 'run')} missing")
        yield f"agent {name}", ", ".join([*words, _divergence([dataset])])
    yield from _other_agents(datasets)
    if len(datasets) > _MOST_AGENTS:  # or divergence among those left out would go unseen
        yield "in all", _divergence(list(datasets.values()))


def _divergence(datasets: Sequence[xr.Dataset]) -> str:
    count = sum(int(np.count_nonzero(dataset.diverged)) for dataset in datasets)
    return f"{_count(count, 'run')} diverged" if count else "no run diverged"


def _other_agents(agents: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if others := list(agents)[_MOST_AGENTS:]:
        yield "other agents", _listed(others)


def _other_data(datasets: Datasets) -> list[str]:
    more = len(datasets) - _MOST_DATASETS
    return [f"result[name] has the data of {_count(more, 'more agent')}."] if more > 0 else []


def _listed(values: Any) -> str:
    def written(some: Any) -> str:
        return ", ".join(f"{one:g}" if isinstance(one, float) else str(one) for one in some)

    if len(values) <= _MOST_VALUES:
        return written(values)
    return f"{written(values[:3])}, …, {written(values[-1:])} ({len(values):,} in all)"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _one_line(text: str) -> str:
    """`text` cut to a readable length, with line breaks and terminal codes spelled out."""
    short = text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL)
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in short)


def _escaped(text: str) -> str:
    return html.escape(_one_line(text))


def _text(title: str, rows: Rows) -> str:
    width = max((len(_one_line(name)) for name, _ in rows), default=0)
    lines = (f"  {_one_line(name):{width}}  {_one_line(value)}" for name, value in rows)
    return "\n".join([_one_line(title), *lines])


def _html(title: str, rows: Rows, below: str = "") -> str:
    body = "".join(
        f'<tr><th scope="row" style="{_CELL_STYLE}">{_escaped(name)}</th>'
        f'<td style="{_CELL_STYLE}">{_escaped(value)}</td></tr>'
        for name, value in rows
    )
    # These classes stop a notebook from typesetting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{_escaped(title)}</strong></p>'
        f"<table><tbody>{body}</tbody></table>{below}</div>"
    )
