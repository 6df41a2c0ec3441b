"""Metrics whose values are arrays, or sums over the whole run."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxrl_tab as rl
from tests.study.support import cliff

pytestmark = pytest.mark.quick_compile(fused=True)


def table(env, agent, state):
    return agent.weights(state)


def corner(env, agent, state):
    return agent.weights(state)[:2, :2]


def best_values(env, agent, state, reference):
    return agent.weights(state).max(1)


def turns(env, env_state, step, reference):
    return jnp.arange(4) == step.action


def pay(env, env_state, step, reference):
    return step.reward


def test_arrays_are_labelled_stored_and_agree_with_the_steps_that_were_taken(tmp_path):
    own = [
        rl.Metric("best", at_bin_end=best_values, axes="cell"),
        rl.Metric("turns", each_step=turns),
        rl.Metric("paid", each_step=pay, cumulative=True),
    ]
    study = cliff(seeds=2, metrics=["value_table", "visit_counts", table, corner, *own])
    result = study.run(tmp_path)
    assert {name: one.dims[2:] for name, one in result.data.items() if one.ndim > 2} == {
        **dict.fromkeys(["value_table", "visit_counts", "table"], ("state", "action")),
        "best": ("cell",),
        "turns": ("action",),
        "corner": ("corner_axis_0", "corner_axis_1"),
        "weights": ("action",),
    }

    run, steps = result.one_run(seed=1), result.replay(seed=1)
    np.testing.assert_array_equal(run.value_table[-1], run.weights)
    np.testing.assert_array_equal(run.best, run.table.max("action"))
    np.testing.assert_array_equal(run.paid, steps.reward.cumsum()[74::75])
    np.testing.assert_allclose(run.turns, np.eye(4)[steps.action].reshape(4, 75, 4).mean(1), 1e-6)
    counts = np.zeros((48, 4), int)
    np.add.at(counts, (steps.observation[:150], steps.action[:150]), 1)
    np.testing.assert_array_equal(run.visit_counts.sel(step=150), counts)

    xr.testing.assert_identical(rl.load(tmp_path).data, result.data)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "data.nc"), result.data)
    result.to_csv(tmp_path / "data.csv")
    rows = pd.read_csv(tmp_path / "data.csv")
    assert (len(rows), "paid" in rows, "table" in rows) == (2 * 4, True, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 10**7, "bins": 300}, "the study needs at least .* of memory"),
        ({"metrics": {"huge": lambda *_: jnp.zeros(10**9)}}, "huge has 1,000,000,000 entries"),
        ({"metrics": rl.Metric("m", best_values, axes=("a", "b"))}, r"m.at_bin_end: .*\[48\]"),
        ({"metrics": rl.Metric("m", best_values, axes=("a", "a"))}, "axes must be distinct names"),
        ({"metrics": rl.Metric("m", best_values, cumulative=True)}, "only each_step can be"),
        (
            {
                "env": rl.envs.MountainCar(),
                "agent": rl.agents.QLearning(features=rl.features.Fourier()),
            },
            "value_table.* needs discrete states",
        ),
    ],
)
def test_what_cannot_be_recorded_is_refused_before_it_runs(options, message):
    with pytest.raises(rl.ConfigError, match=message):
        cliff(**{"metrics": "value_table"} | options).plan()
