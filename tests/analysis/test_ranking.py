"""What may be chosen as best: never a task, a tie, or a setting that its score cannot see."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import stats
from jaxrl_tab.analysis import summary
from jaxrl_tab.store.outcomes import with_ranges_on_labels
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.ranges import range_attributes
from tests.analysis.support import runs

pytestmark = [
    pytest.mark.quick_compile,
    pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.ranking.EdgeWarning"),
]


class Mixing(rl.agents.QLearning):
    kappa: float = rl.fields.number(0.5, 0, 1)


def of_the_task(data, *names):
    for name in names:
        data[name].attrs["env_field"] = f"env.{name}"
    return data


@pytest.fixture(scope="module")
def two_tasks(tmp_path_factory):
    env = rl.sweep({"cliff": rl.envs.CliffWalking(), "windy": rl.envs.WindyGridworld()})
    agent, folder = rl.agents.QLearning(rl.sweep([0.0, 1.0])), tmp_path_factory.mktemp("tasks")
    rl.Study(env, agent, seeds=4, steps=8000, bins=2).run(folder)
    return folder


def test_each_task_has_its_own_best_by_its_own_score(two_tasks):
    result = rl.load(two_tasks)
    for data in (result, xr.load_dataset(two_tasks / "data.nc")):
        found = stats.best(data)
        assert [(task, one.scored_by.name, one.setting) for task, one in found.items()] == [
            ("cliff", "step-weighted return", {"env": "cliff", "alpha": 1.0}),
            ("windy", "goals reached", {"env": "windy", "alpha": 1.0}),
        ]
        assert found["windy"].score == stats.best(result.data.sel(env="windy")).score
    table = stats.rank(result)
    assert (table.index.tolist(), table.env.tolist()) == ([1, 2, 1, 2], [*np.repeat([*found], 2)])
    assert table.scored_by.iloc[2] == "goals reached (higher is better)"
    with pytest.raises(rl.ConfigError, match="env=windy: score: mean reward cannot tell the 2"):
        stats.best(result, "reward")
    lines = summary.findings(result, None, None)
    assert lines[1].startswith("On env=windy: Best of QLearning: alpha=1, scoring")


def test_fields_of_the_environment_are_tasks_even_along_an_agents():
    data = runs([[9, 9], [8, 8], [1, 1], [2, 2]], pair=range(4))
    data = data.assign_coords(slip=("pair", [0, 0, 0.5, 0.5]), alpha=("pair", [1, 2, 1, 2]))
    found = stats.best(of_the_task(data, "slip"))
    assert {task: (one.setting["alpha"], one.edges) for task, one in found.items()} == {
        0: (1, ["alpha"]),
        0.5: (2, ["alpha"]),
    }
    assert stats.rank(data).pair.tolist() == [0, 1, 3, 2]


def test_plots_take_no_best_over_tasks():
    plt.switch_backend("agg")
    data = runs(np.arange(16).reshape(2, 2, 2, 2), slip=[0, 0.5], n=[1, 2], lam=[0, 1])
    data = of_the_task(data, "slip")
    assert [line.get_label() for line in rl.plot.learning_curves(data, top=2).lines] == [
        "slip=0, n=2, lam=1",
        "slip=0.5, n=2, lam=1",
    ]
    assert rl.plot.overview(data).axes[0].get_title("left") == "each at its best n"
    with pytest.raises(rl.ConfigError, match="slip belongs to the environment"):
        rl.plot.learning_curves(data, tune="slip")
    with pytest.raises(rl.ConfigError, match="slip belongs to the environment"):
        rl.plot.heat_map(data, "n", "lam")
    assert list(stats.best(of_the_task(data, "n"))) == [(0, 1), (0, 2), (0.5, 1), (0.5, 2)]
    plt.close("all")


def test_prediction_is_not_ranked_by_its_fixed_policy():
    alpha, features = rl.sweep([1e-6, 0.01]), rl.features.TileCoding(2, 2)
    agent = rl.agents.TDLambda(alpha=alpha, features=features)
    result = rl.Study(rl.envs.MountainCar(), agent, seeds=2, steps=100, bins=1).run()
    for choose in (stats.rank, stats.best):
        with pytest.raises(rl.ConfigError, match="give the study a metric"):
            choose(result)
    table, basis = summary.ranking(result, None, None)
    assert basis.startswith("not ranked")
    assert {cell for row in summary.cells(table)[1] for cell in (row[0], row[-4])} == {"none"}
    assert summary.findings(result, None, None) == []
    measured = result.data.assign(td_error=result.data.reward * result.data.alpha)
    assert stats.best(measured).setting == {"alpha": 0.01}


def test_a_score_that_is_the_same_for_all_has_no_winner():
    scores = np.outer([1, 1 + 1e-8, 1], [1, 2, 3, 4])  # as bins of float32 would round them
    data = runs(scores, [[0] * 4, [0] * 4, [1] * 4], alpha=[0.1, 0.2, 0.4])
    assert stats.rank(data).index.tolist() == [1, 1, 3]
    for tied in (data, rl.Result({"a": runs([1, 2]), "b": runs([1, 2])})):
        with pytest.raises(rl.ConfigError, match="cannot tell the 2 settings apart"):
            stats.best(tied)


def test_a_field_that_changes_nothing_ties_and_has_no_edge():
    data = runs([[[1, 1]] * 2, [[2, 2]] * 2, [[0, 0]] * 2], alpha=[0.1, 0.2, 0.4], eta=[1, 2])
    found = stats.best(data)
    assert (found.ties, found.edges) == ([("agent", {"alpha": 0.2, "eta": 2})], [])


def greedy(epsilon):
    return rl.agents.Sarsa(policy=rl.policies.EpsilonGreedy(epsilon))


@pytest.mark.parametrize(
    ("make", "values", "on_edge"),
    [
        (lambda kappa: Mixing(kappa=kappa), [0.5, 1.0], False),
        (lambda kappa: Mixing(kappa=kappa), [0.5, 0.9], True),
        (lambda lam: rl.agents.SarsaLambda(lam=lam), [0.5, 0.0], False),
        (lambda n: rl.agents.NStepSarsa(n=n), [2, 1], False),
        (lambda n: rl.agents.NStepSarsa(n=n), [1, 2], True),
        (greedy, [0.1, 0.0], False),
        (lambda end: greedy(rl.schedules.Linear(end=end)), [0.1, 0.0], False),
        (lambda duration: greedy(rl.schedules.Linear(duration=duration)), [10, 1], True),
    ],
)
def test_the_end_of_a_declared_range_is_no_edge(make, values, on_edge):
    grid = Grid(rl.envs.CliffWalking(), make(rl.sweep(values)))
    data = runs([[1, 1], [2, 2]], **{grid.axes[0].name: values})
    with warnings.catch_warnings(record=True, action="always") as raised:
        found = stats.best(with_ranges_on_labels(data.assign_attrs(range_attributes(grid))))
    assert len(found.edges) == len(raised) == on_edge


def test_a_stored_study_knows_where_its_ranges_end(two_tasks):
    data = rl.load(two_tasks).data.sel(env="windy")
    worst, best = (stats.best(data, f"{way}:terminations") for way in ("min", "max"))
    assert (worst.setting, worst.edges, best.edges) == ({"alpha": 0}, [], ["alpha"])


def with_returns(data, returns):
    ones = xr.ones_like(data.terminations)
    return data.assign(terminations=ones, episodes=ones, step_weighted_return=ones * returns)


def test_the_default_score_is_the_same_for_any_bins():
    whole = with_returns(runs([-1, -2]), -5)
    halves = xr.concat([whole.assign(reward=whole.reward + gap) for gap in (-3, 3)], "step", "all")
    for data in (whole, halves.assign(diverged=whole.diverged).assign_coords(step=[5, 10])):
        assert stats.default_score(data).name == "step-weighted return"
    sparse = with_returns(runs([0, 0]), 0)  # as an agent that finds no reward has it
    assert stats.default_score(sparse).name == "mean reward"


def test_bests_by_different_default_scores_are_not_compared():
    gaining, losing = (with_returns(runs([pay, pay, pay, 2 * pay]), 9) for pay in (1, -1))
    with pytest.raises(rl.ConfigError, match="by mean reward and the other by step-weighted"):
        stats.compare(stats.best(gaining).held_out, stats.best(losing).held_out)
    sides = (stats.best(side, "reward").held_out for side in (gaining, losing))
    assert stats.compare(*sides).estimate == 3


def test_the_best_curve_of_returns_is_chosen_though_a_run_ended_no_episode():
    data = runs([[-1, -1], [-1, -1]], alpha=[0.1, 0.2])
    data = with_returns(data, xr.DataArray([-10, -5], dims="alpha"))
    ended = (data.alpha == 0.1) | (data.seed == 0)
    data = data.assign(
        episodes=data.episodes * ended, episode_return=data.step_weighted_return.where(ended)
    )
    plt.switch_backend("agg")
    (line,) = rl.plot.learning_curves(data, "episode_return", top=1).lines
    plt.close("all")
    assert line.get_label() == "alpha=0.2"
