"""Pictures of a Gaussian-process posterior."""

from typing import Any

import jax
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from jaxrl_tab import kernels
from jaxrl_tab.agents.gaussian_process import GPAgent
from jaxrl_tab.analysis.plots.drawing import axes
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.envs import ContinuousMaze

_CELLS_ACROSS = 60
_AT_ONCE = _CELLS_ACROSS  # observations, which bounds the memory that a large dictionary needs


def posterior_band(points: Any, mean: Any, variance: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a posterior over one dimension: its mean, with two standard deviations on each side.

    Args:
        points: The `[point]` places, in any order.
        mean: The `[point]` posterior mean.
        variance: The `[point]` posterior variance.
        ax: The axes to draw on. By default they are new.

    Returns:
        The axes.
    """
    points, mean, variance = map(np.ravel, (points, mean, variance))
    if not len(points) == len(mean) == len(variance):
        sizes = f"{len(points)}, {len(mean)} and {len(variance)}"
        raise ConfigError(f"points, mean, variance: must be equally long; got {sizes}")
    order, ax = np.argsort(points), axes(ax)
    points, mean, reach = points[order], mean[order], 2 * np.sqrt(variance[order])
    (line,) = ax.plot(points, mean, label="mean")
    style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
    ax.fill_between(points, mean - reach, mean + reach, label="± 2 standard deviations", **style)
    ax.legend()
    return ax


def posterior(env: Environment, agent: GPAgent, state: Any) -> Figure:
    """Draw an agent's posterior over state values; for action values, that of the best action.

    Discrete states and one bounded dimension give a band. Two give maps of the mean and the spread.

    Args:
        env: The environment that the agent learned in.
        agent: A Gaussian-process agent.
        state: What it has learned: the `agent_state` of a `Run`.

    Returns:
        The figure.
    """
    if not isinstance(agent, GPAgent):
        raise ConfigError(f"agent: {type(agent).__name__} has no posterior")
    space = env.observation_space
    if isinstance(space, Discrete):
        observations: Any = np.arange(space.size)
    elif len(space.low) <= 2 and np.isfinite(space).all():
        edges = np.linspace(space.low, space.high, _CELLS_ACROSS + 1).T
        centres = np.meshgrid(*(edges[:, 1:] + edges[:, :-1]) / 2)
        observations = np.stack(centres, -1).reshape(-1, len(edges))
    else:
        raise ConfigError(
            f"env: {type(env).__name__} is not within bounds in one or two dimensions"
        )

    mean, variance = _state_values(env, agent, state, observations)
    if isinstance(space, Discrete) or len(space.low) == 1:
        figure, ax = plt.subplots(layout="constrained")
        posterior_band(observations, mean, variance, ax=ax).set(xlabel="state", ylabel="value")
        return figure
    figure, pair = plt.subplots(1, 2, figsize=(9.6, 4), sharey=True, layout="constrained")
    maps = {"Mean": (mean, "viridis"), "Standard deviation": (np.sqrt(variance), "magma")}
    for ax, (title, (values, colours)) in zip(pair, maps.items(), strict=True):
        figure.colorbar(ax.pcolormesh(*edges, values.reshape(_CELLS_ACROSS, -1), cmap=colours))
        ax.set(title=title, xlabel="observation[0]")
        if isinstance(env, ContinuousMaze):
            _draw_maze(ax, env)
    pair[0].set(ylabel="observation[1]")
    return figure


def _state_values(env: Environment, agent: GPAgent, state: Any, observations: Any) -> Any:
    def at(observation: Any) -> tuple[Any, Any]:
        mean, variance = agent.posterior(env, state, observation)
        if not mean.ndim:
            return mean, variance
        best = kernels.greedy(mean, env.legal_actions(observation)).argmax()
        return mean[best], variance[best]

    everywhere = jax.jit(lambda points: jax.lax.map(at, points, batch_size=_AT_ONCE))
    return jax.device_get(everywhere(observations))


def _draw_maze(ax: Axes, env: ContinuousMaze) -> None:
    ax.add_collection(LineCollection(list(env.walls.reshape(-1, 2, 2)), color="white", linewidth=4))
    size = env.goal[2:] - env.goal[:2]
    ax.add_patch(Rectangle(env.goal[:2], *size, fill=False, edgecolor="red", linewidth=2))
    ax.plot(*env.start, "o", color="white", markeredgecolor="black")
