"""Gaussian-process TD learning in a maze, after Engel, Mannor and Meir (ICML 2005)."""

from typing import Any

import jax
import numpy as np
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import SIMULATED, Reproduced, sampled

TRIALS, TRIAL_STEPS = 20, 100


def gp_maze(result: rl.Result) -> Reproduced:
    """GPTD on the maze: the posterior of one run, and how fast all runs learn."""
    env, agent = result.components()
    # A study keeps no dictionaries, so each run is made again.
    keys = [jax.random.key(seed) for seed in result.data.seed.values]
    learned = [rl.run(env, agent, key, episodes=100, bins=1).agent_state for key in keys]
    trials = [_trials(env, agent, state, key) for state, key in zip(learned, keys, strict=True)]
    paths, going = map(np.array, zip(*trials, strict=True))

    figure = rl.plot.posterior(env, agent, learned[0])  # type: ignore[arg-type]
    mean, spread = figure.axes[:2]
    for path, live in zip(paths[0, :5], going[0], strict=False):
        mean.plot(*path[: live.sum() + 1].T, color="white", linewidth=0.8)
    grid = figure.add_gridspec(1, 3)
    for ax, place in ((mean, grid[0]), (spread, grid[1])):
        ax.set(subplotspec=place, xlabel="x")
    mean.set(title="Mean, and five greedy paths", ylabel="y")
    rl.plot.learning_curves(result, "episode_length", ax=figure.add_subplot(grid[2]))
    figure.set_size_inches(12, 3.8)

    arrivals = xr.DataArray(100 * (1 - going[..., -1].mean(1)), dims="seed")
    steps = xr.DataArray(going[..., :-1].sum(2).mean(1), dims="seed")
    return figure, [
        sampled("% of greedy trials that arrive", arrivals, 96, 0.5, SIMULATED),
        sampled("steps in a greedy trial", steps, 22, 0.5, SIMULATED),
    ]


@jax.jit
def _trials(
    env: rl.Environment, agent: rl.Agent, agent_state: Any, key: jax.Array
) -> tuple[Any, Any]:
    """By trial of the greedy policy and by step: the position, and whether it is yet to arrive."""

    def step(now: Any, key: jax.Array) -> Any:
        position, going = now
        action = agent.values(env, agent_state, position).argmax()
        following, _, _, arrived = env.step(key, position, action)
        return (following, going & ~arrived), now

    def trial(keys: jax.Array) -> Any:
        return jax.lax.scan(step, (env.reset(keys[0])[0], True), keys)[1]

    unused = jax.random.fold_in(key, 2**31)  # apart from the streams that the run drew on
    return jax.vmap(trial)(jax.random.split(unused, (TRIALS, TRIAL_STEPS + 1)))
