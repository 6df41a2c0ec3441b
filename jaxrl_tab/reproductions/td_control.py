"""Tabular control (Sutton and Barto, chapters 6 and 8)."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import Reproduced, exact, read_off, simulated
from jaxrl_tab.reproductions.drawing import band, finish, panels


def example_6_5(result: rl.Result) -> Reproduced:
    """Example 6.5: SARSA on the windy gridworld."""
    steps = rl.stats.curves(result, "episode_length").cumsum("episode", skipna=False)
    mean, spread = rl.stats.confidence_interval(steps), rl.stats.tolerance_interval(steps)
    env, _ = result.components()
    solution = rl.planning.value_iteration(env)

    figure, (left, right) = panels(1, 2)
    left.plot(mean.estimate, steps.episode, label="mean")
    left.fill_betweenx(steps.episode, spread.low, spread.high, alpha=0.2, label="90% of runs")
    finish(left, xlabel="time steps", ylabel="episodes", xlim=(0, None))
    rl.plot.values(env, solution, ax=right).set(title="optimal values and moves")

    return figure, [
        simulated("steps to end 170 episodes", steps.sel(episode=170), "8229", runs=500),
        exact("shortest path", -solution.values @ np.asarray(env.model().start), "15"),
    ]


def example_6_6(result: rl.Result) -> Reproduced:
    """Example 6.6: SARSA and Q-learning on the cliff."""
    env, _ = result.components("SARSA")
    layout: Any = [["curves", "SARSA"], ["curves", "Q-learning"]]
    figure, axes = plt.subplot_mosaic(
        layout, figsize=(11, 5), width_ratios=(5, 6), layout="constrained"
    )
    rl.plot.learning_curves(result, "episode_return", ax=axes["curves"]).set(ylim=(-100, -15))

    checks = []
    for agent, recomputed in (("SARSA", "-27.5"), ("Q-learning", "-50.7")):
        table = result[agent].weights.mean("seed", skipna=False)
        rl.plot.values(env, table, ax=axes[agent]).set(title=f"{agent}'s mean table", aspect="auto")
        returns = rl.stats.final_performance(result[agent], "episode_return", last=0.2)
        checks += [simulated(f"{agent}, return in episodes 401–500", returns, recomputed, runs=500)]
    return figure, checks


def figure_6_5(result: rl.Result) -> Reproduced:
    """Figure 6.5: maximization bias."""
    went_left = 100 * (rl.stats.curves(result, "episode_length") - 1)  # right takes one step
    figure, ax = panels()
    for agent in result:
        band(ax, went_left.sel(agent=agent), agent)
    ax.axhline(5, color="k", linestyle="--", linewidth=1, label="best with ε = 0.1")
    finish(ax, xlabel="episode", ylabel="% of runs that go left", ylim=(0, 100))

    checks = []
    for agent, episode, recomputed, in_figure in (
        ("Q-learning", 21, "94", 94),
        ("Q-learning", 300, "12.3", 12),
        ("double Q-learning", 300, "6.9", 7),
    ):
        what = f"{agent}, % left in episode {episode}"
        runs = went_left.sel(agent=agent, episode=episode)
        checks += [simulated(what, runs, recomputed, 10_000), read_off(what, runs, in_figure, 100)]
    return figure, checks


def dyna_maze(result: rl.Result) -> Reproduced:
    """Example 8.1: Dyna-Q on the maze."""
    figure, ax = panels()
    after_the_first = result.data.sel(episode=slice(2, None))
    rl.plot.learning_curves(after_the_first, "episode_length", ax=ax).set(ylim=(0, None))

    checks = []
    for n, recomputed in {0: ("668", "274"), 5: ("152", "23"), 50: ("40", "17")}.items():
        for episode, reference in zip((2, 5), recomputed, strict=True):
            steps = result.data.episode_length.sel(planning_steps=n, episode=episode)
            checks += [simulated(f"n = {n}, steps in episode {episode}", steps, reference, 200)]
    return figure, checks
