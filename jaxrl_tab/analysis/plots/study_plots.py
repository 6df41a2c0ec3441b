"""Plots of a study's data. Each takes a result, or any selection of its data."""

import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jaxrl_tab.analysis.plots.drawing import axes, ink_on, literal
from jaxrl_tab.analysis.stats.bins import merged, time_of
from jaxrl_tab.analysis.stats.intervals import confidence_interval, tolerance_interval
from jaxrl_tab.analysis.stats.ranking import (
    lacks_a_score,
    require_a_score,
    standings,
    tasks_in_turn,
)
from jaxrl_tab.analysis.stats.scores import Data, Score, by_agent, whole_curves
from jaxrl_tab.analysis.stats.settings import all_swept, describe, dimensions, swept
from jaxrl_tab.analysis.stats.tasks import (
    all_task_fields,
    common_score,
    task_dimensions,
    task_fields,
)
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.metrics.names import STEP_WEIGHTED

_BANDS: dict[str, Any] = {"confidence": confidence_interval, "tolerance": tolerance_interval}
_IS_A_TASK = "belongs to the environment, so it has no best value"
_MOST_LINES = 10
_MOST_POINTS = 2000  # more than a figure is wide
_MOST_TICKS = 10
_MOST_WRITTEN_CELLS = 120


def learning_curves(
    data: Data,
    variable: str | None = None,
    *,
    score: Score | str | None = None,
    tune: str | None = None,
    top: int = 8,
    diverged: float | None = None,
    band: str = "confidence",
    ax: Axes | None = None,
    **interval: Any,
) -> Axes:
    """Draw the mean curves of the best settings, each with a band.

    Agents and tasks take turns, so each one's best is shown. A setting with diverged runs is
    dashed. By steps, each step counts the `episode_return` or `episode_length` of its episode.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        variable: The curve to draw. By default it is the score's.
        score: What chooses the settings, as for `rank`. By default it is the area under `variable`.
        tune: A swept field. Each setting of the other fields is shown at its best value of it.
        top: The most curves to draw.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        band: `"confidence"` for where the mean lies, or `"tolerance"` for where single runs do.
        ax: The axes to draw on. By default they are new.
        **interval: Options for `confidence_interval` or `tolerance_interval`.

    Returns:
        The axes.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.QLearning(alpha=rl.sweep([0.1, 0.5]))
        >>> result = rl.Study(rl.envs.CliffWalking(), agent, seeds=8, steps=5000).run()
        >>> rl.plot.learning_curves(result, "episode_return").figure.savefig("curves.png")
    """
    if band not in _BANDS:
        raise unknown("band", band, _BANDS)
    datasets, score = by_agent(data), score or _score_of_curve(data, variable)
    shown, table = common_score(data, score), _ranked(data, score, diverged=diverged)
    variable = variable or shown.variable
    if tune is None:
        turns = table.groupby("agent").cumcount().sort_values(kind="stable").index[:top]
        rows, note = sorted(turns), f"{len(turns)} of {len(table):,} settings"
        note = note if lacks_a_score(data, score) else f"the best {note}"
    else:
        require_a_score(data, score)
        if tune in table.attrs["tasks"]:
            raise ConfigError(f"tune: {tune} {_IS_A_TASK}")
        lines, count = _lines(datasets, table, tune, top, apart=table.attrs["tasks"])
        rows, note = [line.index[0] for _, line in lines], f"each at its best {tune}"
        note += f", {len(lines)} of {count:,}" * (len(lines) < count)
    ax = axes(ax)
    for _, row in table.loc[rows].iterrows():
        dataset = datasets[row.agent]
        one = dataset.sel({name: row[name] for name in dimensions(dataset)})
        runs, time = merged(whole_curves(one, variable), _MOST_POINTS), time_of(one)
        summary = _BANDS[band](runs, **interval)
        words = [row.agent] if len(datasets) > 1 else []
        words.append(describe({name: row[name] for name in swept(dataset)}))
        label = " ".join(words).strip() or row.agent
        if row.diverged:
            label += f" ({row.diverged} of {row.runs} diverged)"
        if band == "tolerance" and np.isinf(summary.low).all():
            label += " (too few seeds for a band)"
        _line(ax, summary[time].values, summary, label, linestyle="--" if row.diverged else "-")
    what = variable.replace("_", " ")
    if variable in ("terminations", "episodes"):
        what = f"{Score(variable, maximize=shown.sign > 0).name.removeprefix('total ')} per bin"
    ax.set(xlabel=time, ylabel=what)
    _finish(ax, note if len(rows) < len(table) else None, int(table.diverged.sum()))
    return ax


