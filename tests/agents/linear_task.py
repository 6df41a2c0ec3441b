"""One task, and runs in it, for holding linear agents to their updates in NumPy."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.protocols import Clock, Transition
from tests.support import KEY, feature_vectors, legal_actions, play, random_mdp

ENV = random_mdp(states=20, ending=0.05, max_episode_steps=17)
LEGAL = legal_actions(ENV)
TARGET = ENV.legal * np.random.default_rng(1).uniform(0.5, 1, ENV.legal.shape)
TARGET /= TARGET.sum(1, keepdims=True)
OFF_POLICY = {"policy": TARGET, "behavior": rl.policies.Uniform()}
DENSE = rl.features.Matrix(np.random.default_rng(2).normal(0, 0.5, (20, 5)))
LAZY = rl.features.HashedTileCoding(tilings=3, tiles=4, memory=300)  # neighbours share features
SMALL = rl.features.TileCoding(tilings=2, tiles=3)


def experience(agent, steps=400):
    """The run's transitions, with `rho`, `g` (the discount) and `first`, and its final state."""
    transitions, state = play(ENV, agent, steps)
    size = feature_vectors(ENV, getattr(agent, "features", rl.features.Tabular()), transitions)
    for before, t in zip([None, *transitions], transitions, strict=False):
        t.first, t.g = before is None or before.last, 0 if t.terminated else ENV.gamma
        t.rho = TARGET[t.s, t.a] * LEGAL(t.s).sum() if getattr(agent, "behavior", None) else 1
    assert any(t.terminated for t in transitions)
    assert any(t.last and not t.terminated for t in transitions)
    return transitions, np.zeros((size,) if agent.predicts else (size, 3)), state


def assert_close(ours, theirs):
    assert 0.01 < abs(theirs).max() < 100
    np.testing.assert_allclose(ours, theirs, atol=5e-5 * abs(theirs).max())


def in_column(x, action):
    return np.outer(x, np.arange(3) == action)


def episodes(transitions):
    starts = [time for time, t in enumerate(transitions) if t.first]
    return [transitions[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]


def score(theta, t):
    odds = np.exp(t.x @ theta) * LEGAL(t.s)
    assert t.probability == pytest.approx(odds[t.a] / odds.sum(), abs=1e-4)
    return in_column(t.x, t.a) - np.outer(t.x, odds / odds.sum())


def stepwise(agent, steps):
    """Feed `agent` random transitions, giving each with its key and the state after it."""
    env, rng, clock = ENV.prepare(), np.random.default_rng(0), Clock(0, 0)

    @jax.jit
    def learn(state, key, s, a, r, s2, g):
        memo = agent.act(env, state, key, s, clock).memo
        return agent.learn(
            env, state, key, Transition(s, a, r, s2, g, g == 0, False, 1, clock, memo)
        )

    state, keys = agent.init(env, KEY), jax.random.split(KEY, steps)
    for time in range(steps):  # iterating over `keys` would compile a program to take them apart
        key, (s, s2) = keys[time], rng.integers(4, size=2)
        step = s, rng.integers(3), rng.normal(), s2, rng.choice([0, 0.9], p=[0.1, 0.9])
        state = learn(state, key, *step)
        yield step, key, state


class Adam:
    def __init__(self, w, rate=0.02):
        self.w, self.rate, self.mean, self.square, self.count = w, rate, 0, 0, 0

    def step(self, direction):
        self.count += 1
        self.mean = 0.9 * self.mean + 0.1 * direction
        self.square = 0.999 * self.square + 0.001 * direction**2
        spread = np.sqrt(self.square / (1 - 0.999**self.count)) + 1e-8
        self.w = self.w + self.rate * self.mean / (1 - 0.9**self.count) / spread
