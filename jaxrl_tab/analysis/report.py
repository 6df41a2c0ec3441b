"""A stored study as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt

from jaxrl_tab.analysis import summary
from jaxrl_tab.analysis.plots import heat_map, learning_curves, sensitivity
from jaxrl_tab.analysis.plots.choosing import require_one_number
from jaxrl_tab.analysis.plots.study_plots import worth_tuning
from jaxrl_tab.analysis.stats.ranking import lacks_a_score
from jaxrl_tab.analysis.stats.scores import ScoreLike
from jaxrl_tab.analysis.stats.settings import all_swept, dimensions
from jaxrl_tab.analysis.stats.tasks import common_score, task_dimensions
from jaxrl_tab.store.description import shown
from jaxrl_tab.store.folder import Store
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.study import Result
from jaxrl_tab.study.loading import read_folder

_MOST_ROWS, _MOST_FIGURES_OF_A_KIND, _MOST_VALUES = 100, 8, 50


def page(
    folder: Path,
    score: ScoreLike = None,
    diverged: float | None = None,
    across: str | None = None,
) -> str:
    """The figures, the ranking, the divergence and how to reproduce it all."""
    store = Store(folder)
    manifest, result = store.manifest(), read_folder(store)
    require_one_number(result, common_score(result, score).variable, "score")
    table, basis = summary.ranking(result, score, diverged, across)
    failed = table[table.diverged > 0]
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return templates.from_string(template).render(
        name=folder.resolve().name,
        progress=result.progress,
        partial=bool(result.missing),
        budget=next(iter(manifest.layouts.values())).budget,
        basis=basis,
        findings=summary.findings(result, score, diverged, across),
        figures=list(_figures(result, score, diverged)),
        ranking=_table(table),
        divergence=summary.divergence(table, diverged),
        diverged=_table(failed) if len(failed) else None,
        runs=result.runs,
        source=store.source(),
        settings={name: _settings(layout) for name, layout in manifest.layouts.items()},
        conditions=manifest.versions | manifest.conditions,
    )


def _table(table: Any) -> dict[str, Any]:
    header, rows = summary.cells(table, _MOST_ROWS)
    return {"header": header, "rows": rows, "more": len(table) - len(rows)}


def _figures(result: Result, score: ScoreLike, diverged: float | None) -> Iterator[tuple[str, str]]:
    def encoded(ax: Any) -> str:
        ax.figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
        plt.close(ax.figure)
        return base64.b64encode(picture.getvalue()).decode()

    options: dict[str, Any] = {"score": score, "diverged": diverged}
    tune = worth_tuning(result, score)
    curves = learning_curves(result, tune=tune, **options)
    yield "Learning curves, with 95% confidence bands", encoded(curves)
    if lacks_a_score(result, score):
        return
    for name in all_swept(result)[:_MOST_FIGURES_OF_A_KIND]:
        yield f"Sensitivity to {name}", encoded(sensitivity(result, name, **options))
    mapped = [
        (agent, data)
        for agent, data in result.items()
        if len(task_dimensions(data)) <= 2 <= len(dimensions(data))
    ]
    for agent, data in mapped[:_MOST_FIGURES_OF_A_KIND]:
        yield f"Scores of {agent}", encoded(heat_map(data, **options))


def _settings(layout: Layout) -> list[tuple[str, str]]:
    def listed(values: list[Any]) -> str:
        more = f", … ({len(values):,} in all)" * (len(values) > _MOST_VALUES)
        return ", ".join(map(str, values[:_MOST_VALUES])) + more

    def written(value: Any) -> str:
        return value if isinstance(value, str) else shown(value)

    seeds = layout.to_json()["seeds"]
    rows = [("seeds", f"0 to {seeds - 1:,}" if isinstance(seeds, int) else listed(seeds))]
    for dimension in layout.dimensions:
        along = f" along {dimension.name}" * (dimension.name not in dimension.fields)
        for index, path in enumerate(dimension.paths):
            labels = [point.labels[index] for point in dimension.points]
            rows.append((path, f"swept{along}: {listed(labels)}"))
    return rows + [(path, written(value)) for path, value in layout.fixed.items() if value != []]
