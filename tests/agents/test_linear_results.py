"""The further linear agents reproduce published results, and learn gymnax's tasks."""

import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import agents
from jaxrl_tab.study_files import load_study

pytestmark = [pytest.mark.quick_compile, pytest.mark.usefixtures("unedited_code")]


def test_on_baird_td_diverges_and_tdc_does_not():
    env = rl.envs.Baird()
    given = {"features": rl.features.Matrix(env.feature_matrix), "policy": env.target}
    given |= {"behavior": env.behavior, "initial_weights": env.initial_weights}
    pair = {"td": agents.TD(0.01, **given), "tdc": agents.TDC(0.005, **given, eta=10)}
    result = rl.Study(env, pair, seeds=20, steps=10_000, bins=1, metrics=(), keep="weights").run()
    assert result["td"].diverged.all()
    assert np.isfinite(result["td"].weights).all()
    assert not result["tdc"].diverged.any()
    values = result["tdc"].weights.values @ env.feature_matrix.T
    assert abs(0.99 * values[:, 6:] - values).max() < 0.1  # the Bellman error, at first 8.9


def test_maximization_bias():
    def left(env, env_state, step, reference):
        return (step.observation == 1).astype(float)

    pair = {"q": agents.QLearning(0.1), "double": agents.DoubleQLearning(0.1)}
    metrics = [rl.Metric("left", each_step=left)]
    study = rl.Study(rl.envs.MaximizationBias(), pair, seeds=4096, episodes=300, metrics=metrics)
    shares = (study.run().data.left > 0).mean("seed")
    assert shares.sel(agent="q").max() == pytest.approx(0.94, abs=0.015)
    assert 17 <= shares.sel(agent="q").idxmax() <= 25
    np.testing.assert_allclose(shares.sel(episode=300), [0.123, 0.069], atol=0.015)


@pytest.mark.parametrize(("planning_steps", "second", "fifth"), [(5, 152, 23), (50, 40, 17)])
def test_the_dyna_maze(planning_steps, second, fifth):
    agent = agents.DynaQ(0.1, planning_steps=planning_steps)
    lengths = rl.Study(rl.envs.DynaMaze(), agent, seeds=128, episodes=25).run().data.episode_length
    for episode, expected in ((2, second), (5, fifth)):
        runs = lengths.sel(episode=episode).values.astype(float)
        assert runs.mean() == pytest.approx(expected, abs=0.5 + 4 * runs.std() / 128**0.5)
    assert 16.5 < lengths.sel(episode=slice(15, None)).mean() < 18.5


def test_differential_sarsa_nears_the_best_epsilon_greedy_reward():
    agent = agents.DifferentialSarsa(0.01, beta=0.01)
    data = rl.Study(rl.envs.AccessControl(), agent, seeds=32, steps=100_000, bins=5).run().data
    earned, estimate = data.reward[:, -1].mean().item(), data.average_reward[:, -1].mean().item()
    assert 2.57 < earned < 2.646894 + 0.01
    assert estimate == pytest.approx(earned, abs=0.15)


@pytest.mark.gymnax
@pytest.mark.parametrize(("name", "low", "high"), [("cartpole", 150, 500), ("acrobot", 60, 250)])
def test_tile_coded_sarsa_learns_gymnaxs_tasks(name, low, high):
    ready = load_study(name)
    agent = ready.agents["SarsaLambda"].replace(alpha=0.05)
    data = rl.Study(ready.env, agent, seeds=16, steps=30_000, bins=3).run().data
    assert low < data.episode_length[:, -1].mean() <= high


def test_the_collision_study_has_the_published_size():
    study = load_study("collision")
    assert (study.runs, study.budget.total) == (7296 * 50, 20_000)
    for agent in study.agents.values():
        np.testing.assert_array_equal(agent.behavior.table, rl.envs.Collision.behavior)


def test_the_learning_rate_of_an_optimizer_sweeps():
    agent = agents.TD(rl.sweep([0.0, 0.001, 0.01]), optimizer="rmsprop")
    data = rl.Study(rl.envs.RandomWalk(), agent, seeds=8, steps=1000, bins=1).run().data
    errors = data.value_error.mean(["seed", "step"]).values
    assert errors[0] == pytest.approx(np.sqrt(np.mean((np.arange(1, 6) / 6) ** 2)))
    assert errors[0] > errors[1] > 2 * errors[2]
