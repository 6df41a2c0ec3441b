"""Finding and drawing a gridworld's map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from jaxrl_tab.analysis.plots.drawing import literal
from jaxrl_tab.envs.gridmap import FLOOR, WALL

MOST_MARKED_CELLS = 2500


def grid_of(env: Any) -> Any:
    """The map, with `cells` and `moves`, whose cells are the states of `env`; else `None`."""
    grid = env.grid() if hasattr(env, "grid") else env
    states = getattr(env.observation_space, "size", None)
    return grid if hasattr(grid, "moves") and grid.cells.size == states else None


def draw_map(ax: Axes, grid: Any, open_cells: np.ndarray) -> None:
    """Walls, a symbol on each cell that has one, and the wind under each column."""
    cells = grid.cells
    walls = np.where(cells == WALL, 1, np.nan)
    ax.imshow(walls, cmap=ListedColormap(["0.2"]), interpolation="nearest")
    if cells.size <= MOST_MARKED_CELLS:
        for row, column in np.argwhere((cells != WALL) & (cells != FLOOR)):
            shift, size = (0.34, "x-small") if open_cells[row, column] else (0, "medium")
            box = {"facecolor": "white", "linewidth": 0, "pad": 1} if shift else None
            place = column - shift, row - shift
            ax.text(
                *place, literal(cells[row, column]), ha="center", va="center", size=size, bbox=box
            )
    ax.set(xticks=[], yticks=[])
    if any(wind := getattr(grid, "wind", None) or ()):
        ax.set_xticks(range(len(wind)), map(str, wind))
        ax.set_xlabel("upward wind")
        ax.tick_params(axis="x", length=0)
