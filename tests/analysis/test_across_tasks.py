"""One setting for several tasks: the normalizations, the choice, and what must not sway it."""

import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import stats
from jaxrl_tab.analysis import summary
from tests.analysis.support import runs

pytestmark = pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.EdgeWarning")

X = [[0.1, 0.4, 0.9], [0.2, 0.6, 1.3], [0.0, 0.5, 0.7]]
Y = [[0.2, 0.3, 0.4], [0.5, 0.6, 0.8], [0.1, 0.1, 0.6]]
TASKS, ALPHAS = ["a", "b", "c"], [0.1, 0.5, 0.9]


def marked(data, *names):
    return data.assign_coords({n: data[n].assign_attrs(env_field=f"env.{n}") for n in names})


def study(diverged=False):
    """α = 0.9 wins on the task with large scores, and so in the raw mean. α = 0.5 is steadier."""
    means = np.array([[0, 500, 1000], [0.5, 1, 0], [0.5, 1, 0]])
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 3, 6))
    return marked(runs(means[..., None] + noise, diverged, env=TASKS, alpha=ALPHAS), "env")


def cdf(scores, pools):
    """For `[task, ..., seed]` arrays, from the definition."""
    return np.array(
        [
            np.mean([(own[..., None] > pool[at].ravel()).mean(-1) for pool in pools], 0)
            for at, own in enumerate(scores)
        ]
    )


def test_cdf_normalization_has_the_values_worked_by_hand():
    data = runs([X, Y], agent=["x", "y"], env=TASKS)
    scores = stats.normalized_scores(data)
    assert scores.dims == ("agent", "task", "seed")
    assert scores.sel(agent="x", task="a").values == pytest.approx([0, 1 / 2, 5 / 6])
    table = stats.rank(data, across="env")
    assert table.score.tolist() == pytest.approx([23 / 54, 19 / 54])
    assert (table.agent.tolist(), table.runs.tolist()) == (["x", "y"], [9, 9])


def test_agents_weigh_alike_in_the_cdf_however_many_settings_they_have():
    result = rl.Result({"q": study(), "one": study().sel(alpha=0.1, drop=True)})
    raw = [one.reward.values[..., 0] for one in result.values()]
    found = stats.normalized_scores(result, agent="q").transpose("task", ...)
    assert found.values == pytest.approx(cdf(raw[0], raw))
    with pytest.raises(rl.ConfigError, match="sweeps differ; use best_scores, or pass agent='q'"):
        stats.normalized_scores(result)
    scores = stats.best_scores(result)
    assert scores.setting.values.tolist() == ["alpha=0.5", ""]
    expected = cdf(raw[1][..., 3:], [one[..., :3] for one in raw])
    assert scores.sel(agent="one").values == pytest.approx(expected)
    lines = summary.findings(result, None, None, "env")
    assert lines[0].startswith("Across tasks: Best of q: alpha=0.5, scoring")
    assert summary.ranking(result, None, None, "env")[0].alpha.iloc[0] == 0.5


def test_best_is_chosen_on_normalized_scores_and_scored_on_held_out_seeds():
    data = study()
    found, raw = stats.best(data, across="env"), data.reward.values[..., 0]
    expected = cdf(raw[:, 1, 3:], [raw[..., :3]]).mean(0)
    assert found.setting == {"alpha": 0.5}
    assert found.held_out.values == pytest.approx(expected)
    assert found.score == pytest.approx(expected.mean())
    with pytest.warns(stats.EdgeWarning, match="alpha=0.9"):
        unscaled = stats.best(data, across="env", normalize=None)
    assert unscaled.score == pytest.approx(raw[:, 2, 3:].mean())
    each = stats.best_scores(data, across=None).setting.values.tolist()
    assert each == [["alpha=0.9", "alpha=0.5", "alpha=0.5"]]


@pytest.mark.parametrize("normalize", ["cdf", "min_max"])
def test_held_out_seeds_move_neither_the_choice_nor_the_scale(normalize):
    data = study()
    before = stats.best(data, across="env", normalize=normalize)
    data.reward.values[1:, [0, 2], 3:] = [[[1e6]], [[0.7]]]
    after = stats.best(data, across="env", normalize=normalize)
    assert (after.setting, after.score) == (before.setting, before.score)


def test_min_max_and_own_bounds_make_the_better_end_one():
    data = runs([[1, 2, 5], [10, 30, 20], [7, 7, 7]], env=TASKS)
    found = stats.normalized_scores(data, normalize="min_max")
    assert found.values.tolist() == [[0, 0.25, 1], [0, 1, 0.5], [0, 0, 0]]
    bounds = {"a": (0, 4), "b": (10, 50), "c": (0, 7)}
    found = stats.normalized_scores(data, "min:reward", normalize=bounds)
    assert found.values.tolist() == [[0.75, 0.5, -0.25], [1, 0.5, 0.75], [0, 0, 0]]


