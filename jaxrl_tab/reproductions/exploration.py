"""Exploration that is directed by uncertainty, on the two tasks that defeat dithering."""

import numpy as np
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import SIMULATED, Reproduced, exact, sampled
from jaxrl_tab.reproductions.drawing import band, finish, panels

# The standard error of the reference regrets on RiverSwim, which are of 200 runs.
_REFERENCE_ERROR = 7
# For each variance of RLSVI's targets and size of the sea, the mean episodes to learn, to 3%.
_TIMES_TO_LEARN = {0.01: {10: 47, 20: 173, 30: 379}, 0.1: {10: 90, 20: 595}}


def river_swim(result: rl.Result) -> Reproduced:
    """Regret on RiverSwim."""
    regret = rl.stats.curves(result, "cumulative_regret")
    figure, ax = panels()
    for agent in result:
        dithers = agent.startswith("ε")  # its curve lies on that of the proof's bonus
        band(ax, regret.sel(agent=agent), agent, linestyle=":" if dithers else "-")
    finish(ax, xlabel="episode", ylabel="cumulative regret", yscale="log")

    episodic = rl.planning.finite_horizon(rl.envs.RiverSwim())
    continuing = rl.envs.RiverSwim(form="strehl", gamma=0.95, max_episode_steps=None)
    gain = rl.planning.average_reward(continuing).average_reward
    checks = [
        exact("Osband's form, best return", episodic.values[0], "3.397264"),
        exact("Strehl and Littman's form, best reward per step", gain, "668.807"),
    ]
    for agent, recomputed in (
        ("PSRL", 190),
        ("UCBVI", 28),
        ("UCBVI, the proof's bonus", 3354),
        ("Hoeffding Q-learning", 1339),
    ):
        what = f"{agent}, regret in 1000 episodes"
        total = regret.sel(agent=agent, episode=1000)
        checks += [sampled(what, total, recomputed, 2 * _REFERENCE_ERROR, SIMULATED)]
    return figure, checks


def deep_sea() -> Reproduced:
    """Episodes to learn DeepSea, as it grows."""
    figure, ax = panels()
    checks = []
    for variance, references in _TIMES_TO_LEARN.items():
        agent, times = rl.agents.RLSVI(noise=variance**0.5, horizon=30), []
        for size, reference in references.items():
            times += [_time_to_learn(agent, size, episodes=2 * reference)]
            what = f"σ² = {variance}, size {size}, episodes to learn"
            checks += [sampled(what, times[-1], reference, 0.03 * reference, SIMULATED)]
        band(ax, xr.concat(times, "size"), f"RLSVI, σ² = {variance}", marker="o")

    sizes = np.arange(5, 15)
    ax.plot(sizes, 2.0**sizes, "k--", linewidth=1, label="random play's first success")
    finish(ax, xlabel="size", ylabel="episodes to learn", yscale="log")
    return figure, checks


def _time_to_learn(agent: rl.Agent, size: int, episodes: int) -> xr.DataArray:
    """By seed, the first episode at which under 90% of all so far have missed the treasure."""
    env = rl.envs.DeepSea(size=size)
    study = rl.Study(env, agent, seeds=16, episodes=episodes, bins=episodes, metrics=[])
    has_found = study.run(progress=False).data.episode_return > 0.5
    has_learned = 10 * has_found.cumsum("episode") > has_found.episode
    first = has_learned.idxmax("episode").where(has_learned.any("episode"))
    return first.assign_coords(size=size)
