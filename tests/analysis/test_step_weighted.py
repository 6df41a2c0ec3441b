"""Curves in which each step counts its episode's return."""

from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import stats
from jaxrl_tab.analysis import report
from jaxrl_tab.analysis.stats.scores import whole_curves
from tests.support import KEY, chain, random_mdp

pytestmark = pytest.mark.quick_compile(fused=True)

ENV, AGENT, SEEDS, STEPS = random_mdp(ending=0.1), rl.agents.QLearning(), 6, 120


def study(**budget):
    return rl.Study(ENV, AGENT, seeds=SEEDS, **budget).run().data


@pytest.fixture(scope="module")
def each_step():
    return study(steps=STEPS, bins=STEPS)


def episodes(data, seed):
    """A run's rewards, split by episode. The last is unfinished, and may be empty."""
    return np.split(data.reward.values[seed], np.flatnonzero(data.episodes[seed]) + 1)


def counted(data, measure=np.sum):
    """For each run and step, the `measure` of its episode."""
    rows = []
    for seed in range(SEEDS):
        parts = episodes(data, seed)
        outcomes = list(map(measure, parts))
        outcomes[-1] = max(outcomes[-2:], key=abs)
        rows.append(np.repeat(outcomes, list(map(len, parts))))
    return np.array(rows)


@pytest.mark.parametrize("bins", [1, 17])
def test_the_curve_is_exact_and_its_score_is_the_same_for_any_bins(each_step, bins):
    data, expected = study(steps=STEPS, bins=bins), counted(each_step)
    binned = [part.mean(1) for part in np.array_split(expected, bins, axis=1)]
    assert_allclose(data.step_weighted_return.T, binned, atol=1e-5)
    assert_allclose(each_step.step_weighted_return, expected, atol=1e-5)
    assert_allclose(stats.step_weighted_return(data), expected.mean(1), atol=1e-5)


def test_by_episodes_each_counts_for_its_steps(each_step):
    firsts = [episodes(each_step, seed)[:-1][:5] for seed in range(SEEDS)]
    expected = [np.average(list(map(sum, f)), weights=list(map(len, f))) for f in firsts]
    assert_allclose(stats.step_weighted_return(study(episodes=5, bins=2)), expected, atol=1e-5)


def test_an_unfinished_episode_is_no_short_one_and_a_first_counts_what_it_has():
    def curve(steps):
        run = rl.run(chain([-1, -1, -1]), rl.agents.TD(), KEY, steps=steps, bins=2)
        return jax.device_get(run.metrics["step_weighted_return"]).tolist()

    assert [curve(2), curve(4)] == [[-2, -2], [-3, -3]]


def test_curves_have_no_gaps_even_where_it_was_not_recorded(each_step):
    earlier = each_step.drop_vars("step_weighted_return")
    assert_allclose(whole_curves(earlier, "episode_length"), counted(each_step, len))
    assert_allclose(stats.curves(earlier, "step_weighted_return"), counted(each_step), atol=1e-4)
    plt.switch_backend("agg")
    for data in (each_step, earlier):
        (line,) = rl.plot.learning_curves(data, "episode_return").lines
        assert_allclose(line.get_ydata(), counted(each_step).mean(0), atol=1e-4)
    plt.close("all")


def test_the_first_format_still_ranks_and_reports():
    plt.switch_backend("agg")
    folder, score = Path(__file__).parents[1] / "study/format-1", "step_weighted:episode_return"
    assert stats.rank(rl.load(folder), score).score.tolist() == [3, 3]
    assert "cannot tell the 2 settings apart" in report.page(folder, score)