def test_tasks_keep_their_own_score_and_direction():
    """Steps cost on one task, so endings are goals. They pay on the other, so endings are falls."""
    data = runs(np.array([-1, 1])[:, None, None] * np.ones((2, 3, 4)), env=["a", "b"], alpha=ALPHAS)
    data.terminations.values[:] = np.array([[1, 8, 9], [5, 1, 9]])[..., None, None]
    assert stats.rank(data, across="env").alpha.tolist() == [0.5, 0.9, 0.1]
    with pytest.raises(rl.ConfigError, match="normalize: one task is scored by goals reached"):
        stats.best(data, across="env", normalize=None)
    with pytest.raises(rl.ConfigError, match="diverged: more is better on some tasks"):
        stats.best(data, across="env", diverged=0)


def test_fields_of_the_environment_make_the_tasks():
    values = study().reward.values[..., 0].swapaxes(0, 1)
    values = np.stack([values, 2 * values], 1)
    data = marked(runs(values, alpha=ALPHAS, size=[5, 7], slip=[0.0, 0.1, 0.2]), "size", "slip")
    assert stats.best(data, across="env").setting == {"alpha": 0.5}
    assert list(stats.rank(data, across="env"))[:3] == ["agent", "alpha", "score"]
    bounds = {(size, slip): (0, size) for size in (5, 7) for slip in (0, 0.1, 0.2)}
    scores = stats.normalized_scores(data, normalize=bounds)
    assert scores.sel(task="size=7, slip=0.1").values == pytest.approx(values[:, 1, 1] / 7)
    direct = stats.aggregate(stats.area_under_curve(data, "reward").isel(seed=[0]), "mean")
    assert direct.estimate.values == pytest.approx(values[..., 0].mean((1, 2)))


def test_agents_fields_may_vary_together_with_the_environment():
    data = runs(np.array([1, 2, 4, 3])[:, None] * np.ones(4), pair=range(4))
    labels = {"env": list("aabb"), "tiles": [4, 4, 8, 8], "lam": [0.0, 0.9, 0.9, 0.0]}
    data = marked(data.assign_coords({n: ("pair", v) for n, v in labels.items()}), "env")
    found = stats.best(data, across="env")
    assert (found.setting, found.score) == ({"lam": 0.9}, 0.5)
    with pytest.raises(rl.ConfigError, match="tasks have different values of lam along pair"):
        stats.best(data.isel(pair=[0, 1, 2]), across="env")
    with pytest.raises(rl.ConfigError, match="the task fixes tiles, lam"):
        stats.best(data.isel(pair=[0, 2]), across="env")


def test_a_run_that_diverged_on_any_task_counts():
    diverged = np.zeros((3, 3, 6), bool)
    diverged[1:, 1, 5] = True
    data = study(diverged)
    last = stats.rank(data, across="env").iloc[-1]
    assert (last.alpha, last.diverged, np.isnan(last.score)) == (0.5, 2, True)
    assert stats.best(data.sel(alpha=[0.5, 0.9]), across="env").setting == {"alpha": 0.9}
    found = stats.best(data, across="env", diverged="worst")
    assert (found.setting, found.diverged) == ({"alpha": 0.5}, 2)
    raw = np.where(diverged, -np.inf, data.reward.values[..., 0])
    scores = stats.normalized_scores(data, diverged="worst").transpose("task", ...)
    assert scores.values == pytest.approx(cdf(raw, [raw]))


def test_a_seed_counts_once_it_is_done_on_every_task():
    data = study()
    data["finished"] = (data.seed != 5) | (data.env != "b") | data.diverged
    data["reward"] = data.reward.where(data.finished)
    assert stats.rank(data, across="env").runs.tolist() == [15] * 3
    whole = stats.best(study(), across="env")
    assert stats.best(data, across="env").score == pytest.approx(whole.held_out[:2].mean().item())


def test_scores_that_were_normalized_apart_are_not_compared():
    first, second = (stats.best(one, across="env") for one in (study(), study().isel(alpha=[0, 1])))
    with pytest.raises(rl.ConfigError, match="normalized apart"):
        stats.compare(first.held_out, second.held_out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"across": "alpha"}, "unknown value of across 'alpha'"),
        ({"across": None, "normalize": "min_max"}, "normalize: is for judging tasks together"),
        ({"normalize": "minmax"}, "Did you mean 'min_max'"),
        ({"normalize": (0, 1)}, "normalize: bounds go in a dict"),
        ({"normalize": {"a": (0, 1)}}, r"no \(low, high\) for the task 'b'"),
        ({"normalize": {"a": (1, 1)}}, "the task 'a' needs finite"),
        ({"diverged": "last"}, "diverged: must be a number or 'worst'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rl.ConfigError, match=message):
        stats.rank(study(), **{"across": "env"} | options)


def test_results_joined_by_hand_have_tasks_and_one_alone_has_none():
    parts = [study().sel(env=task, drop=True) for task in TASKS]
    assert stats.best(xr.concat(parts, "env"), across="env").setting == {"alpha": 0.5}
    with pytest.raises(rl.ConfigError, match="across: the data has one task"):
        stats.best(parts[0], across="env")
