"""Bandit agents and adaptive dynamic programming against plain NumPy."""

import jax
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import agents
from tests.support import KEY, final_weights, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

BANDIT = rl.envs.Bandit(arms=4)


def test_sample_averages_with_ucb():
    for c in (0.0, 2.0):
        agent = agents.ActionValueBandit(policy=rl.policies.UCB(c))
        pulls, state = play(BANDIT, agent, 200)
        assert {t.a for t in pulls[:4]} == {0, 1, 2, 3}
        sums, counts = np.zeros((2, 4))
        for time, t in enumerate(pulls, 1):
            if counts.all():
                assert t.a == np.argmax(sums / counts + c * np.sqrt(np.log(time) / counts))
            sums[t.a] += t.r
            counts[t.a] += 1
        assert_allclose(agent.weights(state)[0], sums / counts, atol=1e-5)


@pytest.mark.parametrize("baseline", [False, True])
def test_gradient_bandit(baseline):
    agent = agents.GradientBandit(0.2, baseline)
    pulls, state = play(BANDIT, agent, 200)
    preferences, rewards = np.zeros(4), []
    for t in pulls:
        policy = scipy.special.softmax(preferences)
        assert t.probability == pytest.approx(policy[t.a], rel=1e-4)
        rewards.append(t.r)
        preferences += 0.2 * (t.r - baseline * np.mean(rewards)) * (np.eye(4)[t.a] - policy)
    assert_allclose(agent.weights(state)[0], preferences, atol=1e-4)


def test_thompson_sampling_draws_from_the_conjugate_posterior():
    env, agent = rl.envs.TwoDoors(), agents.ThompsonSampling(1, prior_std=2, noise=3)
    pulls, state = play(env, agent, 12)
    rewards = [[t.r for t in pulls if t.a == arm] for arm in range(2)]
    precision = 1 / 4 + np.array(list(map(len, rewards))) / 9
    mean = (1 / 4 + np.array(list(map(sum, rewards))) / 9) / precision
    assert_allclose(agent.weights(state)[0], mean, rtol=1e-5)
    actions = jax.jit(jax.vmap(lambda key: agent.act(env, state, key, 0, None).action))
    second_is_best = scipy.special.ndtr((mean[1] - mean[0]) / np.sqrt((1 / precision).sum()))
    assert actions(jax.random.split(KEY, 20_000)).mean() == pytest.approx(second_is_best, abs=0.012)


@pytest.mark.parametrize("agent", [agents.PassiveADP(sweeps=3), agents.ActiveADP(sweeps=3)])
def test_adp(agent):
    env = random_mdp()
    transitions, state = play(env, agent, 120)
    shape = 6, 1 if agent.predicts else 3
    (values, rewards, tries), moves = np.zeros((3, *shape)), np.zeros((*shape, 6))

    def state_values():
        if agent.predicts:
            return values[:, 0]
        return np.where(env.legal, np.where(tries < 5, 2, values), -np.inf).max(1)

    for t in transitions:
        pair = t.s, 0 if agent.predicts else t.a
        if not agent.predicts:
            assert (2 if tries[pair] < 5 else values[pair]) == pytest.approx(state_values()[t.s])
        tries[pair] += 1
        rewards[pair] += t.r
        moves[*pair, t.s2] += not t.terminated
        for _ in range(3):
            values = (rewards + env.gamma * moves @ state_values()) / tries.clip(1)
    assert_allclose(np.reshape(agent.weights(state), shape), values, atol=1e-5)


def test_six_rooms_first_updates_and_limit():
    env, agent = rl.envs.SixRooms(), agents.QLearning(alpha=1, policy=rl.policies.Uniform())
    tables = [final_weights(env, agent, steps=steps) for steps in range(1, 60)]
    first_paid = next(table for table in tables if table.any())
    assert first_paid[:, 5].sum() == first_paid.sum() == 100
    limit = rl.planning.value_iteration(env).action_values.clip(0)
    assert_allclose(final_weights(env, agent, steps=5000), limit, rtol=1e-5)
