"""Control with tile coding on mountain car (Sutton and Barto, chapters 10 and 12).

Step sizes are given as in the book: α times the 8 tilings.
"""

import functools

import jax
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import Check, Reproduced, read_off, simulated, within
from jaxrl_tab.reproductions.drawing import panels

# Each recomputed value is a mean of 100 runs, with a standard error of at most 3.3.
_recomputed = functools.partial(simulated, runs=100, widest=18)
STEP_SIZE = "α × number of tilings"


def figure_10_1(result: rl.Result) -> Reproduced:
    """Figure 10.1: the cost-to-go that one run learns on mountain car."""
    env, agent = result.components()
    figure, axes = panels(2, 3, figsize=(11, 7.4), subplot_kw={"projection": "3d"})
    moments = [("step", 428), *(("episode", count) for count in (12, 104, 1000, 9000))]
    for ax, (unit, count) in zip(axes.flat, moments, strict=False):
        steps, episodes = (count, None) if unit == "step" else (None, count)
        run = rl.run(env, agent, jax.random.key(0), steps=steps, episodes=episodes, bins=12)
        rl.plot.cost_to_go(env, agent, run.agent_state, points=50, ax=ax)
        ax.set_title(f"{unit} {count}", y=0.97)
    axes[1, 2].remove()
    flat = figure.add_subplot(axes[1, 2].get_subplotspec())
    _plot_steps(result, flat)
    flat.set(box_aspect=1.25, anchor="E")  # clear of its neighbour's label
    flat.yaxis.set(label_position="right", ticks_position="right")

    starts = np.linspace((-0.6, 0), (-0.4, 0), 21)
    cost = -jax.vmap(lambda start: agent.values(env, run.agent_state, start).max())(starts).mean()
    taken = float(run.metrics["episode_length"][-1])
    return figure, [
        _recomputed("steps near episode 500", _steps_near(result.data, 500), "117.9"),
        within(
            "last cost-to-go from the start", cost, taken, taken / 10, "the steps that it takes"
        ),
    ]


def figure_10_2(result: rl.Result) -> Reproduced:
    """Figure 10.2: SARSA on mountain car, at three step sizes."""
    figure, ax = panels()
    _plot_steps(result, ax)
    ax.get_legend().set_title(STEP_SIZE, {"size": "small"})

    checks = []
    for alpha, episode, recomputed, in_figure in (
        (0.1, 100, "205", 200),
        (0.2, 100, "167", 165),
        (0.5, 100, "142", 142),
        (0.1, 500, "136.6", 135),
        (0.2, 500, "125.3", 125),
        (0.5, 500, "117.9", 117),
    ):
        data = result.data.sel(alpha=alpha)
        checks += _check_steps(f"α = {alpha}/8", data, episode, recomputed, in_figure)
    return figure, checks


def figure_10_3(result: rl.Result) -> Reproduced:
    """Figure 10.3: one-step and eight-step SARSA on mountain car."""
    figure, ax = panels()
    _plot_steps(result, ax)
    return figure, [
        _recomputed("n = 1, steps near episode 500", _steps_near(result["n = 1"], 500), "117.9"),
        *_check_steps("n = 8", result["n = 8"], 500, "109.4", 110),
    ]


def figure_10_4(result: rl.Result) -> Reproduced:
    """Figure 10.4: early learning by n-step SARSA on mountain car."""
    figure, ax = panels()
    rl.plot.sensitivity(result, "alpha", "episode_length", ax=ax)
    ax.set(xscale="linear", xlabel=STEP_SIZE, ylabel="mean steps in the first 50 episodes")
    ax.set(ylim=(210, 300))

    checks = []
    for n, alpha, recomputed in (
        (1, 1.4, "229.5"),
        (2, 1.1, "226.0"),
        (4, 0.85, "222.9"),
        (8, 0.57, "231.0"),
        (16, 0.33, "238.5"),
    ):
        steps = rl.stats.area_under_curve(result[f"n = {n}"].sel(alpha=alpha), "episode_length")
        checks += [_recomputed(f"n = {n}, α = {alpha}/8, mean steps", steps, recomputed)]
    return figure, checks


def figure_12_10(result: rl.Result) -> Reproduced:
    """Figure 12.10: early learning by SARSA(λ) with replacing traces on mountain car."""
    figure, ax = panels()
    rl.plot.sensitivity(result, "alpha", "episode_length", ax=ax)
    ax.set(xlabel=STEP_SIZE, ylabel="mean steps in the first 50 episodes", ylim=(170, 300))

    checks = []
    for lam, alpha, recomputed in (
        (0, 1.4, "229.5"),
        (0.68, 1.4, "204.1"),
        (0.84, 1.2, "193.7"),
        (0.92, 1.2, "181.2"),
        (0.96, 1.0, "180.3"),
        (0.98, 1.0, "187.4"),
        (0.99, 0.8, "195.5"),
    ):
        steps = rl.stats.area_under_curve(result.data.sel(lam=lam, alpha=alpha), "episode_length")
        checks += [_recomputed(f"λ = {lam}, α = {alpha}/8, mean steps", steps, recomputed)]
    return figure, checks


def figure_12_11(result: rl.Result) -> Reproduced:
    """Figure 12.11: four kinds of trace for SARSA(λ) on mountain car."""
    figure, ax = panels()
    rl.plot.sensitivity(result, "alpha", "episode_return", ax=ax)
    ax.set(xlabel=STEP_SIZE, ylabel="mean return in the first 20 episodes", ylim=(-550, -200))

    checks = []
    for trace, references in {
        "true online": ("-301", "-261", "-262"),
        "replacing": ("-375", "-275", "-261"),
        "clearing": ("-449", "-322", "-302"),
        "accumulating": ("-331",),
    }.items():
        returns = rl.stats.area_under_curve(result[trace], "episode_return")
        for alpha, recomputed in zip((0.4, 1.0, 1.4), references, strict=False):
            what = f"{trace}, α = {alpha}/8, mean return"
            checks += [_recomputed(what, returns.sel(alpha=alpha), recomputed)]
    return figure, checks


def _plot_steps(result: rl.Result, ax: Axes) -> None:
    ax.set(yscale="log", ylim=(95, 1000))
    rl.plot.learning_curves(result, "episode_length", ax=ax).set(ylabel="steps per episode")
    ax.set_yticks([100, 200, 400, 1000], ["100", "200", "400", "1000"])
    ax.yaxis.set_minor_formatter(NullFormatter())


def _steps_near(data: xr.Dataset, episode: int) -> xr.DataArray:
    """Each run's mean over the 20 episodes that are nearest."""
    last = min(episode + 10, data.sizes["episode"])
    return rl.stats.area_under_curve(data.sel(episode=slice(last - 19, last)), "episode_length")


def _check_steps(
    setting: str, data: xr.Dataset, episode: int, recomputed: str, in_figure: float
) -> list[Check]:
    what, steps = f"{setting}, steps near episode {episode}", _steps_near(data, episode)
    decade = in_figure * np.log(10)  # the logarithmic axis's length, at the scale of this height
    return [_recomputed(what, steps, recomputed), read_off(what, steps, in_figure, decade)]
