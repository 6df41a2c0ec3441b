"""Plots of the score against swept fields."""

import itertools
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jaxrl_tab.analysis.plots.choosing import (
    IS_A_TASK,
    MOST_LINES,
    best_lines,
    ranked,
    step_size,
)
from jaxrl_tab.analysis.plots.drawing import axes, ink_on, literal, width_on
from jaxrl_tab.analysis.plots.limits import end_axis, is_unclaimed, mark_beyond, scores_reach
from jaxrl_tab.analysis.plots.line_drawing import (
    draw_line,
    finish,
    mark_diverged,
    move_long_legends,
    scale_to_sweep,
    title,
)
from jaxrl_tab.analysis.plots.style import Colors, Labels, Style
from jaxrl_tab.analysis.stats.ranking import (
    require_a_score,
)
from jaxrl_tab.analysis.stats.scores import Data, ScoreLike, by_agent
from jaxrl_tab.analysis.stats.settings import dimensions
from jaxrl_tab.analysis.stats.tasks import (
    common_score,
    task_dimensions,
    task_fields,
)
from jaxrl_tab.core.errors import ConfigError, unknown

_MOST_TICKS = 10
_MOST_WRITTEN_CELLS = 120


def sensitivity(
    data: Data,
    over: str | None = None,
    score: ScoreLike = None,
    *,
    diverged: float | None = None,
    colors: Colors = None,
    labels: Labels = None,
    ax: Axes | None = None,
    **interval: Any,
) -> Axes:
    """Draw the score against one swept field, with a line for each setting of the others.

    At the bad end of the axis, a cross marks a setting with diverged runs, and an arrowhead one
    whose score is too far out to show. Only the best ten lines are drawn.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        over: The field on the horizontal axis. By default it is the step size.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        colors: Matplotlib colours, by an agent's name or by a setting such as `"alpha=0.1"`. By
            default each agent has one of its own, which it keeps from figure to figure.
        labels: Text to show in place of an agent's name, a field's name or a setting. It may
            hold mathtext.
        ax: The axes to draw on. By default they are new.
        **interval: Options for `confidence_interval`.

    Returns:
        The axes.
    """
    require_a_score(data, score)
    datasets, score = by_agent(data), common_score(data, score)
    style = Style(data, colors, labels)
    over, table = over or step_size(data), ranked(data, score, diverged=diverged, **interval)
    shown, count = best_lines(datasets, table, over, MOST_LINES)
    is_new, ax = ax is None, axes(ax)
    scores, drawn = [one.rows.score.to_numpy() for one in shown], []
    reach = scores_reach(scores, score.sign) if is_unclaimed(ax) else np.inf
    values = table[over].dropna().infer_objects()
    numeric = values.dtype.kind in "if"
    best_first = sorted(shown, key=lambda one: one.best)
    looks = {one.best: style.line(ax, one.agent, one.setting) for one in best_first}
    for one in shown:
        line, look = one.rows, looks[one.best]
        if line[over].isna().all():  # this agent has no such field
            line = pd.concat([line.assign(**{over: x}) for x in values.unique()])
        line = line.sort_values(over).rename(columns={"score": "estimate"})
        x = np.array([float(v) if numeric else style.value(over, v) for v in line[over]])
        joined = "-" if numeric and line[over].is_unique else ""
        if (is_far := -score.sign * line.estimate > reach).any():
            mark_beyond(ax, x, line.estimate.to_numpy(), score.sign, look["color"])
        drawn.append(draw_line(ax, x, line, is_far, linestyle=joined, **look))
        mark_diverged(ax, x[line.diverged > 0], score.sign, look["color"])
    if numeric:
        scale_to_sweep(ax, np.unique(values))
    else:
        ax.margins(x=0.3)
    if np.isfinite(reach):
        end_axis(ax, drawn, score.sign, reach)
    ax.set(xlabel=style.label(over), ylabel=literal(score.name))
    note = f"the best {len(shown)} of {count:,} lines" if len(shown) < count else None
    finish(ax, note, int(table.diverged.sum()), " (×)")
    if is_new:
        move_long_legends(ax)
    return ax


def heat_map(
    data: Data,
    x: str | None = None,
    y: str | None = None,
    score: ScoreLike = None,
    *,
    diverged: float | None = None,
    labels: Labels = None,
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
        labels: Text to show in place of a field's name, or of a value such as `"env=cliff"`. It
            may hold mathtext.
        ax: The axes to draw on. By default they are new.

    Returns:
        The axes.
    """
    require_a_score(data, score)
    (dataset, *others), score = by_agent(data).values(), common_score(data, score)
    if others or len(spanned := dimensions(dataset)) < 2:
        raise ConfigError("data: a heat map needs one agent with two sweeps, as in result['name']")
    tasks, style = task_dimensions(dataset), Style(data, labels=labels)
    x = x or next(name for name in (*tasks, *spanned) if name != y)
    y = y or next(name for name in (*tasks, *spanned) if name != x)
    for name, choices in ((x, spanned), (y, [d for d in spanned if d != x])):
        if name not in choices:
            raise unknown("dimension", name, choices)
    if hidden := [name for name in tasks if name not in (x, y)]:
        raise ConfigError(f"x, y: {hidden[0]} {IS_A_TASK}; put it on an axis, or select one value")
    table, ax = ranked(data, score, diverged=diverged), axes(ax)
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
        axis.set_ticks(ticks, [style.value(name, dataset[name].values[tick]) for tick in ticks])
        axis.set_label_text(style.label(name))
    ax.figure.colorbar(image, ax=ax, label=literal(score.name))
    across = [tick.get_text() for tick in ax.get_xticklabels()]
    if len(across) * width_on(ax, across, plt.rcParams["xtick.labelsize"]) > 1:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    rest = ", ".join(style.label(n) for n in spanned if n not in (x, y, *task_fields(dataset)))
    title(ax, f"at the best {rest}" if rest else None, int(table.diverged.sum()), " (×)")
    return ax
