"""Hand-worked cases at the ends of episodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import agents
from tests.support import KEY, chain, final_weights

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

ONE_TILE = rl.features.TileCoding(1, 1)


def test_a_cut_off_bootstraps():
    env = rl.envs.FiniteMDP([[[1]]], 1, gamma=0.9, max_episode_steps=5)
    assert_allclose(final_weights(env, agents.TD(alpha=0.5), steps=500), 10, rtol=1e-5)


@pytest.mark.parametrize(
    "cls",
    [
        *(agents.TD, agents.TDLambda, agents.NStepTD, agents.MonteCarlo, agents.LambdaReturn),
        *(agents.QLearning, agents.Sarsa, agents.SarsaLambda, agents.ExpectedSarsa),
        *(agents.NStepSarsa, agents.MonteCarloControl, agents.LambdaReturnSarsa),
    ],
)
def test_nothing_bootstraps_from_the_reset_or_a_terminal_state(cls):
    first = np.array([100.0, 5.0]).reshape((2,) if cls.predicts else (2, 1))
    for terminates, expected in ((False, 4.5), (True, 0)):
        env = chain([0], terminates=terminates, gamma=0.9, max_episode_steps=1)
        learned = final_weights(env, cls(alpha=1, initial_weights=first), steps=1)
        assert_allclose(learned.ravel(), [expected, 5], rtol=1e-6)


@pytest.mark.parametrize("terminates", [False, True])
def test_an_episode_starts_with_no_trace(terminates):
    env = chain([0, 1], terminates=terminates, gamma=0.9, max_episode_steps=2)
    agent = agents.TDLambda(alpha=0.1, lam=1)
    assert_allclose(final_weights(env, agent, steps=2), [0.09, 0.1, 0], rtol=1e-6)
    moved = agent.replace(initial_weights=[0, 1, 0])
    assert_allclose(final_weights(env, moved, steps=3)[1], final_weights(env, moved, steps=2)[1])


@pytest.mark.parametrize(("terminates", "targets"), [(False, [3.5, 5]), (True, [1.5, 1])])
def test_n_step_tails(terminates, targets):
    env = chain([1, 1], terminates=terminates, gamma=0.5, max_episode_steps=2)
    agent = agents.NStepTD(alpha=1, n=3, initial_weights=[0, 0, 8])
    assert_allclose(final_weights(env, agent, steps=2), [*targets, 8])


@pytest.mark.parametrize("features", [rl.features.Tabular(), rl.features.TileCoding(8, 2)])
def test_an_optimistic_start_does_not_leak_past_termination(features):
    env = chain([1])
    agent = agents.QLearning(rl.schedules.PerFeature(1), features, initial_value=5)
    assert agent.values(env, rl.run(env, agent, KEY, steps=1).agent_state, 0) == pytest.approx(1)


@pytest.mark.parametrize(("trace", "expected"), [("accumulating", 2.0), ("replacing", 1.25)])
def test_trace_rules_on_one_feature(trace, expected):
    agent = agents.TDLambda(alpha=0.5, features=ONE_TILE, lam=1, trace=trace)
    assert_allclose(final_weights(chain([1, 2], gamma=1), agent, steps=2), expected)


class Twice(rl.Environment):
    """One state, visited twice for a reward of 1 each."""

    observation_space, num_actions = rl.envs.Bandit().observation_space, 1

    def reset(self, key):
        return np.int32(0), np.int32(0)

    def step(self, key, state, action):
        return np.int32(0), state + 1, 1.0, state == 1


@pytest.mark.parametrize(("visits", "expected"), [("first", 2), ("every", 1.5)])
def test_first_and_every_visit(visits, expected):
    assert_allclose(final_weights(Twice(), agents.MonteCarlo(visits=visits), steps=5), expected)


def test_a_schedule_counts_across_episodes():
    env = rl.envs.FiniteMDP(np.ones((1, 2, 1)), 0, max_episode_steps=5)
    policy = rl.policies.EpsilonGreedy(rl.schedules.Linear(1, 0, 100))
    agent = agents.QLearning(alpha=0, policy=policy, initial_weights=[[1, 0]])

    def epsilon(env, env_state, step, reference):
        return 2 * (step.probability * (2 * step.action - 1) + 1 - step.action)

    run = rl.run(env, agent, KEY, steps=100, metrics=[rl.Metric("epsilon", each_step=epsilon)])
    assert_allclose(run.metrics["epsilon"], 1 - np.arange(100) / 100, atol=1e-6)
