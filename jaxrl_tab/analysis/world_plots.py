"""Plots of what is known about a world, and of what a run did in it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from jaxrl_tab.analysis.gp_plots import arm_animation
from jaxrl_tab.analysis.study_plots import axes, ink_on, literal
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs import OctopusArm
from jaxrl_tab.envs.gridmap import FLOOR, WALL
from jaxrl_tab.envs.mountain_car import GOAL, LEFT_WALL, MountainCar
from jaxrl_tab.planning import Solution

_MOST_WRITTEN_CELLS, _MOST_ARROWED_CELLS = 200, 2500
_MOST_FRAMES = 300


def grid_of(env: Any) -> Any:
    """The map, with `cells` and `moves`, whose cells are the states of `env`; else `None`."""
    grid = env.grid() if hasattr(env, "grid") else env
    states = getattr(env.observation_space, "size", None)
    return grid if hasattr(grid, "moves") and grid.cells.size == states else None


def values(env: Environment, estimate: Solution | Any, *, ax: Axes | None = None) -> Axes:
    """Values and greedy actions: on the map of a gridworld, and otherwise against the state.

    `estimate` is a planner's solution, or a table of `[state]` or `[state, action]` values.
    """
    state_values, greedy = _values_and_greedy(env, estimate)
    grid, ax = grid_of(env), axes(ax)
    if grid is not None:
        _draw_on_grid(ax, grid, state_values, greedy)
        return ax
    few = len(state_values) <= _MOST_WRITTEN_CELLS
    ax.plot(state_values, marker="." if few else "", linewidth=1)
    ax.set_xlabel("state")
    ax.set_ylabel("value", color="C0")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if greedy is not None and greedy.shape[1] > 1:
        actions = ax.twinx()
        actions.scatter(*np.nonzero(greedy), s=10 if few else 2, color="C1")
        actions.set_ylabel("best actions", color="C1")
        actions.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def cost_to_go(
    env: Environment, agent: Agent, agent_state: Any, *, points: int = 80, ax: Axes | None = None
) -> Axes:
    """Minus the best value over a box of two dimensions, as for mountain car.

    It is a surface on new or 3-D axes, and a map on flat ones.
    """
    box = env.observation_space
    if not isinstance(box, Box) or len(box.low) != 2 or not np.isfinite(box).all():
        raise ConfigError("env: a cost-to-go plot needs observations of two bounded dimensions")
    x, y = np.meshgrid(*np.linspace(box.low, box.high, points).T)
    best = jax.vmap(lambda point: jnp.max(agent.values(env, agent_state, point)))
    cost = -np.asarray(jax.jit(best)(np.stack([x.ravel(), y.ravel()], 1))).reshape(x.shape)
    drawn = axes(ax, projection="3d")
    if drawn.name == "3d":
        drawn.plot_surface(x, y, cost, cmap="viridis")
        drawn.set_zlabel("cost to go")
        drawn.view_init(40, -60)
        drawn.set_box_aspect(None, zoom=0.88)
        drawn.locator_params(nbins=5)
    else:
        drawn.figure.colorbar(drawn.pcolormesh(x, y, cost), ax=drawn, label="cost to go")
    if isinstance(env, MountainCar):
        drawn.set_xlabel("position", labelpad=8)
        drawn.set_ylabel("velocity", labelpad=10)
    return drawn


def animation(
    env: Environment, replay: xr.Dataset, episode: int | None = None, *, ax: Axes | None = None
) -> FuncAnimation:
    """One episode of a replay, by default the last that ended. `.save("run.gif")` writes it.

    A gridworld, mountain car and the octopus arm are drawn as they are, and any other world as its
    observations over time. A long episode skips steps.
    """
    steps = episode_of(replay, episode)
    path = np.concatenate([steps.observation.values, steps.next_observation.values[-1:]])
    if isinstance(env, OctopusArm):
        return arm_animation(path, env, ax=ax)
    returns = np.concatenate([[0], np.cumsum(steps.reward.values, dtype=float)])
    ax = axes(ax)
    show = _stage(ax, env, path)
    figure: Any = ax.figure

    def draw(step: int) -> Any:
        show(step)
        title = f"episode {int(steps.episode[0])}, step {step}, return {returns[step]:g}"
        return [ax.set_title(title, loc="left", fontsize="medium")]

    frames = np.unique(np.linspace(0, len(path) - 1, _MOST_FRAMES).round().astype(int))
    interval = int(np.clip(5000 / len(frames), 40, 250))
    return FuncAnimation(figure, draw, frames.tolist(), interval=interval)


def episode_of(replay: xr.Dataset, episode: int | None = None) -> xr.Dataset:
    """The steps of one episode, by default the last that ended."""
    numbers = replay.episode.values
    if episode is None:
        ended = numbers[(replay.terminated | replay.truncated).values]
        episode = ended[-1] if len(ended) else numbers[-1]
    if episode not in numbers:
        raise ConfigError(f"episode: the replay has {numbers[0]} to {numbers[-1]}; got {episode}")
    return replay.isel(step=numbers == episode)


def _values_and_greedy(env: Any, estimate: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """State values with NaN where the agent never acts, and a mask of the best actions."""
    model, greedy = env.model(), None
    table = np.asarray(estimate.values if isinstance(estimate, Solution) else estimate, float)
    shapes = (model.num_states,), (model.num_states, model.num_actions)
    if table.shape not in shapes:
        cause = f"must have shape {shapes[0]} or {shapes[1]}; got {table.shape}"
        raise ConfigError(f"estimate: {cause}")
    if isinstance(estimate, Solution):
        greedy = np.asarray(estimate.optimal_actions)
    elif table.ndim == 2:
        table = table if model.legal is None else np.where(model.legal, table, -np.inf)
        greedy, table = table == table.max(1, keepdims=True), table.max(1)
    terminal = np.asarray(model.terminal)
    shown = np.where(terminal | ~np.isfinite(table), np.nan, table)
    return shown, None if greedy is None else greedy & ~terminal[:, None]


def _draw_map(ax: Axes, cells: np.ndarray, open_cells: np.ndarray) -> None:
    """Walls, and a symbol on each cell that has one."""
    walls = np.where(cells == WALL, 1, np.nan)
    ax.imshow(walls, cmap=ListedColormap(["0.2"]), interpolation="nearest")
    if cells.size <= _MOST_ARROWED_CELLS:
        for row, column in np.argwhere((cells != WALL) & (cells != FLOOR)):
            shift, size = (0.34, "x-small") if open_cells[row, column] else (0, "medium")
            box = {"facecolor": "white", "linewidth": 0, "pad": 1} if shift else None
            place = column - shift, row - shift
            ax.text(
                *place, literal(cells[row, column]), ha="center", va="center", size=size, bbox=box
            )
    ax.set(xticks=[], yticks=[])


def _draw_on_grid(ax: Axes, grid: Any, state_values: np.ndarray, greedy: Any) -> None:
    table = state_values.reshape(grid.cells.shape)
    colors = plt.get_cmap("viridis").with_extremes(bad="0.9")
    image = ax.imshow(table, cmap=colors, interpolation="nearest")
    _draw_map(ax, grid.cells, ~np.isnan(table))
    wide = table.shape[1] > 1.5 * table.shape[0]
    ax.figure.colorbar(image, ax=ax, label="value", location="bottom" if wide else "right")
    if table.size > _MOST_ARROWED_CELLS:
        return
    inks = np.array([ink_on(color) for color in image.to_rgba(state_values)])
    written = table.size <= _MOST_WRITTEN_CELLS
    if written:
        longest = max(len(f"{value:.3g}") for value in state_values)
        size = min(11, 300 / longest / max(table.shape))
        for state in np.flatnonzero(~np.isnan(state_values)):
            row, column = divmod(state, table.shape[1])
            text = f"{state_values[state]:.3g}"
            ax.text(column, row, text, ha="center", va="center", color=inks[state], size=size)
    if greedy is not None:
        states, actions = np.nonzero(greedy)
        down, right = grid.moves[actions].T
        rows, columns = np.divmod(states, table.shape[1])
        begin = 0.27 * written  # clear of the number
        style: Any = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy", "width": 0.04}
        tails, reach = (columns + begin * right, rows + begin * down), 0.46 - begin
        ax.quiver(*tails, reach * right, reach * down, color=inks[states], headwidth=4, **style)


def _stage(ax: Axes, env: Environment, path: np.ndarray) -> Callable[[int], None]:
    """Draw the scene, and give the function that shows the agent at a step."""
    if (grid := grid_of(env)) is not None:
        _draw_map(ax, grid.cells, np.zeros(grid.cells.shape, bool))
        if grid.cells.size <= _MOST_ARROWED_CELLS:
            rows, columns = (np.arange(count + 1) - 0.5 for count in grid.cells.shape)
            ax.hlines(rows, columns[0], columns[-1], color="0.85", linewidth=0.5)
            ax.vlines(columns, rows[0], rows[-1], color="0.85", linewidth=0.5)
        y, x = np.divmod(path, grid.cells.shape[1])
        lines = [(x, y)]
    elif isinstance(env, MountainCar):
        hill = np.linspace(LEFT_WALL, GOAL, 200)
        ax.fill_between(hill, np.sin(3 * hill), -1.2, color="0.85")
        ax.plot(GOAL, np.sin(3 * GOAL), "*", color="C2", markersize=16)
        ax.set(xlabel="position", yticks=[], ylim=(-1.2, 1.2))
        lines = [(path[:, 0], np.sin(3 * path[:, 0]))]
    else:
        lines = [(np.arange(len(path)), column) for column in path.reshape(len(path), -1).T]
        ax.set(xlabel="step", ylabel="observation")
    trails = [ax.plot(x, y, alpha=0.6)[0] for x, y in lines]
    heads = [ax.plot([], [], "o", color=trail.get_color(), markersize=11)[0] for trail in trails]

    def show(step: int) -> None:
        for (x, y), trail, head in zip(lines, trails, heads, strict=True):
            trail.set_data(x[: step + 1], y[: step + 1])
            head.set_data(x[step : step + 1], y[step : step + 1])

    return show
