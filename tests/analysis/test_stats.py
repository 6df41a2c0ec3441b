import warnings

import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import stats
from tests.analysis.support import runs, samples

NAN = np.nan


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_rate(hits, rate):
    assert abs(np.mean(hits) - rate) < 3.5 * np.sqrt(rate * (1 - rate) / np.size(hits))


@pytest.fixture
def by_steps():
    """Bins of 4, 3 and 3 steps. Episodes: returns 1 and 3 in 2 steps each, none, then 10 in 5."""
    curves = {
        "reward": [1, 2, 4],
        "episodes": [2, 0, 1],
        "terminations": [1, 0, 1],
        "episode_return": [2, NAN, 10],
        "episode_length": [2, NAN, 5],
    }
    variables = {name: (("seed", "step"), [curve]) for name, curve in curves.items()}
    return xr.Dataset(
        variables | {"diverged": ("seed", [False])}, {"seed": [0], "step": [4, 7, 10]}
    )


def test_a_running_sum_is_scored_by_its_last_point(by_steps):
    data = by_steps.assign(cumulative_regret=by_steps.reward.cumsum("step"))
    assert stats.rank(data, "cumulative_regret").score.item() == 7
    assert stats.rank(data, "last:reward").score.item() == 4


def test_scores_by_hand(by_steps):
    assert stats.area_under_curve(by_steps, "reward").item() == pytest.approx(22 / 10)
    assert stats.area_under_curve(by_steps, "terminations").item() == 2
    assert stats.area_under_curve(by_steps, "episode_return").item() == pytest.approx(14 / 3)
    for last, expected in [(0.1, 4), (0.3, 4), (0.31, 3), (0.6, 3)]:
        assert stats.final_performance(by_steps, "reward", last=last).item() == expected
    assert stats.area_under_curve(by_steps.sel(step=[7, 10]), "reward").item() == 3


def test_a_run_that_ended_no_episode_has_no_return(by_steps):
    assert np.isnan(stats.area_under_curve(by_steps.sel(step=[7]), "episode_return").item())


def test_by_episodes_bins_weigh_as_many_as_they_hold():
    data = xr.Dataset(
        {
            "episode_return": (("seed", "episode"), [[-9.0, -3.0]]),
            "episode_length": (("seed", "episode"), [[9.0, 3.0]]),
            "diverged": ("seed", [False]),
        },
        {"seed": [0], "episode": [2, 3]},
    )
    assert stats.default_score(data) == stats.Score("episode_return")
    assert stats.area_under_curve(data, "episode_return").item() == -7
    with pytest.warns(UserWarning, match="this data lacks it"):
        assert stats.step_weighted_return(data).item() == pytest.approx(-171 / 21)
    assert stats.default_score(data.assign(episode_return=0 * data.episode_return + 1)).sign == -1


def test_default_scores(by_steps):
    assert str(stats.default_score(by_steps)) == "mean reward (higher is better)"
    costs, pays = (by_steps.assign(reward=0 * by_steps.reward + pay) for pay in (-1, 1))
    assert str(stats.default_score(costs)) == "goals reached (higher is better)"
    assert str(stats.default_score(pays)) == "total terminations (lower is better)"
    errors = by_steps.assign(value_error=by_steps.reward)
    assert stats.default_score(errors).variable == "reward"
    predicting = errors.assign_attrs(task="prediction")
    assert str(stats.default_score(predicting)) == "mean value error (lower is better)"


@pytest.mark.parametrize("order", [("alpha", "seed", "step"), ("seed", "step", "alpha")])
def test_five_constant_seeds_whatever_the_other_axes(order):
    values = xr.DataArray(np.arange(5.0), dims="seed").expand_dims(alpha=3, step=7)
    found = stats.confidence_interval(values.transpose(*order))
    assert found.estimate.size == 21
    np.testing.assert_allclose(found.estimate, 2)
    np.testing.assert_allclose(found.standard_error, 0.70711, rtol=1e-5)
    np.testing.assert_allclose(found.high, 2 + 2.77645 * 0.70711, rtol=1e-5)


