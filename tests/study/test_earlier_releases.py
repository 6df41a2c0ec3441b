"""Folders that earlier releases wrote, in format 1."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.store.folder import Store
from tests.own_components import Drift, Waves, weight_norm
from tests.study.support import assert_same_bits, contents

FIRST, THIRD, TASKS = (
    Path(__file__).with_name(name) for name in ("format-1", "release-0.3.0", "release-0.3.0-tasks")
)


def third_study():
    """What 0.3.0 ran into its folder, with two seeds and then with three."""
    agents = {
        "own": rl.agents.QLearning(features=Waves(count=4), alpha=rl.sweep([0.01, 0.1])),
        "tiles": rl.agents.Sarsa(features=rl.features.TileCoding(2, 2), initial_value=1.0),
    }
    options = {"seeds": 3, "steps": 40, "bins": 2, "metrics": [weight_norm], "keep": ["weights"]}
    return rl.Study(Drift(noise=0.1, max_episode_steps=10), agents, **options)


def test_the_first_release_still_loads():
    """The fixture is a two-step chain paying 1 then 2, learned by TD(0) for two episodes."""
    data = rl.load(FIRST).data
    assert data.weights.dims == ("alpha", "seed", "feature")
    assert (data.seed.values.tolist(), data.step.values.tolist()) == ([0, 1, 2], [2, 4])
    np.testing.assert_array_equal(data.episode_return, np.full((2, 3, 2), 3.0))
    np.testing.assert_array_equal(data.weights.sel(seed=2), [[1.25, 1.5, 0], [3, 2, 0]])
    assert_same_bits(xr.load_dataset(FIRST / "data.nc"), data)


@pytest.mark.quick_compile
def test_the_first_release_still_replays():
    assert rl.load(FIRST).replay(alpha=0.5, seed=1).reward.values.tolist() == [1, 2, 1, 2]


def test_a_folder_of_0_3_0_with_a_users_components_opens_whole(tmp_path):
    assert Store(THIRD).manifest().versions["jaxrl_tab"] == "0.3.0"
    result = rl.load(THIRD)
    assert (list(result), result.runs, result.missing) == (["own", "tiles"], 9, 0)
    for agent, data in result.items():
        assert_same_bits(data, xr.load_dataset(THIRD / "data.nc", group=agent))
    last = np.linalg.norm(result["own"].weights, axis=(-2, -1))
    np.testing.assert_allclose(result["own"].weight_norm[..., -1], last, rtol=1e-5)

    env, agent = result.components("own", alpha=0.1)
    assert (type(env), env.noise) == (Drift, 0.1)
    assert (type(agent.features), agent.features.count, agent.alpha) == (Waves, 4, 0.1)
    assert rl.stats.rank(result).runs.sum() == 9
    result.to_csv(tmp_path / "data.csv")
    with (tmp_path / "data.csv").open(newline="") as file:
        assert len(list(csv.DictReader(file))) == 9 * 2


def test_its_numbers_are_not_mixed_with_this_releases(tmp_path):
    before = contents(shutil.copytree(THIRD, tmp_path, dirs_exist_ok=True))
    with pytest.raises(
        rl.ConfigError, match=r"numerics version is 'that of jaxrl_tab 0.3.0' there"
    ):
        third_study().run(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_of_0_3_0_has_a_best_for_each_task_and_knows_its_ranges():
    """The fixture is SARSA at ε = 0 and 0.5 on the cliff and the windy grid."""
    found = rl.stats.best(rl.load(TASKS))
    assert [(one.setting, one.scored_by.name, one.edges) for one in found.values()] == [
        ({"env": "cliff", "epsilon": 0}, "mean reward", []),
        ({"env": "windy", "epsilon": 0}, "goals reached", []),
    ]
