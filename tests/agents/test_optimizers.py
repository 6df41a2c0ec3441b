"""Agents with Adam, against Adam and each one's direction written in plain NumPy."""

import jax
import numpy as np
import pytest

from jaxrl_tab import agents
from tests.agents.linear_task import (
    DENSE,
    LAZY,
    LEGAL,
    OFF_POLICY,
    Adam,
    assert_close,
    episodes,
    experience,
    in_column,
    score,
    stepwise,
)

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

RATE, STEPS = 0.02, 120
ADAM = {"alpha": RATE, "features": DENSE, "optimizer": "adam"}


def gradient(agent, t):
    return t.x if agent.predicts else in_column(t.x, t.a)


def next_value(agent, w, t):
    return t.x2 @ (w if agent.predicts else w[:, t.a2])


def epsilon_greedy_value(w, t):
    values = (t.x2 @ w)[LEGAL(t.s2)]
    return 0.9 * values.max() + 0.1 * values.mean()


@pytest.mark.parametrize(
    ("cls", "features", "future"),
    [
        (agents.QLearning, LAZY, "best"),
        (agents.ExpectedSarsa, DENSE, "mean"),
        (agents.ActionValueBandit, DENSE, "none"),
    ],
)
def test_one_step_agents(cls, features, future):
    agent = cls(**ADAM | {"features": features})
    transitions, w, state = experience(agent, 400)
    adam = Adam(w)
    for t in transitions:
        best = (t.x2 @ adam.w)[LEGAL(t.s2)].max()
        value = {"best": best, "mean": epsilon_greedy_value(adam.w, t), "none": 0}[future]
        adam.step((t.r + t.g * value - t.x @ adam.w[:, t.a]) * in_column(t.x, t.a))
    assert_close(agent.weights(state), adam.w)


@pytest.mark.parametrize(
    "agent", [agents.NStepTD(**ADAM, **OFF_POLICY, n=3), agents.NStepSarsa(**ADAM, n=3)]
)
def test_n_step_agents_take_a_step_for_each_update(agent):
    transitions, w, state = experience(agent, STEPS)
    adam = Adam(w)
    for episode in episodes(transitions):
        for now, latest in enumerate(episode):
            bootstrap = next_value(agent, adam.w, latest)
            for start in range(max(now - 2, 0), now + 1 if latest.last else now - 1):
                target, ratio, x = bootstrap, 1, gradient(agent, episode[start])
                for t in reversed(episode[start : now + 1]):
                    target, ratio = t.r + t.g * target, ratio * t.rho
                adam.step(ratio * (target - np.vdot(adam.w, x)) * x)
    assert_close(agent.weights(state), adam.w)


@pytest.mark.parametrize(
    ("agent", "lam"),
    [
        (agents.MonteCarlo(**ADAM, **OFF_POLICY, sampling="ordinary"), 1),
        (agents.MonteCarloControl(**ADAM, visits="every"), 1),
        (agents.LambdaReturn(**ADAM, lam=0.7), 0.7),
        (agents.LambdaReturnSarsa(**ADAM, lam=0.7), 0.7),
    ],
)
def test_whole_returns_take_a_step_for_each_episode(agent, lam):
    transitions, w, state = experience(agent, STEPS)
    adam, first_only = Adam(w), getattr(agent, "visits", None) == "first"
    for episode in (episode for episode in episodes(transitions) if episode[-1].last):
        target, ratio, direction = next_value(agent, adam.w, episode[-1]), 1, 0
        if isinstance(agent, agents.MonteCarloControl):
            target = epsilon_greedy_value(adam.w, episode[-1])
        for time, t in reversed(list(enumerate(episode))):
            target = t.r + t.g * ((1 - lam) * next_value(agent, adam.w, t) + lam * target)
            ratio, x = ratio * t.rho, gradient(agent, t)
            if not (first_only and t.s in [earlier.s for earlier in episode[:time]]):
                direction += (ratio * target - np.vdot(adam.w, x)) * x
        adam.step(direction)
    assert_close(agent.weights(state), adam.w)


