"""Differential Q-learning and reward centering, against their papers' rules and exact limits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from tests.support import play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

ALPHA, ETA = 0.3, 0.4
TASK = random_mdp()  # it has terminations, cut-offs and illegal actions
TARGET = TASK.legal * np.array([1, 2, 4]) / (TASK.legal @ [1, 2, 4])[:, None]
OFF_POLICY = {"policy": TARGET, "behavior": rl.policies.Uniform()}


@pytest.mark.parametrize(
    ("agent", "gamma", "is_simple"),
    [
        (rl.agents.DifferentialQLearning(), 1, False),
        (rl.agents.CenteredQLearning(centering="simple"), 0.9, True),
        (rl.agents.CenteredTD(**OFF_POLICY), 0.9, False),
    ],
    ids=["differential", "simple", "TD"],
)
def test_each_step_follows_the_paper(agent, gamma, is_simple):
    agent = agent.replace(alpha=ALPHA, eta=ETA, initial_value=0.5)
    steps, state = play(TASK, agent, 120)
    assert {(t.terminated, t.last) for t in steps} == {(False, False), (False, True), (True, True)}
    table, average = np.full((6, 1 if agent.predicts else 3), 0.5), 0.0
    for t in steps:
        if agent.predicts:
            entry, future, ratio = (t.s, 0), table[t.s2, 0], TARGET[t.s, t.a] / t.probability
        else:
            entry, future, ratio = (t.s, t.a), table[t.s2, TASK.legal[t.s2]].max(), 1
        if t.terminated:
            future = -average / (1 - gamma) if gamma < 1 else 0
        delta = ratio * (t.r - average + gamma * future - table[entry])
        table[entry] += ALPHA * delta
        average += ETA * ALPHA * (t.r - average if is_simple else delta)
    assert_allclose(agent.weights(state), table.squeeze(), rtol=1e-4, atol=1e-4)
    assert_allclose(state.average_reward, average, rtol=1e-4, atol=1e-4)


def test_the_limits_on_two_loops():
    """At γ = 1 centering is Differential Q-learning, so one program finds both."""

    def best_start_value(env, agent, state):
        return agent.values(env, state, 0).max()

    agent = rl.agents.CenteredQLearning(alpha=0.2, eta=1, policy=rl.policies.Uniform())
    options = {"seeds": 2, "steps": 20_000, "bins": 1, "keep": ["weights"]}
    env = rl.envs.TwoLoops(gamma=rl.sweep([1, 0.9]))
    study = rl.Study(env, agent, metrics=[best_start_value], **options)
    assert study.plan().engines == ("fused",)
    data = study.run().data.isel(step=-1)
    for gamma, average, values in (
        (1, 0.4, (-0.922222, 0.077778)),
        (0.9, 0.328857, (-0.396455, -0.084255)),
    ):
        assert_allclose(data.average_reward.sel(gamma=gamma), average, atol=1e-4)
        assert_allclose(data.weights.sel(gamma=gamma)[:, 0], [values] * 2, atol=1e-4)
    assert_allclose(data.best_start_value.sel(gamma=0.9), 2 * 0.9**4 / (1 - 0.9**5), atol=1e-3)


@pytest.mark.parametrize("agent", [rl.agents.CenteredQLearning(), rl.agents.CenteredTD()])
def test_centering_refuses_undiscounted_episodes(agent):
    with pytest.raises(rl.ConfigError, match=r"CliffWalking\.gamma: must be below 1"):
        agent.check(rl.envs.CliffWalking())
