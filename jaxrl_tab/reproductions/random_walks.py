"""Prediction on random walks (Sutton and Barto, chapters 6, 7, 9 and 12)."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Reproduced, exact, read_off, sampled
from jaxrl_tab.reproductions.drawing import band, draw_interval, finish, panels
from jaxrl_tab.reproductions.metrics import weight

FIT = "the best fit, as checked above"
LETTERS = ["A", "B", "C", "D", "E"]
ERROR_AND_ESTIMATES: dict[str, Any] = {"value_error": "value_error"}
ERROR_AND_ESTIMATES |= {letter: weight(state) for state, letter in enumerate(LETTERS, 1)}


def example_6_2(result: rl.Result) -> Reproduced:
    """Example 6.2: TD(0) and Monte Carlo on the five-state walk."""
    figure, (left, right) = panels(1, 2)
    estimates = result["TD"][LETTERS].sel(alpha=0.1).to_dataarray("state")
    for episode in (1, 10, 100):
        band(left, estimates.sel(episode=episode), f"after episode {episode}", marker="o")
    left.plot(LETTERS, np.arange(1, 6) / 6, "k--", label="true values")
    finish(left, xlabel="state", ylabel="value by TD, α = 0.1")
    for agent, style in (("TD", "-"), ("MC", "--")):
        for errors in result[agent].value_error:
            band(right, errors, f"{agent}, α = {errors.alpha.item()}", linestyle=style)
    finish(right, xlabel="episode", ylabel="RMS error over states", ylim=(0, 0.25))

    checks = []
    for agent, alpha, in_figure in (("TD", 0.05, 0.035), ("TD", 0.1, 0.055), ("MC", 0.01, 0.095)):
        errors = result[agent].value_error.sel(alpha=alpha, episode=100)
        checks += [read_off(f"{agent}, α = {alpha}, last error", errors, in_figure, axis=0.25)]
    return figure, checks


def figure_7_2(result: rl.Result) -> Reproduced:
    """Figure 7.2: n-step TD on the 19-state walk."""
    figure, ax = panels()
    for data in result.values():
        _plot_early_error(ax, data, "n", "n")

    errors = rl.stats.area_under_curve(result["short"], "value_error")
    lowest = ((1, 0.8, 0.347), (2, 0.6, 0.28), (4, 0.38, 0.267), (8, 0.22, 0.28))
    return figure, [
        exact("error before learning", errors.sel(alpha=0).mean(skipna=False), "0.5477"),
        *(
            read_off(f"n = {n}, α = {alpha}, error", errors.sel(n=n, alpha=alpha), error, axis=0.3)
            for n, alpha, error in lowest
        ),
    ]


def figure_9_1(result: rl.Result) -> Reproduced:
    """Figure 9.1: state aggregation on the 1000-state walk."""
    env, agent = result.components()
    fit = rl.planning.td_fixed_point(env, vars(agent)["features"], lam=1)
    states, weights = np.arange(1, 1001), result.data.weights
    estimates = weights.isel(feature=(states - 1) // 100).assign_coords(feature=states)

    figure, ax = panels()
    ax.plot(states, fit.true_values[states], "C3", label="true value")
    spread = rl.stats.tolerance_interval(estimates)
    draw_interval(ax, spread, "Monte Carlo: the median, and 90% of runs")
    finish(ax, xlabel="state", ylabel="value", ylim=(-1, 1))
    visits = ax.twinx()
    visits.fill_between(states, fit.shares[states], color="0.5", alpha=0.4)
    visits.set(ylabel="share of visits (grey)", ylim=(0, 0.0145))

    return figure, [
        exact("share of visits to state 500", fit.shares[500], "0.0137", PUBLISHED),
        exact("share of visits to state 501", fit.shares[501], "0.0017", PUBLISHED),
        exact("true value of state 1", fit.true_values[1], "-0.921960"),
        exact("error of the best fit", fit.value_error(fit.weights), "0.054377"),
        *(
            sampled(f"learned value of group {k + 1}", weights[:, k], fit.weights[k], source=FIT)
            for k in (0, 4, 9)
        ),
    ]


def figure_12_3(result: rl.Result) -> Reproduced:
    """Figure 12.3: the offline λ-return algorithm on the 19-state walk."""
    figure, ax = panels()
    _plot_early_error(ax, result.data, "lam", "λ")

    errors = rl.stats.area_under_curve(result, "value_error")
    return figure, [
        read_off("λ = 0.8, α = 0.36, error", errors.sel(lam=0.8, alpha=0.36), 0.26, axis=0.3)
    ]


def _plot_early_error(ax: Axes, data: xr.Dataset, field: str, symbol: str) -> None:
    errors = rl.stats.area_under_curve(data, "value_error")
    for value in errors[field].values:
        band(ax, errors.sel({field: value}), f"{symbol} = {value:g}")
    finish(ax, xlabel="α", ylabel="RMS error over the first 10 episodes", ylim=(0.25, 0.55))
    ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
