"""Scores that users write as functions, and metrics that give arrays."""

import dataclasses
import functools

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import stats
from jaxrl_tab.analysis import summary
from jaxrl_tab.analysis.stats.scores import parse_score
from tests.analysis.support import runs

ALPHAS = [0.1, 0.5, 0.9]


def study(diverged=False):
    return runs(np.array([1, 3, 6])[:, None] + np.arange(4) / 10, diverged, alpha=ALPHAS)


def distance(data, to=3):
    return abs(data.reward.isel(step=-1) - to)


def distance_error(data):
    return distance(data).T


@dataclasses.dataclass
class Nearness:
    to: float

    def __call__(self, data):
        return -distance(data, self.to).values


@pytest.mark.parametrize(
    "score", [stats.Score(distance, maximize=False), distance_error, Nearness(3)]
)
def test_a_function_ranks_and_chooses_in_its_direction(score):
    assert stats.rank(study(), score).alpha.tolist() == [0.5, 0.1, 0.9]
    found = stats.best(study(), score)
    assert (found.setting, abs(found.score)) == ({"alpha": 0.5}, pytest.approx(0.25))


def test_a_function_serves_plots_and_tasks():
    score = stats.Score(functools.partial(distance, to=6), maximize=False)
    curves, sensitivity = rl.plot.overview(study(), score).axes
    assert (curves.get_ylabel(), sensitivity.get_ylabel()) == ("reward", "distance")
    assert sensitivity.lines[0].get_ydata() == pytest.approx([4.85, 2.85, 0.15])
    plt.close("all")
    tasks = study().expand_dims(env=["a", "b"])
    assert stats.rank(tasks, score, across="env").alpha.tolist() == [0.9, 0.5, 0.1]


def test_a_function_cannot_hide_diverged_or_missing_runs():
    data = study(np.arange(12).reshape(3, 4) == 11)
    data["finished"] = (data.seed > 0) | data.diverged
    data["reward"] = data.reward.where(data.finished)
    table = stats.rank(data, lambda one: (one.reward > 2).any("step"))
    assert table.score.tolist() == pytest.approx([1, 0, np.nan], nan_ok=True)
    assert (table.runs.tolist(), table.diverged.tolist()) == ([3, 3, 3], [0, 0, 1])
    assert stats.rank(data, distance, diverged=0).score.iloc[0] == pytest.approx(6.3 / 3)


@pytest.mark.parametrize(
    ("function", "given"),
    [
        (lambda data: data.reward, r"an array over \(alpha: 3, seed: 4, step: 1\)"),
        (lambda data: distance(data).mean("seed"), r"an array over \(alpha: 3\)"),
        (lambda data: np.zeros(4), r"float64 values of shape \(4,\)"),
        (lambda data: None, "a value of type NoneType"),
    ],
)
def test_a_function_must_give_one_number_for_each_run(function, given):
    with pytest.raises(rl.ConfigError, match=rf"over \(alpha: 3, seed: 4\); it gave {given}"):
        stats.rank(study(), function)


def test_text_names_a_function_in_a_module(tmp_path, monkeypatch):
    (tmp_path / "my_scores.py").write_text("def peak(data):\n    return data.reward.max('step')\n")
    monkeypatch.syspath_prepend(tmp_path)
    table, basis = summary.ranking(rl.Result({"q": study()}), "min:my_scores:peak", None)
    assert (table.alpha.tolist(), basis) == (ALPHAS, "ranked by peak (lower is better)")
    for text, message in {
        "my_scores:peek": "cannot import 'my_scores:peek': AttributeError",
        "my_scores:__name__": "is not a function",
        "final:my_scores:peak": "unknown word in the score 'final'",
        "fnal:reward": "Did you mean 'final'.*or a module",
    }.items():
        with pytest.raises(rl.ConfigError, match=message):
            parse_score(text)


def test_a_metric_that_gives_arrays_is_a_curve_and_never_a_score():
    data = study().expand_dims(env=["a", "b"]).assign_attrs(task="prediction")
    data = data.assign_coords(env=data.env.assign_attrs(env_field="env"))
    table = data.reward.expand_dims(state=range(5), action=["left", "right"], axis=[-2, -1])
    data = data.assign(error_table=table).assign_coords(row=("state", [0, 0, 1, 1, 2]))
    with pytest.raises(rl.ConfigError, match="give the study a metric of their error"):
        stats.rank(data)
    data = data.assign(a_loss=data.reward, sampled_value_error=abs(data.reward - 3))
    assert stats.default_score(data) == stats.Score("sampled_value_error")
    assert list(stats.rank(data))[:4] == ["agent", "env", "alpha", "score"]
    assert stats.best(data, across="env").setting == {"alpha": 0.5}
    line = summary.findings(rl.Result({"td": data}), None, None)[0]
    assert line.startswith("On env=a: Best of td: alpha=0.5, scoring 0.25")
    means = stats.confidence_interval(stats.curves(data, "error_table")).estimate
    assert means.dims == ("env", "alpha", "step", "state", "action")
    assert means.values == pytest.approx(table.mean("seed").values)
    with pytest.raises(rl.ConfigError, match="error_table has a value for each state and action"):
        stats.rank(data, "error_table")
