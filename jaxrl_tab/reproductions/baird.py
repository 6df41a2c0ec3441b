"""Baird's counterexample (Sutton and Barto, chapter 11)."""

from typing import Any

import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import READ_OFF, Reproduced, exact, sampled, within
from jaxrl_tab.reproductions.drawing import band, finish, panels
from jaxrl_tab.reproductions.metrics import weight

WEIGHTS = [f"w{number}" for number in range(1, 9)]
ERROR_AND_WEIGHTS: dict[str, Any] = {"value_error": "value_error"}
ERROR_AND_WEIGHTS |= {name: weight(index) for index, name in enumerate(WEIGHTS)}


def figure_11_2(result: rl.Result) -> Reproduced:
    """Figure 11.2: off-policy TD and its expected update diverge on Baird's counterexample."""
    env = rl.envs.Baird()
    features = rl.features.Matrix(env.feature_matrix)
    update = rl.planning.td_fixed_point(env, features, env.target, behavior=env.behavior)
    sweeps = [env.initial_weights]
    for _ in range(1000):
        sweeps.append(sweeps[-1] + 0.01 * (update.b - update.a @ sweeps[-1]))

    figure, (left, right) = panels(1, 2, sharey=True)
    for name, label in (("w8", "w8"), ("w1", "w1, like w2 to w6"), ("w7", "w7")):
        band(left, result.data[name], label)
        right.plot(np.array(sweeps)[:, WEIGHTS.index(name)], label=label)
    finish(left, title="semi-gradient off-policy TD", xlabel="step", ylabel="weight")
    finish(right, title="semi-gradient DP", xlabel="sweep")

    checks = []
    for name, recomputed, in_figure, mean_by_td in (
        ("w1", "114.433716", 115, 113.322),
        ("w7", "6.850030", 7, 6.818),
        ("w8", "335.001209", 335, 331.602),
    ):
        by_dp, by_td = sweeps[-1][WEIGHTS.index(name)], result.data[name].sel(step=1000)
        checks += [
            exact(f"DP, last {name}", by_dp, recomputed),
            within(f"DP, last {name}", by_dp, in_figure, 0.03 * 335, READ_OFF),
            sampled(f"TD, last {name}", by_td, mean_by_td),
        ]
    return figure, checks
