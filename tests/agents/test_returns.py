"""Agents that learn from several rewards at once, against buffers and loops in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import agents
from tests.support import KEY, feature_vectors, legal_actions, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

TABLE = random_mdp(ending=0.15), rl.features.Tabular()
TILES = rl.envs.MountainCar(max_episode_steps=170, gamma=0.99), rl.features.TileCoding(4, 4)
TARGET = np.where(TABLE[0].legal, np.random.default_rng(0).random((6, 3)) ** 3, 0)
TARGET /= TARGET.sum(1, keepdims=True)
OFF_POLICY = {"policy": TARGET, "behavior": rl.policies.Uniform()}


def played(env, agent, steps=1500):
    """Whole episodes and the unfinished one, with `x` and `x2` over the flattened weights."""
    transitions, state = play(env, agent, steps)
    feature_vectors(env, agent.features, transitions)
    episodes = [[]]
    for t in transitions:
        t.state_x2, t.discount = t.x2, env.gamma * (not t.terminated)
        t.ratio = (
            1 if getattr(agent, "behavior", None) is None else TARGET[t.s, t.a] / t.probability
        )
        if not agent.predicts:
            chosen = np.eye(env.num_actions)
            t.x, t.x2 = np.kron(t.x, chosen[t.a]), np.kron(t.x2, chosen[t.a2])
        episodes[-1].append(t)
        episodes += [[]] * t.last
    learned = np.asarray(agent.weights(state)).ravel()
    return episodes[:-1], episodes[-1], learned


def assert_close(learned, expected):
    assert_allclose(learned, expected, atol=3e-5 * abs(expected).max())


def n_step_return(steps, w):
    value = w @ steps[-1].x2
    for t in reversed(steps):
        value = t.r + t.discount * value
    return value


@pytest.mark.parametrize(
    ("cls", "task", "options"),
    [
        (agents.NStepTD, TABLE, OFF_POLICY),
        (agents.NStepTD, TILES, {}),
        (agents.NStepSarsa, TABLE, {}),
    ],
)
def test_n_step(cls, task, options):
    for n in (1, 3, 64):
        episodes, unfinished, learned = played(task[0], cls(0.01, task[1], n=n, **options))
        w = np.zeros_like(learned, float)
        for episode in (*episodes, unfinished):
            for now in range(len(episode)):
                oldest = now - n + 1
                due = range(max(oldest, 0), now + 1 if episode[now].last else oldest + 1)
                targets = [n_step_return(episode[start : now + 1], w) for start in due]
                for start, target in zip(due, targets, strict=True):
                    ratio = np.prod([t.ratio for t in episode[start : now + 1]])
                    w += 0.01 * ratio * (target - w @ episode[start].x) * episode[start].x
        assert_close(learned, w)


@pytest.mark.parametrize(
    ("cls", "task"), [(agents.LambdaReturn, TABLE), (agents.LambdaReturnSarsa, TILES)]
)
def test_offline_lambda_return_by_its_definition(cls, task):
    episodes, _, learned = played(task[0], cls(0.05, task[1], lam=0.8), steps=600)
    w = np.zeros_like(learned, float)
    for episode in episodes:
        frozen = w.copy()
        for start, t in enumerate(episode):
            rest = episode[start:]
            returns = [n_step_return(rest[:n], frozen) for n in range(1, len(rest) + 1)]
            shares = 0.8 ** np.arange(len(rest)) * np.append(np.full(len(rest) - 1, 0.2), 1)
            w += 0.05 * (shares @ returns - w @ t.x) * t.x
    assert_close(learned, w)


@pytest.mark.parametrize("cls", [agents.LambdaReturn, agents.LambdaReturnSarsa])
def test_summed_forward_updates_equal_summed_backward_ones(cls):
    episodes, _, learned = played(TABLE[0], cls(0.05, lam=0.8, summed=True))
    w = np.zeros_like(learned, float)
    for episode in episodes:
        frozen, z = w.copy(), np.zeros_like(w)
        for t in episode:
            z = 0.9 * 0.8 * z + t.x
            w += 0.05 * (t.r + t.discount * frozen @ t.x2 - frozen @ t.x) * z
    assert_close(learned, w)


def test_monte_carlo_over_tiles():
    episodes, _, learned = played(TILES[0], agents.MonteCarlo(0.01, TILES[1]))
    w = np.zeros_like(learned, float)
    for episode in episodes:
        returns = [n_step_return(episode[start:], w) for start in range(len(episode))]
        for t, target in zip(episode, returns, strict=True):
            w += 0.01 * (target - w @ t.x) * t.x
    assert_close(learned, w)


@pytest.mark.parametrize(
    "agent",
    [
        agents.MonteCarlo(),
        agents.MonteCarlo(visits="every", sampling="ordinary", **OFF_POLICY),
        agents.MonteCarlo(sampling="weighted", **OFF_POLICY),
        agents.MonteCarloControl(exploring_starts=True, policy=rl.policies.Greedy()),
        agents.MonteCarloControl(sampling="ordinary", **OFF_POLICY),
        agents.MonteCarloControl(
            visits="every", policy=rl.policies.Greedy(), behavior=OFF_POLICY["behavior"]
        ),
    ],
)
def test_monte_carlo_averages(agent):
    env, legal = TABLE[0], legal_actions(TABLE[0])
    episodes, _, learned = played(env, agent)
    w, sums, counts = np.zeros((3, len(learned)))

    def target(state):
        if not isinstance(agent.policy, rl.policies.Greedy):
            return TARGET[state]
        values = np.where(legal(state), w.reshape(6, 3)[state], -np.inf)
        return (values == values.max()) / (values == values.max()).sum()

    for episode in episodes:
        last = episode[-1]
        value = w[last.s2] if agent.predicts else target(last.s2) @ w.reshape(6, 3)[last.s2]
        later, entries = 1, [t.x.argmax() for t in episode]
        for position, t in reversed(list(enumerate(episode))):
            value = t.r + t.discount * value
            whole = later * (1 if agent.behavior is None else target(t.s)[t.a] / t.probability)
            weight, later = whole if agent.predicts else later, whole
            if agent.visits == "every" or entries[position] not in entries[:position]:
                sums += weight * value * t.x
                counts += (weight if agent.sampling == "weighted" else 1) * t.x
        w = sums / np.where(counts > 0, counts, 1)
    assert_close(learned, w)


def test_no_episode_is_too_long_for_monte_carlo():
    env = rl.envs.FiniteMDP([[[1]]], 1, gamma=1, max_episode_steps=100_000)
    agent = agents.MonteCarlo()
    run = rl.run(env, agent, KEY, steps=199_999, bins=1)
    assert agent.weights(run.agent_state)[0] == 100_000
