"""Monte Carlo methods on blackjack (Sutton and Barto, chapter 5)."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import (
    PUBLISHED,
    SOLVED,
    Reproduced,
    exact,
    read_off,
    same,
    within,
)
from jaxrl_tab.reproductions.drawing import band, finish, panels

STICK_ON_20 = rl.envs.Blackjack.sticking_on(20)
HAND, HAND_VALUE = rl.envs.Blackjack.state(13, dealer=2, usable_ace=True), -0.277204
CARDS, SUMS = np.arange(1, 11), np.arange(12, 22)
# The lowest sum to stick on, by usable ace and the dealer's card.
BOOK_POLICY = np.array(
    [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]]
)


def figure_5_2(result: rl.Result) -> Reproduced:
    """Figure 5.2: blackjack's optimal policy and values, by Monte Carlo with exploring starts."""
    env, _ = result.components()
    tables = result.data.weights
    pooled = tables.mean("seed", skipna=False).values
    sticking = _by_hand((tables.argmax("action") == 0).mean("seed").values)

    figure, axes = panels(2, 2, figsize=(9, 7))
    for (left, right), ace, title in zip(
        axes, (1, 0), ("usable ace", "no usable ace"), strict=True
    ):
        shares = left.pcolormesh(CARDS, SUMS, sticking[ace].T, cmap="Blues", vmin=0, vmax=1.0)
        edge = BOOK_POLICY[ace] - 0.5, np.arange(11) + 0.5
        left.stairs(*edge, baseline=None, color="C1", linewidth=3, label="the book sticks above")
        left.legend(loc="upper right", fontsize="small")
        figure.colorbar(shares, label="share of runs that stick")
        values = right.pcolormesh(CARDS, SUMS, _by_hand(pooled.max(1))[ace].T, vmin=-1, vmax=1)
        figure.colorbar(values, label="mean learned value")
        for ax in (left, right):
            ax.set(title=title, xlabel="dealer showing", ylabel="player's sum", yticks=SUMS)
            ax.set_xticks(CARDS, ["A", *CARDS[1:]])

    deal, optimal = np.asarray(env.model().start), rl.planning.value_iteration(env)
    learned = rl.planning.evaluate_policy(env, pooled.argmax(1))
    planned = _by_hand(optimal.optimal_actions[:, 0])
    return figure, [
        same("planned policy", planned, BOOK_POLICY[..., None] <= SUMS, PUBLISHED),
        exact("planned value of a deal", deal @ optimal.values, "-0.043113"),
        # Some hands are near ties, so the learned policy is judged by what it earns.
        within(
            "the same, by the mean learned table", deal @ learned.values, -0.043113, 1e-3, SOLVED
        ),
    ]


def squared_error(env: rl.Environment, agent: rl.Agent, agent_state: Any) -> Any:
    return (agent.values(env, agent_state, jnp.int32(HAND)) - HAND_VALUE) ** 2


def figure_5_3(result: rl.Result) -> Reproduced:
    """Figure 5.3: ordinary and weighted importance sampling."""
    errors = rl.stats.curves(result, "squared_error")
    shown = np.unique(np.geomspace(1, 10_000, 81).round().astype(int))
    figure, ax = panels()
    for sampling in ("ordinary", "weighted"):
        band(ax, errors.sel(sampling=sampling, episode=shown), sampling)
    finish(ax, xscale="log", xlabel="episodes", ylabel="mean squared error", ylim=(-0.1, 5))

    truth = rl.planning.evaluate_policy(rl.envs.Blackjack(), STICK_ON_20).values[HAND]
    checks = [exact("true value of the hand", truth, str(HAND_VALUE))]
    for sampling, episode, in_figure in (
        ("ordinary", 10, 1.2),
        ("weighted", 10, 0.55),
        ("ordinary", 100, 0.1),
        ("weighted", 100, 0.1),
    ):
        what = f"{sampling}, squared error after {episode} episodes"
        checks += [
            read_off(what, errors.sel(sampling=sampling, episode=episode), in_figure, axis=4)
        ]
    return figure, checks


def _by_hand(by_state: Any) -> np.ndarray:
    """By usable ace, dealer's card and sum."""
    return by_state[:200].reshape(2, 10, 10)
