"""REINFORCE on the short corridor (Sutton and Barto, chapter 13)."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Check, Reproduced, exact, simulated
from jaxrl_tab.reproductions.drawing import finish, panels

_BEST_CHANCE = 2 - math.sqrt(2)
_WINDOWS = (91, 110), (901, 1000)


def figure_13_1(result: rl.Result) -> Reproduced:
    """Figure 13.1: REINFORCE on the short corridor."""
    figure, ax = panels()
    checks = [
        exact("best return", _start_value(_BEST_CHANCE), "-11.657"),
        exact("return of ε-greedy right", _start_value(0.95), "-44", PUBLISHED),
        exact("return of ε-greedy left", _start_value(0.05), "-82", PUBLISHED),
    ]
    for power, recomputed in {
        12: ("-20", "-11.8"),
        13: ("-30", "-12.3"),
        14: ("-44", "-14.8"),
    }.items():
        returns = result.data.episode_return.sel(alpha=2.0**-power)
        checks += _draw_and_check(ax, returns, f"α = 1/{2**power}", recomputed)
    _finish(ax)
    return figure, checks


def figure_13_2(result: rl.Result) -> Reproduced:
    """Figure 13.2: a baseline speeds up REINFORCE."""
    figure, ax = panels()
    checks = []
    for agent, recomputed in {
        "with baseline": ("-11.9", "-11.9"),
        "no baseline": ("-30", "-12.3"),
    }.items():
        checks += _draw_and_check(ax, result[agent].episode_return, agent, recomputed)
    _finish(ax)
    return figure, checks


def _start_value(right: float) -> float:
    """The exact return of going right with this chance in every state."""
    policy = np.tile([1 - right, right], (4, 1))
    return float(rl.planning.evaluate_policy(rl.envs.ShortCorridor(), policy).values[0])


def _draw_and_check(
    ax: Axes, returns: xr.DataArray, label: str, recomputed: tuple[str, str]
) -> list[Check]:
    """By the median, as some runs collapse to a policy that never ends an episode."""
    low, median, high = returns.quantile([0.25, 0.5, 0.75], "seed", skipna=False)
    (line,) = ax.plot(returns.episode, median, label=label)
    ax.fill_between(returns.episode, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    checks = []
    for (first, last), reference in zip(_WINDOWS, recomputed, strict=True):
        runs = returns.sel(episode=slice(first, last)).mean("episode", skipna=False)
        what = f"{label}, median return in episodes {first}–{last}"
        checks.append(simulated(what, runs, reference, 500, np.median))
    return checks


def _finish(ax: Axes) -> None:
    ax.axhline(_start_value(_BEST_CHANCE), color="k", linestyle="--", linewidth=1, label="best")
    finish(ax, xlabel="episode", ylabel="return: median and quartiles", ylim=(-90, -5))
