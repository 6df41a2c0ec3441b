"""A run with very long curves costs what those curves do."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile


def test_one_seed_with_100000_bins():
    env, agent = rl.envs.CliffWalking(), rl.agents.QLearning()
    study = rl.Study(env, agent, seeds=1, steps=100_000, bins=100_000)
    plan = study.plan()
    assert plan.working_bytes < 10 * plan.result_bytes
    study.run()  # compiling is slow while memory is traced
    tracemalloc.start()
    result = study.run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * plan.result_bytes

    plt.switch_backend("agg")
    (line,) = rl.plot.learning_curves(result, "reward").lines
    plt.close("all")
    np.testing.assert_array_equal(line.get_xdata(), np.arange(50, 100_001, 50))
    np.testing.assert_allclose(line.get_ydata(), result.data.reward.values.reshape(-1, 50).mean(1))
