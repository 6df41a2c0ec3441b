"""Planning with a learned model (Sutton and Barto, sections 8.3 and 8.4)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Reproduced, simulated, within
from jaxrl_tab.reproductions.drawing import band, finish, panels

_SHORT_PATH = 16  # the shortest has 14 steps


def figure_8_4(result: rl.Result) -> Reproduced:
    """Figure 8.4: Dyna-Q and Dyna-Q+ on the blocking maze."""
    return _changing_maze(result, {"Dyna-Q": ("43", "76"), "Dyna-Q+": ("61", "134")})


def figure_8_5(result: rl.Result) -> Reproduced:
    """Figure 8.5: Dyna-Q and Dyna-Q+ on the shortcut maze."""
    return _changing_maze(result, {"Dyna-Q": ("122", "286"), "Dyna-Q+": ("136", "365")})


def _changing_maze(result: rl.Result, recomputed: dict[str, tuple[str, str]]) -> Reproduced:
    """`recomputed` has each agent's exits by the time of the change, and by the end."""
    env: Any = result.components("Dyna-Q")[0]
    (change,), (figure, ax), checks = env.at, panels(), []
    for agent, references in recomputed.items():
        exits = result[agent].terminations.cumsum("step")
        band(ax, exits, agent)
        for step, reference in zip((change, int(exits.step[-1])), references, strict=True):
            what = f"{agent}, reward in {step:,} steps"
            checks += [simulated(what, exits.sel(step=step), reference, runs=300)]
    ax.axvline(change, color="k", linestyle="--", linewidth=1, label="the wall changes")
    finish(ax, xlabel="time steps", ylabel="cumulative reward", xlim=(0, None), ylim=(0, None))
    return figure, checks


def has_short_path(env: rl.Environment, agent: rl.Agent, agent_state: Any) -> Any:
    """The metric that is 1 if the first greedy actions lead out of a maze in at most 16 steps."""
    model = env.model()

    def move(_: Any, state: Any) -> Any:
        action = agent.values(env, agent_state, state).argmax()
        return jnp.where(model.terminal[state], state, model.next_state[state, action, 0])

    end = jax.lax.fori_loop(0, _SHORT_PATH, move, model.start_states[0])
    return model.terminal[end].astype(float)


def example_8_4(result: rl.Result) -> Reproduced:
    """Example 8.4: prioritized sweeping and Dyna-Q on the maze."""
    dyna: Any = result.components("Dyna-Q")[1]
    made = {
        "Dyna-Q": (dyna.planning_steps + 1) * result["Dyna-Q"].episode_length.cumsum("episode"),
        "prioritized sweeping": result["prioritized sweeping"].updates,
    }
    needed = {agent: _when_first(made[agent], result[agent].has_short_path) for agent in made}

    figure, ax = panels()
    for agent, updates in needed.items():
        solved = 100 * np.arange(1, updates.size + 1) / updates.size
        ax.step(np.sort(updates), solved, where="post", label=agent)
    finish(ax, xlabel="updates", ylabel="% of runs with a short path", xscale="log", ylim=(0, 100))

    checks = [
        simulated(f"{agent}, median updates", needed[agent], reference, 500, np.median)
        for agent, reference in (("Dyna-Q", "5.8e3"), ("prioritized sweeping", "9e2"))
    ]
    gain = checks[0].ours / checks[1].ours
    return figure, [*checks, within("ratio of the medians, 5 to 10", gain, 7.5, 2.5, PUBLISHED)]


def _when_first(updates: xr.DataArray, has_path: xr.DataArray) -> xr.DataArray:
    """Each run's updates by the first episode that ends with a path, or infinity if none does."""
    return updates.where(has_path > 0, np.inf).min("episode", skipna=False)
