"""Each temporal-difference agent against its box in Sutton and Barto, written in plain NumPy."""

import itertools

import numpy as np
import pytest

import jaxrl_tab as rl
from tests.support import feature_vectors, legal_actions, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]


def td(w, t, gamma, alpha, **_):
    w += alpha * (t.r + gamma * (w @ t.x2) * (not t.terminated) - w @ t.x) * t.x


def q_learning(w, t, gamma, alpha, legal, **_):
    future = 0 if t.terminated else (t.x2 @ w)[legal(t.s2)].max()
    w[:, t.a] += alpha * (t.r + gamma * future - t.x @ w[:, t.a]) * t.x


def sarsa(w, t, gamma, alpha, **_):
    future = 0 if t.terminated else t.x2 @ w[:, t.a2]
    w[:, t.a] += alpha * (t.r + gamma * future - t.x @ w[:, t.a]) * t.x


def expected_sarsa(w, t, gamma, alpha, legal, agent, **_):
    values = (t.x2 @ w)[legal(t.s2)]
    future = (1 - agent.policy.epsilon) * values.max() + agent.policy.epsilon * values.mean()
    w[:, t.a] += alpha * (t.r + gamma * future * (not t.terminated) - t.x @ w[:, t.a]) * t.x


def td_lambda(w, t, gamma, alpha, z, agent, **_):
    z[:] = np.where(t.x != 0, t.x, z) if agent.trace == "replacing" else z + t.x
    w += alpha * (t.r + gamma * (w @ t.x2) * (not t.terminated) - w @ t.x) * z
    z *= 0 if t.last else gamma * agent.lam


def sarsa_lambda(w, t, gamma, alpha, z, agent, **_):
    if agent.trace == "clearing":
        z[t.x != 0] = 0
    column = z[:, t.a]
    z[:, t.a] = np.where(t.x != 0, t.x, column) if agent.trace == "replacing" else column + t.x
    future = 0 if t.terminated else t.x2 @ w[:, t.a2]
    w += alpha * (t.r + gamma * future - t.x @ w[:, t.a]) * z
    z *= 0 if t.last else gamma * agent.lam


TASKS = {
    "small table": (random_mdp(), rl.features.Tabular()),
    "large table": (
        random_mdp(1, states=260, ending=0.01, max_episode_steps=150),
        rl.features.Tabular(),
    ),
    "tiles": (rl.envs.MountainCar(max_episode_steps=170), rl.features.TileCoding(8, 6)),
}
BOXES = {
    rl.agents.TD: td,
    rl.agents.QLearning: q_learning,
    rl.agents.Sarsa: sarsa,
    rl.agents.ExpectedSarsa: expected_sarsa,
    rl.agents.TDLambda: td_lambda,
    rl.agents.SarsaLambda: sarsa_lambda,
}


def assert_matches_box(env, agent, steps):
    transitions, state = play(env, agent, steps)
    size = feature_vectors(env, agent.features, transitions)
    shape = (size,) if agent.predicts else (size, env.num_actions)
    w, z = np.full(shape, agent.initial_value / transitions[0].x.sum()), np.zeros(shape)
    context = {"z": z, "agent": agent, "legal": legal_actions(env)}
    for t in transitions:
        BOXES[type(agent)](w, t, env.gamma, agent.alpha, **context)
    np.testing.assert_allclose(agent.weights(state), w, atol=2e-5 * abs(w).max())
    return transitions


@pytest.mark.parametrize("task", ["small table", "tiles"])
@pytest.mark.parametrize("cls", [rl.agents.TD, rl.agents.QLearning, rl.agents.Sarsa])
def test_one_step_agents(cls, task):
    env, features = TASKS[task]
    assert_matches_box(env, cls(alpha=0.05, features=features, initial_value=0.5), 800)


@pytest.mark.parametrize(
    ("cls", "task", "trace", "lam"),
    [
        (rl.agents.TDLambda, "small table", "replacing", 0.8),
        (rl.agents.TDLambda, "large table", "accumulating", 0.95),
        (rl.agents.TDLambda, "tiles", "replacing", 0.0),
        (rl.agents.SarsaLambda, "small table", "accumulating", 0.8),
        (rl.agents.SarsaLambda, "large table", "replacing", 1.0),
        (rl.agents.SarsaLambda, "tiles", "replacing", 0.9),
        (rl.agents.SarsaLambda, "tiles", "clearing", 0.9),
        (rl.agents.SarsaLambda, "small table", "clearing", 0.9),
        (rl.agents.SarsaLambda, "tiles", "accumulating", 1.0),
    ],
)
def test_trace_agents_across_several_rewrites_of_the_table(cls, task, trace, lam):
    env, features = TASKS[task]
    agent = cls(alpha=0.002, features=features, lam=lam, trace=trace, initial_value=0.5)
    transitions = assert_matches_box(env, agent, 2500)
    if not agent.predicts:  # the action in the target is the next one taken, across bins and upkeep
        pairs = itertools.pairwise(transitions)
        assert all(t.a2 == following.a for t, following in pairs if not t.last)


@pytest.mark.parametrize("behavior", [None, rl.policies.Softmax()])
def test_expected_sarsa(behavior):
    assert_matches_box(random_mdp(), rl.agents.ExpectedSarsa(alpha=0.2, behavior=behavior), 800)


@pytest.mark.parametrize(("cls", "lam"), [(rl.agents.TD, 0), (rl.agents.TDLambda, 0.9)])
def test_importance_sampled_td(cls, lam):
    env = random_mdp()
    target = rl.planning.value_iteration(env, epsilon=0.3).policy
    agent = cls(alpha=0.02, policy=target, behavior=rl.policies.Uniform())
    transitions, state = play(env, agent, 800)
    w, z = np.zeros((2, 6))
    for t in transitions:
        z = target[t.s, t.a] * env.legal[t.s].sum() * (z + np.eye(6)[t.s])
        w += 0.02 * (t.r + 0.9 * w[t.s2] * (not t.terminated) - w[t.s]) * z
        z *= 0 if t.last else 0.9 * lam
    np.testing.assert_allclose(agent.weights(state), w, atol=1e-5)


def test_each_visit_brings_its_own_step_size_to_the_trace():
    env, agent = random_mdp(), rl.agents.TDLambda(alpha=rl.schedules.SampleAverage())
    transitions, state = play(env, agent, 800)
    w, z, visits = np.zeros((3, 6))
    for t in transitions:
        visits[t.s] += 1
        z[t.s] += 1 / visits[t.s]
        w += (t.r + 0.9 * w[t.s2] * (not t.terminated) - w[t.s]) * z
        z *= 0 if t.last else 0.9 * 0.9
    np.testing.assert_allclose(agent.weights(state), w, atol=1e-5)
