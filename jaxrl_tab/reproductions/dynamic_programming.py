"""Policy iteration and value iteration (Sutton and Barto, chapter 4). Neither needs a study."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import READ_OFF, Reproduced, exact, same
from jaxrl_tab.reproductions.drawing import finish, panels


def figure_4_2() -> Reproduced:
    """Figure 4.2: policy iteration on Jack's car rental."""
    env = rl.envs.CarRental()
    policies: list[Any] = [np.full(21 * 21, env.most_moved)]  # the action that moves no car
    for _ in range(5):
        solution = rl.planning.evaluate_policy(env, policies[-1])
        policies.append(solution.action_values.argmax(1))
    moved = np.reshape(policies, (-1, 21, 21)) - env.most_moved
    values = solution.values.reshape(21, 21)

    figure, axes = panels(2, 3, figsize=(10, 6.2))
    colors = plt.get_cmap("RdBu_r", 11)
    for number, ax in enumerate(axes.flat[:5]):
        image = ax.imshow(moved[number], colors, vmin=-5.5, vmax=5.5, origin="lower")
        ax.set_title(f"policy {number}")
    figure.colorbar(image, ax=axes[0, 2], label="cars moved from first to second")
    figure.colorbar(axes[1, 2].imshow(values, origin="lower"), label="value")
    axes[1, 2].set_title("values of policy 4")
    ticks = range(0, 21, 5)
    plt.setp(axes, xlabel="cars at second site", xticks=ticks, yticks=ticks)
    plt.setp(axes[:, 0], ylabel="cars at first site")

    changes = np.diff(moved, axis=0).any((1, 2)).sum()
    when_full = [5, 5, 5, 5, 4, 4, 3, 3, 3, 3, 2, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0]
    when_empty = [0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -2, -2, -2, -3, -3, -3, -3, -3, -4, -4, -4]
    return figure, [
        exact("changes of policy", changes, "4", READ_OFF),
        exact("value with no cars", values[0, 0], "421.4141"),
        exact("value with 10 and 10", values[10, 10], "574.9483"),
        exact("value with 20 and 20", values[20, 20], "636.9896"),
        same("moves from a full first site", moved[-1, 20], when_full),
        same("moves to an empty first site", moved[-1, 0], when_empty),
    ]


def figure_4_3() -> Reproduced:
    """Figure 4.3: value iteration on the gambler's problem."""
    env, capital = rl.envs.Gambler(win_probability=0.4), np.arange(1, 100)
    solution = rl.planning.value_iteration(env)
    values, optimal = solution.values, solution.optimal_actions
    smallest = optimal.argmax(1)

    figure, (upper, lower) = panels(2)
    for sweeps in (1, 2, 3):
        early = rl.planning.finite_horizon(env, sweeps).values
        upper.plot(capital, early[capital], linewidth=1, label=f"sweep {sweeps}")
    upper.plot(capital, values[capital], "k", label="final values")
    finish(upper, xlabel="capital", ylabel="value")
    lower.bar(capital, smallest[capital], width=1, label="smallest optimal stake")
    rows, stakes = np.nonzero(optimal[capital])
    lower.plot(capital[rows], stakes, "k.", markersize=3, label="every optimal stake")
    finish(lower, xlabel="capital", ylabel="stake")

    known = {1: "0.002066", 10: "0.043463", 50: "0.400000", 51: "0.403098", 99: "0.964333"}
    stake = np.arange(env.num_actions)
    return figure, [
        *(exact(f"value of {held}", values[held], value) for held, value in known.items()),
        same("optimal stakes at 51", optimal[51], np.isin(stake, [1, 49])),
        same("optimal stakes at 64", optimal[64], np.isin(stake, [11, 14, 36])),
        same("stakes at 25, 50 and 75", smallest[[25, 50, 75]], [25, 50, 25], READ_OFF),
    ]
