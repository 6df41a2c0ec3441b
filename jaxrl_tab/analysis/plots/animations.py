"""Animations of what a run did."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from jaxrl_tab.analysis.plots.drawing import axes
from jaxrl_tab.analysis.plots.maps import MOST_MARKED_CELLS, draw_map, grid_of
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.envs import OctopusArm
from jaxrl_tab.envs.mountain_car import GOAL, LEFT_WALL, MountainCar

_MOST_FRAMES = 300


def animation(
    env: Environment, replay: xr.Dataset, episode: int | None = None, *, ax: Axes | None = None
) -> FuncAnimation:
    """Animate one episode of a replay, to see what an agent did.

    A gridworld, mountain car and the octopus arm are drawn as they are, and any other world as its
    observations over time. A long episode skips steps.

    Args:
        env: The environment of the run, which `Result.components` gives.
        replay: The steps that `Result.replay` gives.
        episode: Its number, counted from 1. By default it is the last that ended.
        ax: The axes to draw on. By default they are new.

    Returns:
        A matplotlib animation, which `.save("run.gif")` writes.
    """
    steps = episode_of(replay, episode)
    path = np.concatenate([steps.observation.values, steps.next_observation.values[-1:]])
    if isinstance(env, OctopusArm):
        return arm_animation(path, env, ax=ax)
    returns = np.concatenate([[0], np.cumsum(steps.reward.values, dtype=float)])
    ax = axes(ax)
    show = _stage(ax, env, path)

    def draw(step: int) -> Any:
        show(step)
        title = f"episode {int(steps.episode[0])}, step {step}, return {returns[step]:g}"
        return [ax.set_title(title, loc="left", fontsize="medium")]

    return _played(ax, draw, len(path))


def episode_of(replay: xr.Dataset, episode: int | None = None) -> xr.Dataset:
    """The steps of one episode, by default the last that ended."""
    numbers = replay.episode.values
    if episode is None:
        ended = numbers[(replay.terminated | replay.truncated).values]
        episode = ended[-1] if len(ended) else numbers[-1]
    if episode not in numbers:
        raise ConfigError(f"episode: the replay has {numbers[0]} to {numbers[-1]}; got {episode}")
    return replay.isel(step=numbers == episode)


def arm_animation(
    observations: Any, env: OctopusArm | None = None, *, ax: Axes | None = None
) -> FuncAnimation:
    """Animate the octopus arm through some of its observations.

    Args:
        observations: The `[step, 88]` observations, in order.
        env: The arm, if its target is to be marked.
        ax: The axes to draw on. By default they are new.

    Returns:
        A matplotlib animation, which `.save("arm.gif")` writes.
    """
    with naming("observations"):
        observations = fields.as_array(observations)
    if observations.shape[1:] != (88,) or not len(observations):
        raise ConfigError(f"observations: must have shape (steps, 88); got {observations.shape}")
    masses, ax = observations.reshape(-1, 2, 11, 4)[..., :2], axes(ax)
    upper, lower = masses[:, 0], masses[:, 1]
    outlines = np.stack([upper[:, :-1], upper[:, 1:], lower[:, 1:], lower[:, :-1]], axis=2)
    segments = outlines[0].tolist()
    arm = PolyCollection(segments, facecolor="salmon", edgecolor="darkred")
    ax.add_collection(arm)
    ax.update_datalim(masses.reshape(-1, 2))
    if env is not None:
        ax.plot(env.target_x, env.target_y, "k*", markersize=10)
    ax.margins(0.08)
    ax.set(aspect="equal", xlabel="x", ylabel="y")

    def draw(step: int) -> list[Any]:
        arm.set_verts(outlines[step])
        return [arm, ax.set_title(f"Step {step}")]

    return _played(ax, draw, len(outlines))


def _played(ax: Axes, draw: Callable[[int], Any], steps: int) -> FuncAnimation:
    """`draw` at each step, or at evenly spaced ones if there are many."""
    frames = np.unique(np.linspace(0, steps - 1, _MOST_FRAMES).round().astype(int))
    interval = int(np.clip(5000 / len(frames), 40, 250))
    return FuncAnimation(ax.figure.figure, draw, frames.tolist(), interval=interval)


def _stage(ax: Axes, env: Environment, path: np.ndarray) -> Callable[[int], None]:
    """Draw the scene, and give the function that shows the agent at a step."""
    if (grid := grid_of(env)) is not None:
        draw_map(ax, grid, np.zeros(grid.cells.shape, bool))
        if grid.cells.size <= MOST_MARKED_CELLS:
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
