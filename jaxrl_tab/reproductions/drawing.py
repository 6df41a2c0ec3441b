"""What the figures share, where `rl.plot` has no ready plot."""

from typing import Any

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxrl_tab as rl


def panels(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as from `plt.subplots`."""
    options.setdefault("figsize", (7 if columns == 1 else 10, 2 + 2.2 * rows))
    return plt.subplots(rows, columns, layout="constrained", **options)


def band(ax: Axes, values: xr.DataArray, label: str, **style: Any) -> None:
    """The mean over seeds along the one other dimension, with its 95% confidence band."""
    draw_interval(ax, rl.stats.confidence_interval(values), label, **style)


def draw_interval(ax: Axes, interval: xr.Dataset, label: str, **style: Any) -> None:
    """A line through an interval's `estimate`, shaded from `low` to `high`."""
    x = interval[interval.estimate.dims[0]]
    (line,) = ax.plot(x, interval.estimate, label=label, **style)
    ax.fill_between(x, interval.low, interval.high, color=line.get_color(), alpha=0.2, linewidth=0)


def finish(ax: Axes, **settings: Any) -> None:
    """Give axes a legend and the look of `rl.plot`, and `ax.set` the rest."""
    ax.set(**settings)
    ax.legend(fontsize="small", framealpha=0.7)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