@pytest.mark.parametrize("cls", [agents.GTD2, agents.TDC, agents.TDRC])
def test_gradient_td_has_an_optimizer_for_each_set_of_weights(cls):
    agent = cls(**ADAM, **OFF_POLICY, lam=0.7, eta=2.0)
    transitions, w, state = experience(agent, STEPS)
    first, second = Adam(w), Adam(w, 2 * RATE)
    for t in transitions:
        if t.first:
            z = 0
        w, v, z = first.w, second.w, t.rho * (0.9 * 0.7 * z + t.x)
        delta = t.r + t.g * w @ t.x2 - w @ t.x
        correction = t.g * (1 if t.last else 0.3) * (v @ z) * t.x2
        first.step(((v @ t.x) * t.x if cls is agents.GTD2 else delta * z) - correction)
        second.step(delta * z - (v @ t.x) * t.x - (cls is agents.TDRC) * v)
    assert_close(agent.weights(state), first.w)
    assert_close(state.secondary.table[:, 0], second.w)


def test_actor_critic():
    agent = agents.ActorCritic(**ADAM, lam=0.6, critic_alpha=0.05)
    transitions, theta, state = experience(agent, STEPS)
    actor, critic = Adam(theta), Adam(theta[:, 0], 0.05)
    for episode in episodes(transitions):
        z_w = z_theta = 0
        for time, t in enumerate(episode):
            delta = t.r + t.g * critic.w @ t.x2 - critic.w @ t.x
            z_w, z_theta = 0.54 * z_w + t.x, 0.54 * z_theta + 0.9**time * score(actor.w, t)
            critic.step(delta * z_w)
            actor.step(delta * z_theta)
    assert_close(agent.weights(state), actor.w)


def test_reinforce_takes_a_step_for_each_episode():
    agent = agents.Reinforce(**ADAM, critic_alpha=0.05)
    transitions, theta, state = experience(agent, STEPS)
    actor, critic = Adam(theta), Adam(theta[:, 0], 0.05)
    for episode in (episode for episode in episodes(transitions) if episode[-1].last):
        returned, for_actor, for_critic = critic.w @ episode[-1].x2, 0, 0
        for time, t in reversed(list(enumerate(episode))):
            returned = t.r + t.g * returned
            for_critic += (returned - critic.w @ t.x) * t.x
            for_actor += 0.9**time * (returned - critic.w @ t.x) * score(actor.w, t)
        critic.step(for_critic)
        actor.step(for_actor)
    assert_close(agent.weights(state), actor.w)


def test_gradient_bandit():
    agent = agents.GradientBandit(RATE, baseline=False, optimizer="adam")
    transitions, h, state = experience(agent, STEPS)
    adam = Adam(h)
    for t in transitions:
        adam.step(t.r * score(adam.w, t))
    assert_close(agent.weights(state), adam.w)


def one_entry(s, a, error):
    return error * in_column(np.arange(20) == s, a)


def test_double_q_learning_moves_only_the_table_that_learns():
    agent = agents.DoubleQLearning(RATE, optimizer="adam")
    adams = [Adam(np.zeros((20, 3))) for _ in range(2)]
    for (s, a, r, s2, g), _, state in stepwise(agent, 30):
        ours = np.array([each.table for each in state.weights])
        learner = abs(ours - [adam.w for adam in adams]).max((1, 2)).argmax()
        own, other = adams[learner].w, adams[1 - learner].w
        best = LEGAL(s2) & (own[s2] >= own[s2][LEGAL(s2)].max())
        adams[learner].step(one_entry(s, a, r + g * other[s2][best].mean() - own[s, a]))
        np.testing.assert_allclose(ours, [adam.w for adam in adams], atol=1e-5)
    assert min(adam.count for adam in adams) > 5


def test_dyna_q_takes_a_step_for_each_replay():
    agent = agents.DynaQ(RATE, planning_steps=1, optimizer="adam")
    adam, model = Adam(np.zeros((20, 3))), {}
    for step, key, state in stepwise(agent, 20):
        model[step[:2]] = step
        place = jax.random.randint(jax.random.fold_in(key, 0), (), 0, len(model))
        for s, a, r, s2, g in (step, list(model.values())[place]):
            adam.step(one_entry(s, a, r + g * adam.w[s2][LEGAL(s2)].max() - adam.w[s, a]))
        np.testing.assert_allclose(agent.weights(state), adam.w, atol=1e-5)