@pytest.mark.parametrize(
    "interval",
    [
        stats.confidence_interval,
        stats.tolerance_interval,
        lambda values: stats.confidence_interval(values, statistic="iqm"),
    ],
)
@pytest.mark.parametrize("lost", [1, 29])
def test_survivors_have_no_mean(interval, lost):
    data = runs(np.arange(30.0), diverged=np.arange(30) < lost)
    found = interval(stats.area_under_curve(data, "reward"))
    assert np.isnan([found.estimate, found.low, found.high]).all()
    assert (found.runs, found.diverged) == (30, lost)


@pytest.mark.parametrize(("seeds", "level"), [(3, 0.95), (30, 0.8)])
def test_t_intervals_cover(rng, seeds, level):
    found = stats.confidence_interval(samples(rng.normal(5, 2, (20_000, seeds))), level=level)
    assert_rate((found.low < 5) & (found.high > 5), level)


@pytest.mark.parametrize(("statistic", "seeds"), [("mean", 12), ("mean", 50), ("iqm", 30)])
def test_bootstrap_intervals_cover(rng, statistic, seeds):
    values = samples(rng.normal(5, 2, (2000, seeds)))
    found = stats.confidence_interval(
        values, method="bootstrap", statistic=statistic, resamples=800
    )
    assert_rate((found.low < 5) & (found.high > 5), 0.95)


@pytest.mark.parametrize(
    ("statistic", "seeds"), [("mean", 2), ("mean", 3), ("mean", 5), ("iqm", 4), ("iqm", 5)]
)
def test_bootstrap_intervals_cover_on_a_few_seeds(rng, statistic, seeds):
    values = samples(rng.normal(size=(1000, seeds)))
    found = stats.confidence_interval(
        values, method="bootstrap", statistic=statistic, resamples=200
    )
    assert 0.94 < np.mean((found.low < 0) & (found.high > 0)) < 0.99


def test_the_bootstrap_follows_skewed_and_repeated_scores(rng):
    values = samples(rng.exponential(size=(1000, 12)))
    found = stats.confidence_interval(values, method="bootstrap", resamples=400)
    assert_rate((found.low < 1) & (found.high > 1), 0.95)
    found = stats.confidence_interval(samples([[0, 0.1, 0.1, 0.1], [0.1] * 4]), statistic="iqm")
    np.testing.assert_allclose([found.low, found.high], [[0, 0.1], [0.1, 0.1]])


def test_the_interquartile_mean_is_scipys(rng):
    values = rng.standard_cauchy((4, 23))
    found = stats.confidence_interval(samples(values), statistic="iqm")
    np.testing.assert_allclose(found.estimate, scipy.stats.trim_mean(values, 0.25, axis=1))


@pytest.mark.parametrize("seeds", [46, 300])
def test_tolerance_intervals_hold_their_share_of_skewed_runs(rng, seeds):
    found = stats.tolerance_interval(samples(rng.exponential(size=(5000, seeds))))
    held = np.exp(-found.low) - np.exp(-found.high)
    assert 0.94 < np.mean(held >= 0.9) < 0.985  # order statistics can only exceed the level


def test_too_few_seeds_give_no_tolerance_interval(rng):
    found = stats.tolerance_interval(samples(rng.random((1, 45))))
    assert (found.low.item(), found.high.item()) == (-np.inf, np.inf)


def test_a_paired_comparison_is_scipys_and_covers(rng):
    luck = rng.normal(0, 50, (5000, 8))
    first, second = (luck + rng.normal(mean, 1, luck.shape) for mean in (1, 0))
    a, b = (stats.area_under_curve(runs(x, trial=range(5000)), "reward") for x in (first, second))
    found = stats.compare(a, b.isel(seed=slice(None, None, -1)))
    expected = scipy.stats.ttest_rel(first, second, axis=1).confidence_interval()
    np.testing.assert_allclose([found.low, found.high], expected, atol=1e-9)
    assert_rate((found.low < 1) & (found.high > 1), 0.95)
    with pytest.raises(rl.ConfigError, match="needs the same seeds"):
        stats.compare(a, b.isel(seed=slice(4)))


