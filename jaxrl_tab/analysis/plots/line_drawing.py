"""Drawing estimates with their intervals, and the legend and title round them."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from jaxrl_tab.analysis.plots.drawing import rounded, width_on

_MOST_TICKS = 10
_MOST_ENTRIES_INSIDE = 4
_ROW_INCHES = 0.18


def draw_line(
    ax: Axes, x: np.ndarray, summary: Any, is_far: Any = False, **look: Any
) -> np.ndarray:
    """Draw the `estimate` in `summary`, with a band from `low` to `high`, or bars if unjoined.

    Those three are returned as rows. A point that `is_far` has no band, which would fill the axis.
    """
    estimate, low, high = (np.asarray(summary[name]) for name in ("estimate", "low", "high"))
    low, high = np.where(is_far, np.nan, (low, high))
    ax.plot(x, estimate, markersize=4, **look)
    if look["linestyle"] and len(x) > 1:
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    else:
        ax.vlines(x, low, high, color=look["color"], alpha=0.5)
    return np.array([estimate, low, high], float)


def mark_diverged(ax: Axes, x: np.ndarray, sign: int, color: str) -> None:
    """Put crosses along the bad edge, in a row of their own for each line that has any."""
    rows = sum(line.get_marker() == "x" and np.size(line.get_xdata()) > 0 for line in ax.lines)
    inset = 0.02 + 0.02 * rows
    height = np.full(len(x), inset if sign > 0 else 1 - inset)
    ax.plot(x, height, "x", color=color, transform=ax.get_xaxis_transform())


def scale_to_sweep(ax: Axes, values: np.ndarray) -> None:
    """Make the horizontal axis logarithmic, with ticks at the sorted `values`, if they suit it."""
    if values[0] > 0 and values[-1] >= 10 * values[0]:
        ax.set_xscale("log")
    elif _is_zero_then_logarithmic(values):
        ax.set_xscale("symlog", linthresh=values[1], linscale=0.9)  # 0 lies a decade to the left
    else:
        return
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: rounded(value, values)))
    if len(values) <= _MOST_TICKS:
        places, ticks = ax.xaxis.get_transform().transform(values), [0]
        labels = [rounded(value, values) for value in values]
        room = np.ptp(places) * width_on(ax, labels, plt.rcParams["xtick.labelsize"])
        for tick, place in enumerate(places):
            ticks += [tick] * bool(place - places[ticks[-1]] >= room)
        ax.set_xticks(values[ticks])
        ax.xaxis.set_minor_locator(NullLocator())
    elif values[-1] < 1000 * values[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _is_zero_then_logarithmic(values: np.ndarray) -> bool:
    """Whether the first two would merge on a linear axis, and the rest crowd less on a log one."""
    if len(values) < 3 or values[0] != 0 or values[-1] < 20 * values[1]:
        return False
    linear, log = (np.diff(one).min() / np.ptp(one) for one in (values, np.log(values[1:])))
    return log > linear


def finish(ax: Axes, note: str | None, diverged: int, mark: str = "") -> None:
    """Add the legend, the grid and the title."""
    ax.legend(fontsize="small", framealpha=0.7)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    title(ax, note, diverged, mark)


def move_long_legends(*panels: Axes) -> None:
    """Move legends that would cover the data to below their axes, and let the figure grow."""
    rows = 0
    for ax in panels:
        if len(labels := ax.get_legend_handles_labels()[1]) > _MOST_ENTRIES_INSIDE:
            entry = width_on(ax, labels, "x-small") + 0.1  # letters are narrower than digits
            columns = int(np.clip(1.1 // entry, 1, 4))
            place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14)}
            ax.legend(fontsize="small", frameon=False, ncols=columns, columnspacing=1, **place)
            rows = max(rows, -(-len(labels) // columns))
    figure: Any = panels[0].figure
    figure.set_figheight(figure.get_figheight() + _ROW_INCHES * rows)


def title(ax: Axes, note: str | None, diverged: int, mark: str) -> None:
    """Say what is left out and how many runs diverged. Names in `note` are already escaped."""
    notes = [note, f"{diverged:,} run{'s' * (diverged > 1)} diverged{mark}" if diverged else None]
    ax.set_title("; ".join(filter(None, notes)), loc="left", fontsize="medium")
