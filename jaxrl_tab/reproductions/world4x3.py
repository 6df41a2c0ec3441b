"""Learning in the 4×3 world (Russell and Norvig's chapter on reinforcement learning)."""

import functools
from typing import Any

import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Reproduced, exact, simulated
from jaxrl_tab.reproductions.drawing import band, draw_interval, finish, panels
from jaxrl_tab.reproductions.metrics import weight

WORLD = rl.envs.World4x3()
UTILITIES = {(3, 3): "0.918", (1, 3): "0.812", (1, 1): "0.705", (3, 2): "0.660", (2, 1): "0.655"}
ERROR_AND_UTILITIES: dict[str, Any] = {"value_error": "value_error"}
ERROR_AND_UTILITIES |= {f"U{x}{y}": weight(WORLD.state(x, y)) for x, y in UTILITIES}


def passive(result: rl.Result) -> Reproduced:
    """The 4×3 world: passive learning by direct estimation, ADP and TD."""
    truth = rl.planning.value_iteration(WORLD).values
    figure, (left, right) = panels(1, 2)
    checks = []
    for (x, y), published in UTILITIES.items():
        utility = truth[WORLD.state(x, y)]
        band(left, result["ADP"][f"U{x}{y}"], f"({x}, {y})")
        left.axhline(utility, color="k", linestyle=":", linewidth=0.8)
        checks += [exact(f"true utility of ({x}, {y})", utility, published, PUBLISHED)]
    finish(left, xlabel="trial", ylabel="ADP's estimate (dotted: true utility)", ylim=(0, 1))

    for agent, recomputed in (("direct", "0.033"), ("ADP", "0.027"), ("TD", "0.048")):
        errors = result[agent].U11 - truth[WORLD.state(1, 1)]
        squared = rl.stats.confidence_interval(errors**2)[["estimate", "low", "high"]]
        draw_interval(right, squared.clip(0) ** 0.5, agent)
        what = f"{agent}, RMS error of U(1, 1) after 100 trials"
        checks += [simulated(what, errors.sel(episode=100), recomputed, 300, _root_mean_square)]
    finish(right, xlabel="trial", ylabel="RMS error of U(1, 1)", ylim=(0, 0.6))
    return figure, checks


def active(result: rl.Result) -> Reproduced:
    """The 4×3 world: a greedy and an exploring ADP agent."""
    figure, ax = panels()
    losses = rl.stats.curves(result, "policy_loss")
    for agent in result:
        middle = rl.stats.tolerance_interval(losses.sel(agent=agent), coverage=0.5)
        draw_interval(ax, middle, f"{agent}: the median, and half of runs", marker=".")
    ax.axhline(0.235, color="k", linestyle=":", label="where the book's greedy run ends")
    finish(ax, xlabel="trial", ylabel="policy loss", ylim=(-0.02, 1))

    checks = []
    for agent, trial, percent, recomputed in (
        ("greedy", 100, 25, "0.02"),
        ("greedy", 100, 50, "0.235"),
        ("greedy", 100, 75, "0.46"),
        ("exploring", 20, 50, "0.014"),
        ("exploring", 20, 90, "0.197"),
        ("exploring", 100, 50, "0.000"),
        ("exploring", 100, 90, "0.037"),
    ):
        what = f"{agent}, {percent}th percentile of loss after {trial} trials"
        percentile = functools.partial(np.percentile, q=percent, method="nearest")
        runs = losses.sel(agent=agent, episode=trial)
        checks += [simulated(what, runs, recomputed, 500, percentile)]
    return figure, checks


def _root_mean_square(errors: np.ndarray) -> float:
    return np.sqrt(np.mean(errors**2))
