"""A user's agent, environment, dense features and metric go wherever ours do."""

import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.study_files import load_study

STUDY = """
steps = 200
bins = 4
metrics = ["tests.own_components:weight_norm"]
keep = ["weights"]

[env]
name = "tests.own_components:Drift"
noise = [0.05, 0.2]

[agent]
name = "tests.own_components:ClippedTD"
features = {{ name = "tests.own_components:Waves", scale = [3, 5] }}
alpha = 0.002
limit = {limits}
"""


def study(folder, seeds, limits):
    (folder / "mine.toml").write_text(STUDY.format(limits=limits))
    return load_study(folder / "mine.toml", seeds)


@pytest.mark.usefixtures("unedited_code")
def test_they_sweep_store_resume_and_replay_with_the_same_bits(tmp_path):
    out = tmp_path / "out"
    alone = study(tmp_path, [17], [0.5]).run().data
    study(tmp_path, 3, [0.5, 2]).run(out)
    study(tmp_path, 180, [0.5, 2]).run(out)
    stored = rl.load(out)
    assert stored.data.weight_norm.shape == (2, 2, 2, 180, 4)
    assert len(np.unique(stored.data.weight_norm.sel(seed=0, step=200))) == 8
    xr.testing.assert_equal(stored.data, study(tmp_path, 180, [0.5, 2]).run(workers=1).data)
    xr.testing.assert_equal(stored.data.sel(seed=[17], limit=[0.5]), alone)

    one = {"noise": 0.2, "scale": 5, "limit": 2, "seed": 17}
    rewards = stored.replay(**one).reward
    np.testing.assert_allclose(
        np.reshape(rewards.values, (4, 50)).mean(1), stored.data.reward.sel(one)
    )
