"""Plots over several tasks at once, of scores that are normalized to one scale."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxrl_tab.analysis.plots.choosing import step_size
from jaxrl_tab.analysis.plots.drawing import axes, literal
from jaxrl_tab.analysis.plots.line_drawing import draw_line, finish, mark_diverged, scale_to_sweep
from jaxrl_tab.analysis.plots.style import Colors, Labels, Style
from jaxrl_tab.analysis.stats.aggregates import aggregate, performance_profile
from jaxrl_tab.analysis.stats.intervals import SCORED_BY
from jaxrl_tab.analysis.stats.normalization import Normalization
from jaxrl_tab.analysis.stats.ranking import rank
from jaxrl_tab.analysis.stats.scores import Data, ScoreLike
from jaxrl_tab.analysis.stats.settings import all_swept, swept
from jaxrl_tab.analysis.stats.task_axis import with_env_as_task
from jaxrl_tab.core.errors import ConfigError, unknown

_TITLES = {"iqm": "interquartile mean", "optimality_gap": "optimality gap (lower is better)"}


def performance_profiles(
    scores: Any,
    thresholds: Any = None,
    *,
    colors: Colors = None,
    labels: Labels = None,
    ax: Axes | None = None,
    **bootstrap: Any,
) -> Axes:
    """Draw the share of each agent's runs that score above each threshold, with a band.

    An agent whose curve lies above another's everywhere is the better by any threshold.

    Args:
        scores: What `best_scores` gives, or a dict of `[run, task]` arrays by agent.
        thresholds: The scores to draw the curves at. By default they span all the scores.
        colors: Matplotlib colours, by an agent's name. By default each has its usual one.
        labels: Text to show in place of an agent's name. It may hold mathtext.
        ax: The axes to draw on. By default they are new.
        **bootstrap: Options for `performance_profile`.

    Returns:
        The axes.
    """
    profiles = _by_agent(performance_profile(scores, thresholds, **bootstrap))
    style, ax = _style(list(profiles), colors, labels), axes(ax)
    for agent, profile in profiles.items():
        profile, label = profile.sortby("threshold"), style.label(agent)
        label += f" ({_why_blank(profile)})" * bool(profile.estimate.isnull().all())
        look = {"color": style.color(agent), "label": label, "linestyle": "-"}
        draw_line(ax, profile.threshold.values, profile, **look)
    ax.set(xlabel=_scored_by(scores), ylabel="share of runs that score higher", ylim=(-0.02, 1.02))
    finish(ax, None, sum(int(profile.diverged) for profile in profiles.values()))
    return ax


def aggregates(
    scores: Any,
    statistics: str | Sequence[str] = ("iqm", "mean", "optimality_gap"),
    *,
    colors: Colors = None,
    labels: Labels = None,
    **bootstrap: Any,
) -> Figure:
    """Draw each agent's summaries over tasks as intervals, with a panel for each statistic.

    Args:
        scores: What `best_scores` gives, or a dict of `[run, task]` arrays by agent.
        statistics: Any of those that `aggregate` takes.
        colors: Matplotlib colours, by an agent's name. By default each has its usual one.
        labels: Text to show in place of an agent's name. It may hold mathtext.
        **bootstrap: Options for `aggregate`.

    Returns:
        The figure.
    """
    if not (statistics := [statistics] if isinstance(statistics, str) else statistics):
        raise ConfigError("statistics: needs at least one")
    panels = {name: _by_agent(aggregate(scores, name, **bootstrap)) for name in statistics}
    agents = list(panels[statistics[0]])
    style, size = _style(agents, colors, labels), (1 + 2.8 * len(panels), 1.2 + 0.35 * len(agents))
    figure, (row,) = plt.subplots(
        1, len(panels), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (statistic, summaries) in zip(row, panels.items(), strict=True):
        for height, (agent, one) in enumerate(summaries.items()):
            color = style.color(agent)
            ax.hlines(height, float(one.low), float(one.high), color=color, linewidth=7, alpha=0.4)
            ax.plot(float(one.estimate), height, "o", color=color, markersize=5)
            if one.estimate.isnull():
                place = ax.get_yaxis_transform()
                ax.text(0.5, height, _why_blank(one), transform=place, ha="center", va="center")
        ax.set_title(_TITLES.get(statistic, statistic), loc="left", fontsize="medium")
        ax.grid(axis="x", alpha=0.25)
        ax.spines[["top", "right"]].set_visible(False)
    row[0].set_yticks(range(len(agents)), [style.label(agent) for agent in agents])
    row[0].set_ylim(len(agents) - 0.5, -0.5)
    figure.supxlabel(_scored_by(scores), fontsize="medium")
    return figure


def sensitivity_across_tasks(
    data: Data,
    over: str | None = None,
    score: ScoreLike = None,
    *,
    normalize: Normalization = "cdf",
    diverged: float | str | None = None,
    colors: Colors = None,
    labels: Labels = None,
    ax: Axes | None = None,
    **interval: Any,
) -> Axes:
    """Draw each agent's mean normalized score over all tasks against one of its swept fields.

    Each point is at the best setting of the agent's other fields, by all seeds. A cross on the
    bad edge marks a value with diverged runs, and an agent without the field is a level line.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        over: The field on the horizontal axis. By default it is the step size.
        score: As for `rank`. By default each task has its own.
        normalize: As for `normalized_scores`.
        diverged: As for `normalized_scores`.
        colors: Matplotlib colours, by an agent's name. By default each has its usual one.
        labels: Text to show in place of an agent's or a field's name. It may hold mathtext.
        ax: The axes to draw on. By default they are new.
        **interval: Options for `confidence_interval`.

    Returns:
        The axes.
    """
    style, datasets = Style(data, colors, labels), with_env_as_task(data)
    table = rank(datasets, score, across="env", normalize=normalize, diverged=diverged, **interval)
    known = [name for name in all_swept(datasets) if name in table]
    if (over := over or step_size(datasets)) not in known:
        raise unknown("swept field of an agent", over, known)
    values, ax = table[over].dropna().infer_objects().sort_values(), axes(ax)
    numeric = values.dtype.kind in "if"

    def positions(column: pd.Series) -> np.ndarray:
        return np.array([float(one) if numeric else style.value(over, one) for one in column])

    for agent, dataset in datasets.items():
        rows, color = table[table.agent == agent], style.color(agent)
        line, marker = rows.drop_duplicates(over).sort_values(over), "o"
        if over in swept(dataset):
            failed = positions(rows[over][rows.diverged > 0].drop_duplicates())
            mark_diverged(ax, failed, table.attrs["score"].sign, color)
        else:
            line, marker = pd.concat([line.assign(**{over: x}) for x in values.unique()]), ""
        # Fields that are sampled together differ from point to point, so a line would mislead.
        is_joined = not marker or (numeric and over in dataset.dims)
        look = {"color": color, "marker": marker, "linestyle": "-" if is_joined else ""}
        line = line.rename(columns={"score": "estimate"})
        draw_line(ax, positions(line[over]), line, label=style.label(agent), **look)
    if numeric:
        scale_to_sweep(ax, np.unique(values))
    else:
        ax.margins(x=0.3)
    ax.set(xlabel=style.label(over), ylabel=literal(table.attrs["score"].name))
    rest = ", ".join(style.label(name) for name in known if name != over)
    finish(ax, f"at the best {rest}" if rest else None, int(table.diverged.sum()), " (×)")
    return ax


def _by_agent(summary: xr.Dataset) -> dict[str, xr.Dataset]:
    if others := [str(name) for name in summary.dims if name not in ("agent", "threshold")]:
        raise ConfigError(
            f"scores: holds several settings; select one {', '.join(others)}, or use best_scores"
        )
    if "agent" not in summary.dims:
        return {str(summary.agent.item()) if "agent" in summary.coords else "agent": summary}
    return {str(name): summary.isel(agent=at) for at, name in enumerate(summary.agent.values)}


def _style(agents: list[str], colors: Colors, labels: Labels) -> Style:
    """The style of agents that are known by name alone."""
    runs = ("agent", "seed"), np.zeros((len(agents), 1), bool)
    return Style(xr.Dataset({"diverged": runs}, {"agent": agents}), colors, labels)


def _scored_by(scores: Any) -> str:
    first = next(iter(scores.values())) if isinstance(scores, dict) else scores
    return literal(getattr(first, "attrs", {}).get(SCORED_BY, "score"))


def _why_blank(summary: xr.Dataset) -> str:
    count = int(summary.diverged)
    return f"{count:,} of {int(summary.runs):,} diverged" if count else "some runs have no score"
