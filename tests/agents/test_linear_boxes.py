"""The further linear agents against their published updates, written in plain NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl_tab as rl
from jaxrl_tab import agents
from tests.agents.linear_task import (
    DENSE,
    ENV,
    LAZY,
    LEGAL,
    OFF_POLICY,
    SMALL,
    assert_close,
    episodes,
    experience,
    in_column,
    score,
    stepwise,
)
from tests.support import chain, final_weights

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]


@pytest.mark.parametrize("features", [DENSE, LAZY])
def test_true_online_td_is_the_online_lambda_return_algorithm(features):
    """Under a schedule too. Each horizon redoes the episode's updates (section 12.4)."""
    alpha = rl.schedules.Linear(0.2, 0.05, 400)
    agent = agents.TrueOnlineTD(alpha, features, lam=0.8)
    transitions, w, state = experience(agent)
    for time, t in enumerate(transitions):
        t.alpha = 0.2 - 0.15 * time / 400
    for episode in episodes(transitions):
        first = w
        for horizon, latest in enumerate(episode, 1):
            latest.next_value = w @ latest.x2
            target = latest.next_value
            for t in reversed(episode[:horizon]):
                target = t.target = t.r + t.g * (0.2 * t.next_value + 0.8 * target)
            w = first
            for t in episode[:horizon]:
                w = w + t.alpha * (t.target - w @ t.x) * t.x
    assert_close(agent.weights(state), w)


def test_true_online_sarsa():
    agent = agents.TrueOnlineSarsa(0.1, LAZY, lam=0.8)
    transitions, w, state = experience(agent)
    for t in transitions:
        if t.first:
            z, old = 0 * w, 0
        x, x2 = in_column(t.x, t.a), in_column(t.x2, t.a2) * (not t.terminated)
        q, q2 = np.vdot(w, x), np.vdot(w, x2)
        z = 0.72 * z + (1 - 0.1 * 0.72 * np.vdot(z, x)) * x
        w += 0.1 * (t.r + 0.9 * q2 - q + q - old) * z - 0.1 * (q - old) * x
        old = q2
    assert_close(agent.weights(state), w)


def test_true_online_on_one_feature_that_is_always_on():
    agent = agents.TrueOnlineTD(0.5, rl.features.StateAggregation(1), lam=1.0)
    assert final_weights(chain([1.0, 2.0], gamma=1.0), agent, steps=2) == [1.75]


@pytest.mark.parametrize(
    ("cls", "features"),
    [(agents.GTD2, LAZY), (agents.TDC, LAZY), (agents.TDC, DENSE), (agents.TDRC, LAZY)],
)
def test_gradient_td(cls, features):
    agent = cls(0.03, features, **OFF_POLICY, lam=0.7, eta=2.0)
    transitions, w, state = experience(agent)
    v = 0 * w
    for t in transitions:
        if t.first:
            z = 0 * w
        z = t.rho * (0.9 * 0.7 * z + t.x)
        delta = t.r + t.g * w @ t.x2 - w @ t.x
        correction = t.g * (1 if t.last else 0.3) * (v @ z) * t.x2
        w = w + 0.03 * (((v @ t.x) * t.x if cls is agents.GTD2 else delta * z) - correction)
        v = v + 0.06 * (delta * z - (v @ t.x) * t.x - (cls is agents.TDRC) * v)
    assert_close(agent.weights(state), w)
    assert_close(state.secondary.table[:, 0], v)


def test_emphatic_td():
    agent = agents.EmphaticTD(0.01, LAZY, **OFF_POLICY, lam=0.4)
    transitions, w, state = experience(agent)
    for t in transitions:
        if t.first:
            z, followon, last_rho = 0 * w, 0, 0
        followon, last_rho = last_rho * 0.9 * followon + 1, t.rho
        z = t.rho * (0.9 * 0.4 * z + (0.4 + 0.6 * followon) * t.x)
        w += 0.01 * (t.r + t.g * w @ t.x2 - w @ t.x) * z
    assert_close(agent.weights(state), w)


@pytest.mark.parametrize("features", [DENSE, SMALL])
def test_lstd_solves_its_system(features):
    agent = agents.LSTD(features, **OFF_POLICY, lam=0.6, regularization=0.1)
    transitions, b, state = experience(agent)
    a = 0.1 * np.eye(len(b))
    for t in transitions:
        if t.first:
            z = 0 * b
        z = t.rho * (0.9 * 0.6 * z + t.x)
        a, b = a + np.outer(z, t.x - t.g * t.x2), b + t.r * z
    assert_close(agent.weights(state), np.linalg.solve(a, b))


def test_watkins_cuts_its_trace_after_exploring_but_not_after_a_tie():
    agent = agents.WatkinsQLambda(0.1, policy=rl.policies.EpsilonGreedy(0.3), lam=0.9)
    transitions, w, state = experience(agent)
    z, greedy_ties, cuts = 0 * w, 0, 0
    for t in transitions:
        values = t.x2 @ w
        best = values[LEGAL(t.s2)].max()
        z += in_column(t.x, t.a)
        w += 0.1 * (t.r + t.g * best - t.x @ w[:, t.a]) * z
        z *= 0.81 * (values[t.a2] == best and not t.last)
        cuts += values[t.a2] < best
        greedy_ties += values[t.a2] == best and (values == best)[LEGAL(t.s2)].sum() > 1
    assert min(cuts, greedy_ties) > 5
    assert_close(agent.weights(state), w)


