"""Plots of what is known about a world: values, actions and costs."""

from typing import Any

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jaxrl_tab.analysis.plots.drawing import axes, ink_on
from jaxrl_tab.analysis.plots.maps import MOST_MARKED_CELLS, draw_map, grid_of
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.mountain_car import MountainCar
from jaxrl_tab.planning import Solution

_MOST_WRITTEN_CELLS = 200


def model_of(env: Environment) -> Model:
    """The model as NumPy arrays, from one compile and not one for each operation."""
    return jax.device_get(jax.jit(type(env).model)(env))


def values(env: Environment, estimate: Solution | Any, *, ax: Axes | None = None) -> Axes:
    """Draw values and greedy actions: on the map of a gridworld, and otherwise against the state.

    Args:
        env: An environment with a finite model.
        estimate: A planner's `Solution`, or a table of `[state]` or `[state, action]` values.
        ax: The axes to draw on. By default they are new.

    Returns:
        The axes.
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
    """Draw minus the best value over two dimensions, as the textbook does for mountain car.

    Args:
        env: An environment whose observations have two bounded dimensions.
        agent: The agent whose estimates are drawn.
        agent_state: What it has learned: the `agent_state` of a `Run`.
        points: How many places are read along each dimension.
        ax: The axes to draw on. New or 3-D ones get a surface, and flat ones a map.

    Returns:
        The axes.
    """
    box = env.observation_space
    if not isinstance(box, Box) or len(box.low) != 2 or not np.isfinite(box).all():
        raise ConfigError("env: a cost-to-go plot needs observations of two bounded dimensions")
    x, y = np.meshgrid(*np.linspace(box.low, box.high, points).T)
    best = jax.vmap(lambda point: jnp.max(agent.values(env, agent_state, point)))
    cost = -np.asarray(jax.jit(best)(np.stack([x.ravel(), y.ravel()], 1))).reshape(x.shape)
    drawn = axes(ax, projection="3d")
    if drawn.name == "3d":
        drawn.plot_surface(x, y, cost, rcount=points, ccount=points, cmap="viridis")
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


def _values_and_greedy(env: Any, estimate: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """State values with NaN where the agent never acts, and a mask of the best actions."""
    model, greedy = model_of(env), None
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
    terminal = model.terminal
    shown = np.where(terminal | ~np.isfinite(table), np.nan, table)
    return shown, None if greedy is None else greedy & ~terminal[:, None]


def _draw_on_grid(ax: Axes, grid: Any, state_values: np.ndarray, greedy: Any) -> None:
    table = state_values.reshape(grid.cells.shape)
    colors = plt.get_cmap("viridis").with_extremes(bad="0.9")
    image = ax.imshow(table, cmap=colors, interpolation="nearest")
    draw_map(ax, grid, ~np.isnan(table))
    wide = table.shape[1] > 1.5 * table.shape[0]
    ax.figure.colorbar(image, ax=ax, label="value", location="bottom" if wide else "right")
    if table.size > MOST_MARKED_CELLS:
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
