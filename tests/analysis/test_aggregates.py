"""Summaries over tasks, against values worked by hand, SciPy, and bootstraps written plainly."""

import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import stats

pytestmark = pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.FewRunsWarning")

X = np.array([[0.1, 0.4, 0.9], [0.2, 0.6, 1.3], [0.0, 0.5, 0.7]]).T
Y = np.array([[0.2, 0.3, 0.4], [0.5, 0.6, 0.8], [0.1, 0.1, 0.6]]).T


def labelled(scores, **flags):
    flags = {name: (("seed", "task"), value) for name, value in flags.items()}
    return xr.DataArray(scores, {"task": list("abc"), **flags}, ("seed", "task"))


def ends(found):
    return [float(found.low), float(found.high)]


def test_estimates_have_the_values_worked_by_hand():
    both = stats.aggregate({"x": X, "y": Y.tolist()}, resamples=100)
    assert both.estimate.to_series().to_dict() == pytest.approx({"x": 0.48, "y": 0.4})
    for statistic, value in {"mean": 4.7 / 9, "median": 1.4 / 3, "optimality_gap": 4.6 / 9}.items():
        assert stats.aggregate(labelled(X).T, statistic).estimate == pytest.approx(value)
    assert stats.aggregate(X, "optimality_gap", target=0.2).estimate == pytest.approx(0.3 / 9)
    assert stats.probability_of_improvement(X, Y).estimate == pytest.approx(5 / 9)
    profile = stats.performance_profile(X, [0.5, 1.3, -1])
    assert profile.estimate.values == pytest.approx([4 / 9, 0, 1])


def test_the_interval_is_that_of_all_stratified_resamples():
    with pytest.warns(stats.FewRunsWarning, match="only 3 runs"):
        found = stats.aggregate(X)
    assert ends(found) == pytest.approx([0.22, 0.76], abs=0.02)
    picks = np.array(list(itertools.product(range(3), repeat=3)))
    above = sum(np.ix_(*((task[picks] > 0.5).sum(1) for task in X.T))) / 9
    assert ends(stats.performance_profile(X, 0.5, level=0.8).squeeze()) == pytest.approx(
        np.quantile(above, [0.1, 0.9])
    )


def test_probability_of_improvement_agrees_with_counting_pairs():
    stream = np.random.default_rng(1)
    first, second = stream.integers(6, size=(12, 3)), stream.integers(5, size=(15, 3))
    found = stats.probability_of_improvement(labelled(first), labelled(second)[:, ::-1])
    wins = scipy.stats.mannwhitneyu(first, second).statistic
    assert found.estimate == pytest.approx(wins.mean() / (12 * 15))
    ours, theirs = (
        np.take_along_axis(side[None], stream.integers(len(side), size=(2000, *side.shape)), 1)
        for side in (first, second)
    )
    shares = (np.sign(ours[:, :, None] - theirs[:, None]).mean((1, 2, 3)) + 1) / 2
    assert ends(found) == pytest.approx(np.quantile(shares, [0.025, 0.975]), abs=0.015)


def test_tasks_that_share_their_luck_need_whole_seeds_drawn():
    scores = np.random.default_rng(0).normal(size=(50, 1)) * np.ones(4)
    width = 2 * 1.96 * scores[:, 0].std() / np.sqrt(50)
    for stratified, expected in ((False, width), (True, width / 2)):
        found = stats.aggregate(scores, "mean", stratified=stratified, resamples=2000)
        assert float(found.high - found.low) == pytest.approx(expected, rel=0.06)


def test_a_diverged_run_is_never_dropped():
    scores = labelled(np.where(X > 1, np.nan, X), diverged=X > 1)
    for found in (
        stats.aggregate(scores),
        stats.performance_profile(scores),
        stats.probability_of_improvement(Y, scores),
    ):
        assert np.isnan(found[["estimate", "low", "high"]].to_dataarray()).all()
        assert found.diverged == 1


def test_tasks_count_alike_in_a_partial_study():
    values = np.array([[1, 2, 3, 4], [0, 9, np.nan, np.nan], [2, 2, 5, 7]]).T
    scores = labelled(values, finished=~np.isnan(values))
    mean = stats.aggregate(scores, "mean", resamples=100)
    assert (mean.estimate, mean.runs) == (pytest.approx(11 / 3), 10)
    # Each run of the second task counts twice, and a fifth of the weight goes from each end.
    weighted = np.repeat([1, 2, 3, 4, 0, 0, 9, 9, 2, 2, 5, 7], 5)
    found = stats.aggregate(scores, resamples=100).estimate
    assert found == pytest.approx(scipy.stats.trim_mean(weighted, 0.2))
    assert stats.aggregate(scores, "mean", stratified=False).estimate == pytest.approx(8 / 3)


def test_other_dimensions_remain():
    scores = xr.DataArray([X, Y], {"agent": ["x", "y"]}, ("agent", "run", "game"))
    found = stats.probability_of_improvement(scores, scores.sel(agent="y"), tasks="game")
    assert found.estimate.to_series().to_dict() == pytest.approx({"x": 5 / 9, "y": 0.5})
    assert stats.performance_profile(scores, tasks="game").low.dims == ("agent", "threshold")


def test_memory_does_not_grow_with_the_resamples():
    tracemalloc.start()
    stats.aggregate(np.ones((100, 20)), "mean", resamples=4000)  # 64 MB if drawn at once
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (X[0], {}, r"must be \[run, task\], and this has shape \(3,\)"),
        ([X, Y], {}, r"shape \(2, 3, 3\); name its axes"),
        ([[1, 2], [3]], {}, "scores: must be a DataArray over seed"),
        (xr.DataArray(X), {}, "scores: must be a DataArray over seed"),
        (xr.DataArray(X, dims=("seed", "game")), {}, "tasks: say which of game holds"),
        (X, {"tasks": "game"}, "tasks: names dimensions"),
        (X, {"statistic": "iqr"}, "Did you mean 'iqm'"),
        (X, {"level": 95}, "level: must be"),
    ],
)
def test_axes_are_never_guessed(scores, options, message):
    with pytest.raises(rl.ConfigError, match=message):
        stats.aggregate(scores, **options)


def test_both_sides_need_the_same_tasks():
    with pytest.raises(rl.ConfigError, match="second: has 2 tasks, and first has 3"):
        stats.probability_of_improvement(X, Y[:, :2])
    with pytest.raises(rl.ConfigError, match="second: its tasks are not those of first"):
        stats.probability_of_improvement(labelled(X), labelled(Y).assign_coords(task=list("abd")))