def sensitivity(
    data: Data,
    over: str | None = None,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    ax: Axes | None = None,
    **interval: Any,
) -> Axes:
    """Draw the score against one swept field, with a line for each setting of the others.

    A cross on the lower edge marks a setting with diverged runs. Only the best ten lines are drawn.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        over: The field on the horizontal axis. By default it is the step size.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        ax: The axes to draw on. By default they are new.
        **interval: Options for `confidence_interval`.

    Returns:
        The axes.
    """
    require_a_score(data, score)
    datasets, score = by_agent(data), common_score(data, score)
    over, table = over or _step_size(data), _ranked(data, score, diverged=diverged, **interval)
    (shown, count), ax = _lines(datasets, table, over, _MOST_LINES), axes(ax)
    values = table[over].dropna().infer_objects()
    numeric = values.dtype.kind in "if"
    for order, (label, line) in enumerate(shown):
        if line[over].isna().all():  # this agent has no such field
            line = pd.concat([line.assign(**{over: x}) for x in values.unique()])
        line = line.sort_values(over).rename(columns={"score": "estimate"})
        x = line[over].to_numpy(float) if numeric else np.array([literal(v) for v in line[over]])
        joined = "-" if numeric and line[over].is_unique else ""
        color = _line(ax, x, line, label, marker="o", markersize=4, linestyle=joined)
        failed = x[line.diverged > 0]
        height = np.full(len(failed), 0.02 + 0.02 * order)
        ax.plot(failed, height, "x", color=color, transform=ax.get_xaxis_transform())
    if numeric:
        _scale(ax, np.unique(values))
    else:
        ax.margins(x=0.3)
    ax.set(xlabel=literal(over), ylabel=score.name)
    note = f"the best {len(shown)} of {count:,} lines" if len(shown) < count else None
    _finish(ax, note, int(table.diverged.sum()), " (×)")
    return ax