def test_differential_sarsa():
    agent = agents.DifferentialSarsa(0.1, DENSE, beta=0.05)
    (transitions, w, state), average = experience(agent), 0
    for t in transitions:
        delta = t.r - average + (t.x2 @ w[:, t.a2]) * (not t.terminated) - t.x @ w[:, t.a]
        average += 0.05 * delta
        w[:, t.a] += 0.1 * delta * t.x
    assert_close(agent.weights(state), w)
    assert agent.diagnostics(state)["average_reward"] == pytest.approx(average, abs=1e-5)


@pytest.mark.parametrize("features", [DENSE, LAZY])
def test_actor_critic(features):
    agent = agents.ActorCritic(0.1, features, lam=0.6, critic_alpha=0.05)
    transitions, theta, state = experience(agent)
    w = np.zeros(len(theta))
    for t in transitions:
        if t.first:
            z_w, z_theta, importance = 0, 0, 1
        delta = t.r + t.g * w @ t.x2 - w @ t.x
        z_w, z_theta = 0.54 * z_w + t.x, 0.54 * z_theta + importance * score(theta, t)
        w, theta = w + 0.05 * delta * z_w, theta + 0.1 * delta * z_theta
        importance *= 0.9
    assert_close(agent.weights(state), theta)
    assert agent.values(ENV, state, t.s)[LEGAL(t.s)].max() == pytest.approx(w @ t.x, abs=1e-4)


@pytest.mark.parametrize("features", [SMALL, LAZY])
def test_reinforce_with_a_baseline(features):
    agent = agents.Reinforce(0.05, features, critic_alpha=0.02)
    transitions, theta, state = experience(agent)
    w = np.zeros(len(theta))
    assert not transitions[-1].last  # an unfinished episode must teach nothing
    for episode in episodes(transitions)[:-1]:
        returned, played_w, played_theta = w @ episode[-1].x2, w, theta
        for time, t in reversed(list(enumerate(episode))):
            returned = t.r + t.g * returned
            delta = returned - played_w @ t.x
            w = w + 0.02 * delta * t.x
            theta = theta + 0.05 * 0.9**time * delta * score(played_theta, t)
    assert_close(agent.weights(state), theta)


def test_double_q_learning_updates_either_table_from_the_other():
    agent, q, chosen = agents.DoubleQLearning(0.3), np.zeros((2, 20, 3)), []
    for (s, a, r, s2, g), _, state in stepwise(agent, 200):
        ours = np.stack(np.split(np.asarray(state.weights.both.table), 2, axis=1))
        chosen.append(own := abs(ours - q).max((1, 2)).argmax())
        best = LEGAL(s2) & (q[own, s2] == q[own, s2][LEGAL(s2)].max())
        q[own, s, a] += 0.3 * (r + g * q[1 - own, s2][best].mean() - q[own, s, a])
        np.testing.assert_allclose(ours, q, atol=1e-5)
    assert 75 < sum(chosen) < 125
    assert_close(agent.weights(state), q.mean(0))


def test_dyna_q_replays_the_latest_outcomes():
    agent, q, model = agents.DynaQ(0.3, planning_steps=3), np.zeros((20, 3)), {}

    def update(s, a, r, s2, g):
        q[s, a] += 0.3 * (r + g * q[s2][LEGAL(s2)].max() - q[s, a])

    for step, key, state in stepwise(agent, 50):
        update(*step)
        model[step[:2]] = step
        for count in range(3):
            place = jax.random.randint(jax.random.fold_in(key, count), (), 0, len(model))
            update(*list(model.values())[place])
        np.testing.assert_allclose(agent.weights(state), q, atol=1e-5)


def clipped(rate):
    return optax.chain(optax.clip(0.5), optax.sgd(rate))


def test_td_lambda_with_a_chain_and_a_schedule():
    agent = agents.TDLambda(rl.schedules.Linear(0.1, 0, 400), LAZY, lam=0.5, optimizer=clipped)
    transitions, w, state = experience(agent)
    for time, t in enumerate(transitions):
        if t.first:
            z = 0
        z = 0.45 * z + t.x
        w += 0.1 * (1 - time / 400) * np.clip((t.r + t.g * w @ t.x2 - w @ t.x) * z, -0.5, 0.5)
    assert_close(agent.weights(state), w)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.TD(optimizer="RMSProp"), "Did you mean 'rmsprop'"),
        (lambda: agents.TD(optimizer=optax.adam(0.1)), "alpha is the learning rate"),
        (lambda: agents.TD(optimizer=jnp.sin), "TD.optimizer: must be the name"),
        (lambda: agents.TD(rl.schedules.SampleAverage(), optimizer="adam"), "cannot count visits"),
        (
            lambda: agents.GradientBandit(rl.schedules.SampleAverage(), optimizer="sgd"),
            "count visits",
        ),
        (lambda: agents.TrueOnlineTD(optimizer="adam"), "unknown TrueOnlineTD field 'optimizer'"),
        (lambda: agents.DynaQ(rl.schedules.SampleAverage()), "cannot count visits"),
        (lambda: agents.Reinforce(rl.schedules.SampleAverage()), "cannot count visits"),
        (lambda: agents.TrueOnlineTD(**OFF_POLICY), "behavior: must be None"),
        (lambda: agents.LSTD(alpha=0.1), "unknown LSTD field 'alpha'"),
        (lambda: agents.LSTD().check(rl.envs.RandomWalk(5000)), "the limit is 4,096"),
        (lambda: agents.DynaQ().check(rl.envs.MountainCar()), "needs discrete states"),
        (lambda: agents.Reinforce().check(rl.envs.Baird()), "max_episode_steps: must be set"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()
