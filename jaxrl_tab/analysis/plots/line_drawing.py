"""Drawing estimates with their intervals, and the legend and title round them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes


def draw_line(ax: Axes, x: np.ndarray, summary: Any, **look: Any) -> None:
    """Draw the `estimate` in `summary`, with a band from `low` to `high`, or bars if unjoined."""
    estimate, low, high = (np.asarray(summary[name]) for name in ("estimate", "low", "high"))
    ax.plot(x, estimate, markersize=4, **look)
    if look["linestyle"] and len(x) > 1:
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    else:
        ax.vlines(x, low, high, color=look["color"], alpha=0.5)


def finish(ax: Axes, note: str | None, diverged: int, mark: str = "") -> None:
    """Add the legend, the grid and the title."""
    ax.legend(fontsize="small", framealpha=0.7)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    title(ax, note, diverged, mark)


def title(ax: Axes, note: str | None, diverged: int, mark: str) -> None:
    """Say what is left out and how many runs diverged. Names in `note` are already escaped."""
    notes = [note, f"{diverged:,} run{'s' * (diverged > 1)} diverged{mark}" if diverged else None]
    ax.set_title("; ".join(filter(None, notes)), loc="left", fontsize="medium")
