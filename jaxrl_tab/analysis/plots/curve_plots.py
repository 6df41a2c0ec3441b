"""Learning curves: what runs measured, against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrl_tab.analysis.plots.choosing import IS_A_TASK, best_lines, ranked, require_one_number
from jaxrl_tab.analysis.plots.drawing import axes, literal
from jaxrl_tab.analysis.plots.limits import curves_reach, end_axis, is_unclaimed, mark_beyond
from jaxrl_tab.analysis.plots.line_drawing import draw_line, finish, move_long_legends
from jaxrl_tab.analysis.plots.style import Colors, Labels, Style
from jaxrl_tab.analysis.stats.bins import merged, time_of
from jaxrl_tab.analysis.stats.intervals import confidence_interval, tolerance_interval
from jaxrl_tab.analysis.stats.ranking import (
    lacks_a_score,
    require_a_score,
)
from jaxrl_tab.analysis.stats.scores import Data, Score, ScoreLike, by_agent, whole_curves
from jaxrl_tab.analysis.stats.settings import dimensions, swept
from jaxrl_tab.analysis.stats.tasks import (
    common_score,
)
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.metrics.names import STEP_WEIGHTED

_BANDS: dict[str, Any] = {"confidence": confidence_interval, "tolerance": tolerance_interval}
_MARKERS_ON_A_CURVE = 8
_MOST_POINTS = 2000  # more than a figure is wide


def learning_curves(
    data: Data,
    variable: str | None = None,
    *,
    score: ScoreLike = None,
    tune: str | None = None,
    top: int = 8,
    diverged: float | None = None,
    band: str = "confidence",
    colors: Colors = None,
    labels: Labels = None,
    ax: Axes | None = None,
    **interval: Any,
) -> Axes:
    """Draw the mean curves of the best settings, each with a band.

    Agents and tasks take turns, so each one's best is shown. A setting with diverged runs is
    dashed. By steps, each step counts the `episode_return` or `episode_length` of its episode.
    Far-out first episodes, and errors that blow up, run off the axis.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        variable: The curve to draw. By default it is the score's.
        score: What chooses the settings, as for `rank`. By default it is the area under `variable`.
        tune: A swept field. Each setting of the other fields is shown at its best value of it.
        top: The most curves to draw.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        band: `"confidence"` for where the mean lies, or `"tolerance"` for where single runs do.
        colors: Matplotlib colours, by an agent's name or by a setting such as `"alpha=0.1"`. By
            default each agent has one of its own, which it keeps from figure to figure.
        labels: Text to show in place of an agent's name, a field's name or a setting. It may
            hold mathtext.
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
    require_one_number(data, variable, "variable")
    style = Style(data, colors, labels)
    shown, table = common_score(data, score), ranked(data, score, diverged=diverged)
    variable = variable or shown.variable
    if tune is None:
        turns = table.groupby("agent").cumcount().sort_values(kind="stable").index[:top]
        rows, note = sorted(turns), f"{len(turns)} of {len(table):,} settings"
        note = note if lacks_a_score(data, score) else f"the best {note}"
    else:
        require_a_score(data, score)
        if tune in table.attrs["tasks"]:
            raise ConfigError(f"tune: {tune} {IS_A_TASK}")
        lines, count = best_lines(datasets, table, tune, top, apart=table.attrs["tasks"])
        rows, note = [line.best for line in lines], f"each at its best {style.label(tune)}"
        note += f", {len(lines)} of {count:,}" * (len(lines) < count)
    is_new, ax, drawn = ax is None, axes(ax), table.loc[rows].to_dict("index")
    looks = {
        place: style.line(ax, row["agent"], {n: row[n] for n in swept(datasets[row["agent"]])})
        for place, row in sorted(drawn.items())
    }
    has_markers = table.agent[rows].duplicated().any()
    summaries = []
    for row in drawn.values():
        dataset = datasets[row["agent"]]
        one = dataset.sel({name: row[name] for name in dimensions(dataset)})
        runs, time = merged(whole_curves(one, variable), _MOST_POINTS), time_of(one)
        summaries.append(_BANDS[band](runs, **interval))
    sign = (shown if variable == shown.variable else Score(variable)).sign
    means, curves = [summary.estimate.values for summary in summaries], []
    reach = curves_reach(means, sign, variable, time) if is_unclaimed(ax) else np.inf
    for order, (place, row) in enumerate(drawn.items()):
        summary, look, y = summaries[order], looks[place], means[order]
        x = summary[summary.estimate.dims[0]].values
        if row["diverged"]:
            look["label"] += f" ({row['diverged']} of {row['runs']} diverged)"
        if band == "tolerance" and np.isinf(summary.low).all():
            look["label"] += " (too few seeds for a band)"
        gap = max(len(x) // _MARKERS_ON_A_CURVE, 1)
        look["markevery"] = gap * order // len(drawn), gap  # staggered, as curves often coincide
        if not has_markers and len(x) > 1:
            look["marker"] = None
        look["linestyle"] = "--" if row["diverged"] else "-"
        is_far = -sign * y > reach
        curves.append(draw_line(ax, x, summary, is_far, **look))
        if is_far.any() and (is_far | np.isnan(y)).all():  # so no line runs off the edge
            mark_beyond(ax, x[is_far][::gap], y[is_far][::gap], sign, look["color"])
    if np.isfinite(reach):
        end_axis(ax, curves, sign, reach)
    what = variable.replace("_", " ")
    if variable in ("terminations", "episodes"):
        what = f"{Score(variable, maximize=shown.sign > 0).name.removeprefix('total ')} per bin"
    ax.set(xlabel=time, ylabel=literal(what))
    finish(ax, note if len(rows) < len(table) else None, int(table.diverged.sum()))
    if is_new:
        move_long_legends(ax)
    return ax


def _score_of_curve(data: Data, variable: str | None) -> ScoreLike:
    """The area under the curve as it is drawn, which a run has even if it ended no episode."""
    datasets = by_agent(data).values()
    is_weighted = all(time_of(one) == "step" and STEP_WEIGHTED in one for one in datasets)
    if variable == "episode_return" and is_weighted:
        return Score(variable, "step_weighted")
    return variable