def heat_map(
    data: Data,
    x: str | None = None,
    y: str | None = None,
    score: Score | str | None = None,
    *,
    diverged: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one agent's mean score over two dimensions, at the best value of any others.

    Brighter is better. A cell with diverged runs shows ×, and how many there are.

    Args:
        data: The result or dataset of one agent, with at least two sweeps.
        x: The dimension across. By default it is the first, with the environment's ahead.
        y: The dimension up. By default it is the next.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        ax: The axes to draw on. By default they are new.

    Returns:
        The axes.
    """
    require_a_score(data, score)
    (dataset, *others), score = by_agent(data).values(), common_score(data, score)
    if others or len(spanned := dimensions(dataset)) < 2:
        raise ConfigError("data: a heat map needs one agent with two sweeps, as in result['name']")
    tasks = task_dimensions(dataset)
    x = x or next(name for name in (*tasks, *spanned) if name != y)
    y = y or next(name for name in (*tasks, *spanned) if name != x)
    for name, choices in ((x, spanned), (y, [d for d in spanned if d != x])):
        if name not in choices:
            raise unknown("dimension", name, choices)
    if hidden := [name for name in tasks if name not in (x, y)]:
        raise ConfigError(f"x, y: {hidden[0]} {_IS_A_TASK}; put it on an axis, or select one value")
    table, ax = _ranked(dataset, score, diverged=diverged), axes(ax)
    cells = table.drop_duplicates([x, y]).set_index([y, x])
    cells = cells.reindex(pd.MultiIndex.from_product([dataset[y].values, dataset[x].values]))
    shape = dataset.sizes[y], dataset.sizes[x]
    means, failures = (cells[name].to_numpy().reshape(shape) for name in ("score", "diverged"))
    colors = plt.get_cmap("viridis" if score.sign > 0 else "viridis_r").with_extremes(bad="0.85")
    image = ax.imshow(means, cmap=colors, origin="lower", aspect="auto")
    for row, column in itertools.product(*map(range, shape)):
        mean, failed = means[row, column], failures[row, column]
        words = [f"{mean:.3g}"] if means.size <= _MOST_WRITTEN_CELLS and np.isfinite(mean) else []
        if words := words + [f"× {failed}"] * bool(failed):
            ink = ink_on(image.to_rgba(means[row, column : column + 1])[0])
            ax.text(column, row, "\n".join(words), ha="center", va="center", color=ink, size=8)
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        ticks = range(0, dataset.sizes[name], -(-dataset.sizes[name] // _MOST_TICKS))
        axis.set_ticks(ticks, [literal(dataset[name].values[tick]) for tick in ticks])
        axis.set_label_text(literal(name))
    ax.figure.colorbar(image, ax=ax, label=score.name)
    rest = ", ".join(name for name in spanned if name not in (x, y, *task_fields(dataset)))
    _title(ax, f"at the best {rest}" if rest else None, int(table.diverged.sum()), " (×)")
    return ax


def overview(
    data: Data, score: Score | str | None = None, *, diverged: float | None = None
) -> Figure:
    """Draw the figure that `jaxrl-tab run` writes, as a first look at any study.

    It has the learning curves, beside the sensitivity to the step size if a sweep can be scored.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.

    Returns:
        The figure.
    """
    panels = 1 + bool(all_swept(data) and not lacks_a_score(data, score))
    figure, (row,) = plt.subplots(1, panels, figsize=(6 * panels, 4.4), squeeze=False)
    figure.subplots_adjust(left=0.14 / panels, right=0.98, top=0.92, bottom=0.12)
    options: dict[str, Any] = {"score": score, "diverged": diverged}
    learning_curves(data, tune=worth_tuning(data, score), top=_MOST_LINES, ax=row[0], **options)
    if panels > 1:
        sensitivity(data, ax=row[1], **options)
    return figure


def worth_tuning(data: Data, score: Score | str | None) -> str | None:
    """The step size's name, if there would still be several curves with it at its best."""
    first, *others = by_agent(data).values()
    several = others or len(dimensions(first)) > 1
    if not (several and all_swept(data)) or lacks_a_score(data, score):
        return None
    return None if (name := _step_size(data)) in all_task_fields(data) else name


def _score_of_curve(data: Data, variable: str | None) -> Score | str | None:
    """The area under the curve as it is drawn, which a run has even if it ended no episode."""
    datasets = by_agent(data).values()
    is_weighted = all(time_of(one) == "step" and STEP_WEIGHTED in one for one in datasets)
    if variable == "episode_return" and is_weighted:
        return Score(variable, "step_weighted")
    return variable


def _ranked(data: Data, score: Score | str | None, **options: Any) -> pd.DataFrame:
    """The ranking's rows, numbered, with the tasks taking turns."""
    table = standings(data, score, **options)
    return table.iloc[tasks_in_turn(table)].reset_index(drop=True)


def _step_size(data: Data) -> str:
    """The swept field that is a step size, or else the first, with the agents' ahead."""
    if not (known := sorted(all_swept(data), key=all_task_fields(data).__contains__)):
        raise ConfigError("over: the study sweeps nothing")
    return next((name for name in known if name.endswith(("alpha", "learning_rate"))), known[0])


def _lines(
    datasets: dict[str, xr.Dataset],
    table: pd.DataFrame,
    over: str,
    most: int,
    apart: Sequence[str] = (),
) -> tuple[list[tuple[str, pd.DataFrame]], int]:
    """The ranking's rows in labelled groups that differ only in `over`, and how many there are.

    Only the `most` best groups are given, with the agents taking turns. Fields that vary together
    with `over` differ too, unless they are kept `apart`.
    """
    if over not in (known := [name for one in datasets.values() for name in swept(one)]):
        raise unknown("swept field", over, known)
    lines, count = [], 0
    for agent, dataset in datasets.items():
        rows, others = table[table.agent == agent], swept(dataset)
        if over in others:
            others = [n for n in others if dataset[n].dims != dataset[over].dims or n in apart]
        else:  # its best setting on each task stands as a baseline
            rows = rows.drop_duplicates(["agent", *task_fields(dataset)])
        groups = rows.groupby(["agent", *others])
        leaders, count = list(groups.head(1).index[:most]), count + groups.ngroups
        for _, line in groups:
            if line.index[0] in leaders:
                words = [agent] if len(datasets) > 1 or not others else []
                words.append(describe({name: line[name].iloc[0] for name in others}))
                turn = leaders.index(line.index[0]), line.index[0]
                lines.append((turn, " ".join(words).strip(), line))
    last = sorted(turn for turn, _, _ in lines)[:most][-1]
    return [(label, line) for turn, label, line in lines if turn <= last], count


def _line(ax: Axes, x: np.ndarray, summary: Any, label: str, **style: Any) -> Any:
    estimate, low, high = (np.asarray(summary[name]) for name in ("estimate", "low", "high"))
    if len(x) == 1:
        style |= {"marker": "o"}
    # A legend leaves out any label that starts with an underscore.
    (line,) = ax.plot(x, estimate, label=" " * label.startswith("_") + literal(label), **style)
    if style["linestyle"] and len(x) > 1:
        ax.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    else:
        ax.vlines(x, low, high, color=line.get_color(), alpha=0.5)
    return line.get_color()


def _scale(ax: Axes, values: np.ndarray) -> None:
    if values[0] > 0 and values[-1] >= 10 * values[0]:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
        if len(values) <= _MOST_TICKS:
            room, ticks = np.log(values[-1] / values[0]) / _MOST_TICKS, [values[0]]
            for value in values:
                ticks += [value] * bool(np.log(value / ticks[-1]) >= room)
            ax.set_xticks(ticks)
        elif values[-1] < 1000 * values[0]:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _finish(ax: Axes, note: str | None, diverged: int, mark: str = "") -> None:
    ax.legend(fontsize="small", framealpha=0.7)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    _title(ax, note, diverged, mark)


def _title(ax: Axes, note: str | None, diverged: int, mark: str) -> None:
    notes = [note, f"{diverged:,} run{'s' * (diverged > 1)} diverged{mark}" if diverged else None]
    ax.set_title(literal("; ".join(filter(None, notes))), loc="left", fontsize="medium")
