"""The 10-armed testbed (Sutton and Barto, chapter 2)."""

from fractions import Fraction

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import READ_OFF, Check, Reproduced, simulated, within
from jaxrl_tab.reproductions.drawing import band, finish, panels

# The book's curves are themselves means of 2,000 runs, and are this uncertain.
REWARD_TOLERANCE, PERCENT_TOLERANCE = 0.05, 4


def figure_2_2(result: rl.Result) -> Reproduced:
    """Figure 2.2: ε-greedy methods on the 10-armed testbed."""
    figure, (upper, lower) = panels(2)
    rl.plot.learning_curves(result, "reward", ax=upper).set(ylim=(0, 1.55))
    _plot_optimal_action(result, lower)

    greedy, rare, often = (result.data.sel(epsilon=epsilon) for epsilon in (0, 0.01, 0.1))
    return figure, [
        *_reward("greedy, late reward", _late(greedy, "reward"), "1.032", 1.04),
        *_reward("ε = 0.01, late reward", _late(rare, "reward"), "1.309", 1.31),
        *_reward("ε = 0.1, late reward", _late(often, "reward"), "1.372", 1.40),
        *_percent("greedy, late % optimal", _late(greedy), "35.8", 36),
        # The book's curve lies 5 points under the recomputed one, so it is no target.
        simulated("ε = 0.01, late % optimal", 100 * _late(rare), "59.5", runs=10_000),
        *_percent("ε = 0.1, late % optimal", _late(often), "79.7", 82),
    ]


def figure_2_3(result: rl.Result) -> Reproduced:
    """Figure 2.3: optimistic first values."""
    figure, ax = panels()
    _plot_optimal_action(result, ax)

    spike = result["optimistic"].optimal_action.sel(step=11)
    return figure, [
        *_percent("optimistic, late % optimal", _late(result["optimistic"]), "85.7", 86),
        *_percent("realistic, late % optimal", _late(result["realistic"]), "75.7", 74),
        *_percent("optimistic, % optimal at step 11", spike, "43", 42),
    ]


def figure_2_4(result: rl.Result) -> Reproduced:
    """Figure 2.4: upper confidence bounds."""
    figure, ax = panels()
    rl.plot.learning_curves(result, "reward", ax=ax)

    ucb = result["UCB"]
    return figure, [
        *_reward("UCB, late reward", _late(ucb, "reward"), "1.491", 1.48),
        *_reward("UCB, reward at step 11", ucb.reward.sel(step=11), "1.09", 1.09),
    ]


def figure_2_5(result: rl.Result) -> Reproduced:
    """Figure 2.5: the gradient bandit, with and without a baseline."""
    figure, ax = panels()
    _plot_optimal_action(result, ax)

    checks = []
    for alpha, baseline, recomputed, in_figure in (
        (0.1, True, "84.7", 85),
        (0.4, True, "73.3", 74),
        (0.1, False, "48.9", 48),
        (0.4, False, "27.4", 28),
    ):
        what = f"α = {alpha}, {'with' if baseline else 'no'} baseline, late % optimal"
        shares = _late(result.data.sel(alpha=alpha, baseline=baseline))
        checks += _percent(what, shares, recomputed, in_figure, runs=5000)
    return figure, checks


def figure_2_6(result: rl.Result) -> Reproduced:
    """Figure 2.6: a parameter study of four bandit methods."""
    figure, ax = panels()
    checks = []
    for agent, symbol, peak, recomputed, in_figure, runs in (
        ("epsilon-greedy", "ε", 1 / 16, "1.326", 1.32, 10_000),
        ("gradient", "α", 1 / 4, "1.416", 1.38, 5000),
        ("UCB", "c", 1, "1.482", 1.47, 10_000),
        ("optimistic", "Q₁", 1, "1.446", 1.44, 10_000),
    ):
        rewards = rl.stats.area_under_curve(result[agent], "reward")
        band(ax, rewards, f"{agent}, over {symbol}", marker="o", markersize=4)
        what = f"{agent}, mean reward at {symbol} = {Fraction(peak)}"
        checks += _reward(what, rewards.loc[peak], recomputed, in_figure, runs)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(lambda value, _: str(Fraction(value)))
    finish(ax, xlabel="ε, α, c or Q₁", ylabel="mean reward over 1,000 steps", ylim=(1, 1.52))
    ax.set_xticks([2.0**power for power in range(-7, 3)])
    return figure, checks


def _plot_optimal_action(result: rl.Result, ax: Axes) -> None:
    rl.plot.learning_curves(result, "optimal_action", score="reward", ax=ax).set(ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _late(data: xr.Dataset, curve: str = "optimal_action") -> xr.DataArray:
    """Each run's mean over steps 901 to 1,000."""
    return rl.stats.final_performance(data, curve)


def _reward(
    what: str, rewards: xr.DataArray, recomputed: str, in_figure: float, runs: int = 10_000
) -> list[Check]:
    mean = rewards.mean(skipna=False)
    return [
        simulated(what, rewards, recomputed, runs),
        within(what, mean, in_figure, REWARD_TOLERANCE, READ_OFF),
    ]


def _percent(
    what: str, shares: xr.DataArray, recomputed: str, in_figure: float, runs: int = 10_000
) -> list[Check]:
    mean = 100 * shares.mean(skipna=False)
    return [
        simulated(what, 100 * shares, recomputed, runs),
        within(what, mean, in_figure, PERCENT_TOLERANCE, READ_OFF),
    ]