def test_a_comparison_counts_divergence_on_either_side():
    a, b = (stats.area_under_curve(runs([1, 2, 3], d), "reward") for d in ([1, 0, 0], [0, 1, 0]))
    found = stats.compare(a, b)
    assert found.diverged == 2
    assert np.isnan(found.estimate)


def test_the_held_out_score_of_the_best_of_100_equal_settings_is_unbiased(rng):
    trials, held_out, covered, naive = 200, [], [], []
    for values in rng.normal(size=(trials, 100, 10)):
        found = stats.best(runs(values, name=list(map(str, range(100)))), stats.Score("reward"))
        assert found.setting == {"name": str(values[:, :5].mean(1).argmax())}
        held_out.append(found.score)
        covered.append(found.low < 0 < found.high)
        naive.append(values.mean(1).max())
    assert abs(np.mean(held_out)) < 3 / np.sqrt(5 * trials) < np.mean(naive) / 5
    assert_rate(covered, 0.95)


def test_the_best_warns_only_on_the_edge():
    data = runs([[1, 1], [3, 3], [2, 2]], alpha=[0.4, 0.1, 0.2])
    with pytest.warns(stats.EdgeWarning, match=r"edge \(alpha=0.1\)"):
        assert stats.best(data).edges == ["alpha"]
    with warnings.catch_warnings(action="error"):
        assert stats.best(data.assign_coords(alpha=[0.1, 0.2, 0.4])).setting == {"alpha": 0.2}


@pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.ranking.EdgeWarning")
def test_a_setting_with_a_diverged_run_ranks_last_unless_given_a_score():
    data = runs(
        [[9, 9, 9, 9], [1, 1, 1, 1], [2, 2, 2, 2]], [[0, 0, 0, 1], [0] * 4, [0] * 4], k=[1, 2, 3]
    )
    table = stats.rank(data)
    assert (table.k.tolist(), table.diverged.tolist()) == ([3, 2, 1], [0, 0, 1])
    assert stats.rank(data, "min:reward").k.tolist() == [2, 3, 1]
    assert stats.best(data).setting == {"k": 3}
    assert stats.rank(data, diverged=-21).score.tolist() == [2, 1.5, 1]
    given = stats.best(data, diverged=-21)
    assert (given.setting, given.score, given.diverged) == ({"k": 1}, -6, 1)
    with pytest.raises(rl.ConfigError, match="no setting has a score"):
        stats.best(data.sel(k=[1]))


def test_unfinished_runs_are_left_out_and_counted():
    data = runs([[1, 3, NAN], [NAN] * 3], k=[1, 2])
    table = stats.rank(data.assign(finished=data.reward.notnull().all("step")), "reward")
    assert (table.score[1], table.runs.tolist()) == (2, [2, 0])


def test_agents_with_different_sweeps_share_a_ranking():
    result = rl.Result({"a": runs([[1, 1], [4, 4]], n=[1, 2]), "b": runs([2, 3])})
    table = stats.rank(result)
    assert table.agent.tolist() == ["a", "b", "a"]
    assert table.n.dropna().tolist() == [2, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: stats.rank(data, "rewrad"), "Did you mean 'reward'"),
        (lambda data: stats.rank(data, "late:reward"), "unknown word in the score 'late'"),
        (lambda data: stats.rank(data, level=95), "level: must be"),
        (lambda data: stats.rank(data, statistic="iqm", method="t"), "only for the mean"),
        (lambda data: stats.confidence_interval(data.reward.mean("seed")), "over seed"),
        (lambda data: stats.best(data.isel(seed=[0])), "at least two"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rl.ConfigError, match=message):
        call(runs([1, 2]))
