"""A first look at a whole study, in one figure."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from jaxrl_tab.analysis.plots.choosing import MOST_LINES, step_size
from jaxrl_tab.analysis.plots.curve_plots import learning_curves
from jaxrl_tab.analysis.plots.line_drawing import move_long_legends
from jaxrl_tab.analysis.plots.style import Colors, Labels, Style
from jaxrl_tab.analysis.plots.sweep_plots import sensitivity
from jaxrl_tab.analysis.stats.ranking import (
    lacks_a_score,
)
from jaxrl_tab.analysis.stats.scores import Data, ScoreLike, by_agent
from jaxrl_tab.analysis.stats.settings import all_swept, dimensions
from jaxrl_tab.analysis.stats.tasks import (
    all_task_fields,
)


def overview(
    data: Data,
    score: ScoreLike = None,
    *,
    diverged: float | None = None,
    colors: Colors = None,
    labels: Labels = None,
) -> Figure:
    """Draw the figure that `jaxrl-tab run` writes, as a first look at any study.

    It has the learning curves, beside the sensitivity to the step size if a sweep can be scored.

    Args:
        data: A study's `Result`, or any selection of its data that keeps the `seed` dimension.
        score: A `Score`, a curve's name, or text such as `"min:final:episode_length"`. By default
            `default_score` chooses.
        diverged: The score to give a run that diverged. By default it has none, and is NaN.
        colors: Matplotlib colours, by an agent's name or by a setting such as `"alpha=0.1"`. By
            default each agent has one of its own, which it keeps from figure to figure.
        labels: Text to show in place of an agent's name, a field's name or a setting. It may
            hold mathtext.

    Returns:
        The figure.
    """
    Style(data, colors, labels)  # refuses bad ones before a figure opens
    panels = 1 + bool(all_swept(data) and not lacks_a_score(data, score))
    size = 6 * panels, 4.4
    figure, (row,) = plt.subplots(1, panels, figsize=size, squeeze=False, layout="constrained")
    options: dict[str, Any] = {"score": score, "diverged": diverged}
    options |= {"colors": colors, "labels": labels}
    learning_curves(data, tune=worth_tuning(data, score), top=MOST_LINES, ax=row[0], **options)
    if panels > 1:
        sensitivity(data, ax=row[1], **options)
    move_long_legends(*row)
    return figure


def worth_tuning(data: Data, score: ScoreLike) -> str | None:
    """The step size's name, if there would still be several curves with it at its best."""
    first, *others = by_agent(data).values()
    several = others or len(dimensions(first)) > 1
    if not (several and all_swept(data)) or lacks_a_score(data, score):
        return None
    return None if (name := step_size(data)) in all_task_fields(data) else name
