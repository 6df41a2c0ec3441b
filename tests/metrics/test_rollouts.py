"""Metrics that play the task apart from learning."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.agents import TD, MonteCarloControl, QLearning
from jaxrl_tab.core.random import evaluation_stream, streams
from jaxrl_tab.envs import FiniteMDP, Grid, MountainCar, Switching
from jaxrl_tab.metrics import sampled
from jaxrl_tab.metrics.names import resolve
from jaxrl_tab.study_files.entries import metrics_of

pytestmark = pytest.mark.quick_compile(fused=True)
KEY = jax.random.key(0)


def test_greedy_play_is_legal_shares_ties_and_ends_on_a_task_that_does_not():
    env = FiniteMDP([[[1]] * 4], [[0, 2, 50, 99]], legal=[[True] * 3 + [False]], gamma=0.5)
    agent = QLearning(alpha=0, initial_weights=[[1, 1, 0, 7]])
    curves = rl.run(env, agent, KEY, steps=4, metrics=["evaluation_return"]).metrics
    returns = curves["evaluation_return"].tolist()
    assert returns == pytest.approx([1000] * 4, abs=40)  # the standard error is 10
    assert len(set(returns)) == 4


def test_episodes_follow_the_task_in_force_from_its_own_starts_and_survive_a_folder(tmp_path):
    tasks = [Grid(["S..G"]), Grid(["S..G"], step_reward=-2)]
    env = Switching(tasks, at=[2], gamma=0.5, max_episode_steps=50)
    agent = MonteCarloControl(exploring_starts=True, alpha=0, initial_weights=[[0, 1, 0, 0]] * 4)
    cut = metrics_of({"name": "evaluation_return", "max_steps": 2, "discounted": True})
    metrics = {"whole": "evaluation_return", "cut": cut}
    for steps in (2, 4):
        options = {"steps": steps, "bins": steps, "metrics": metrics, "keep": ["state"]}
        rl.Study(env, agent, seeds=2, **options).run(tmp_path)
    data = rl.load(tmp_path).data
    assert data.whole.values.tolist() == [[-3, -3, -6, -6]] * 2
    assert data.cut.values.tolist() == [[-1.5, -1.5, -3, -3]] * 2
    options["metrics"] = metrics | {"cut": cut.replace(max_steps=3)}
    with pytest.raises(rl.ConfigError, match="max_steps"):
        rl.Study(env, agent, seeds=2, **options).run(tmp_path)


def test_learning_keeps_its_bits_and_a_continued_run_is_evaluated_as_an_unbroken_one():
    env, agent = Grid(["S..", "..G"], slip=0.3, max_episode_steps=20), QLearning()

    def run(steps, metrics=("evaluation_return",), **options):
        return rl.run(env, agent, KEY, steps=steps, bins=2, metrics=metrics, **options)

    whole, halves = run(200), run(100, after=run(100))
    assert whole.metrics["evaluation_return"][1] == halves.metrics["evaluation_return"][1]
    np.testing.assert_array_equal(*(agent.weights(r.agent_state) for r in (whole, run(200, ()))))


@pytest.mark.parametrize("partitionable", [True, False])
def test_evaluation_has_a_stream_of_its_own(partitionable):
    with jax.threefry_partitionable(partitionable):
        others = jax.random.key_data(jax.random.split(KEY, 6))
        np.testing.assert_array_equal(streams(KEY), others)
        assert not np.isin(evaluation_stream(KEY), others).any()


def test_the_sampled_error_agrees_with_the_exact_one_off_policy():
    env = Grid(["S..G"], gamma=0.9, max_episode_steps=None)
    agent = TD(policy=[[0, 0.8, 0, 0.2]] * 4, behavior=rl.policies.Uniform(), initial_value=3)
    metrics = {"exact": "weighted_value_error", "sampled": rl.SampledValueError(rollouts=1000)}
    curves = rl.run(env, agent, KEY, steps=300, bins=3, metrics=metrics).metrics
    np.testing.assert_allclose(*(curves[name] for name in metrics), rtol=0.03)


def push_along(observation):
    return 2 * (observation[1] > 0)


def steps_to_the_goal(position, velocity):
    steps = 0
    while position < 0.5:
        push = 1 if velocity > 0 else -1
        velocity = np.clip(velocity + 0.001 * push - 0.0025 * np.cos(3 * position), -0.07, 0.07)
        position, steps = max(position + velocity, -1.2), steps + 1
        velocity *= position > -1.2
    return steps


def test_states_keep_to_the_time_limit_and_their_returns_go_through_it():
    agent = TD(features=rl.features.TileCoding(), policy=push_along)
    (metric,) = resolve(rl.SampledValueError(states=30, rollouts=2))
    observations, returns = metric.solve(MountainCar(max_episode_steps=20), agent)
    assert (observations[:, 0] < -0.39).all()
    assert returns.tolist() == [-steps_to_the_goal(*map(float, seen)) for seen in observations]


def test_value_error_with_no_model_is_sampled_and_a_plan_does_not_roll_out(monkeypatch):
    env, agent = MountainCar(), TD(features=rl.features.TileCoding(), policy=push_along)
    study = rl.Study(env, agent, steps=10, metrics=["value_error"])
    monkeypatch.setattr(sampled, "_fused", None)
    study.plan()
    ((group,),) = study.design.groups.values()
    assert group.task.metrics[0].solve == rl.SampledValueError().metric().solve


def test_a_return_that_never_ends_is_refused():
    with pytest.raises(rl.ConfigError, match="had not ended after 10,000 steps"):
        rl.run(
            FiniteMDP([[[1]]], [[1]], gamma=1), TD(), KEY, steps=1, metrics="sampled_value_error"
        )


def test_an_agent_may_choose_its_own_greedy_action_and_gradients_pass_by():
    class Stubborn(QLearning):
        def greedy_action(self, env, state, key, observation):
            return jnp.int32(0)

    def value(alpha):
        agent, env = Stubborn(alpha, initial_weights=[[0, 9]]), FiniteMDP([[[1], [1]]], [[1, 5]])
        metrics = rl.EvaluationReturn(max_steps=3)
        run = rl.run(env, agent, KEY, steps=1, metrics=metrics, engine="xla")
        return run.metrics["evaluation_return"][0] * alpha

    assert jax.jit(jax.grad(value))(0.1) == 3


@pytest.mark.parametrize(
    ("env", "agent", "metric", "message"),
    [
        (Grid("SG"), TD(), "evaluation_return", "needs action values, and TD predicts"),
        (rl.envs.DriftingBandit(), QLearning(), "evaluation_return", "before any drift"),
        (Grid("SG"), QLearning(), "sampled_value_error", "needs a prediction agent"),
        (Grid("SG"), QLearning(), rl.EvaluationReturn, "needs an instance"),
        (Grid("SG"), QLearning(), rl.EvaluationReturn(rl.sweep([1, 2])), "with no sweep"),
    ],
)
def test_what_cannot_be_measured_is_refused(env, agent, metric, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(env, agent, steps=1, metrics=[metric])
