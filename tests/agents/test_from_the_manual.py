"""The agents that the manual teaches are fused, and do what it says of them."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.features import Active
from tests.agents.linear_task import DENSE, LAZY, OFF_POLICY, Adam, assert_close, experience
from tests.compiled import loops_in_a_step
from tests.own_components import Drift
from tests.support import KEY, chain, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]


@pytest.fixture(scope="module")
def manual():
    page = (Path(__file__).parents[2] / "docs/own-agents.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    for block in re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if "\nclass " in f"\n{block}":
            exec(block, names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("features", [DENSE, LAZY])
def test_a_step_size_for_each_feature(manual, features, monkeypatch):
    agent = manual.AdaptiveTD(0.05, features, **OFF_POLICY, meta=0.1)
    with loops_in_a_step(monkeypatch) as lengths:  # which also sees that the run is fused
        transitions, w, state = experience(agent)
    assert LAZY.memory not in lengths
    beta, h = np.zeros((2, len(w)))
    for t in transitions:
        delta = t.rho * (t.r + t.g * w @ t.x2 - w @ t.x)
        beta += 0.1 * delta * t.x * h
        alpha = 0.05 * np.exp(beta)
        w += alpha * delta * t.x
        h = h * np.maximum(1 - alpha * t.x**2, 0) + alpha * delta * t.x
    assert_close(agent.weights(state), w)
    assert_close(state.log_gains.table[:, 0], beta)


def test_the_feature_vector_of_sparse_features():
    env, agent = chain([0.0, 0.0]), rl.agents.TD()
    vector = jax.jit(lambda: agent.feature_vector(env, agent.init(env, KEY), 1))()
    assert vector.tolist() == [0, 1, 0]


def test_posterior_sampling_finds_the_best_actions(manual):
    env, agent = random_mdp(states=3, actions=2), manual.PosteriorSampling()
    options = {"seeds": 4, "steps": 1000, "bins": 2, "metrics": ["optimal_action"]}
    data = rl.Study(env, agent, **options, engine="fused").run().data
    assert data.optimal_action.isel(step=-1).min() > 0.9
    assert not data.diverged.any()


def test_a_network_takes_adams_steps_along_the_semi_gradient(manual, monkeypatch):
    env, agent = Drift(gamma=0.9, max_episode_steps=20), manual.NeuralQ()
    with loops_in_a_step(monkeypatch):  # which sees that the run is fused
        transitions, state = play(env, agent, 60)
    first = play(env, agent.replace(alpha=0.0), 60)[1]
    adams = [Adam(np.asarray(part, float), 0.01) for part in jax.tree.leaves(first.layers)]
    for t in transitions:
        inner, bias, outer, offset = (adam.w for adam in adams)
        hidden, next_hidden = np.tanh(np.array([t.s, t.s2]) @ inner + bias)
        future = 0.9 * (not t.terminated) * (next_hidden @ outer + offset).max()
        error = (t.r + future - (hidden @ outer + offset)[t.a]) * (np.arange(2) == t.a)
        back = outer @ error * (1 - hidden**2)
        directions = np.outer(t.s, back), back, np.outer(hidden, error), error
        for adam, direction in zip(adams, directions, strict=True):
            adam.step(direction)
    for found, adam in zip(jax.tree.leaves(agent.weights(state)), adams, strict=True):
        assert_close(found, adam.w)


class Begun(NamedTuple):
    steps: jax.Array
    draws: jax.Array
    traced: rl.weights.TracedWeights


class Beginner(rl.Agent):
    """Notes each episode's start, and follows a large table's trace there and in each step."""

    def init(self, env, key):
        traced = rl.weights.with_traces(jnp.zeros((300, 1)), Active(np.arange(1)))
        return Begun(jnp.full(101, -1), jnp.zeros(101), traced)

    def begin_episode(self, env, state, key, clock):
        reading = state.traced.read(Active(np.arange(1)))
        traced = state.traced.mark(reading, 0, rl.kernels.replacing_trace)
        return Begun(
            state.steps.at[clock.episode].set(clock.step),
            state.draws.at[clock.episode].set(jax.random.uniform(key)),
            traced.follow(1000.0, 1.0, reading)[0],
        )

    def act(self, env, state, key, observation, clock):
        return rl.Decision(jnp.int32(0), jnp.ones(()), state.steps[clock.episode] >= 0)

    def learn_and_act(self, env, state, key, step):
        reading = state.traced.read(Active(np.arange(1)))
        traced, _ = state.traced.follow(step.memo.astype(float), 1.0, reading)
        return state._replace(traced=traced), self.act(env, state, key, 0, step.next_clock)

    def weights(self, state):
        return state.traced.table


@pytest.mark.parametrize("engine", ["fused", "xla"])
def test_each_run_begins_each_of_its_own_episodes_once_and_before_acting(engine):
    def run(key):
        env = random_mdp(legal=False, max_episode_steps=50)
        found = rl.run(env, Beginner(), key, steps=100, bins=100, metrics=[], engine=engine)
        state = found.agent_state
        return found.metrics["episodes"], state.steps, state.draws, state.traced.table[0, 0]

    runs = jax.device_get(jax.jit(jax.vmap(run))(jax.random.split(KEY, 3)))
    assert len({tuple(steps) for steps in runs[1]}) == 3
    for ended, steps, draws, weight in zip(*runs, strict=True):
        starts = [0, *(np.flatnonzero(ended[:-1]) + 1)]
        assert steps[steps >= 0].tolist() == starts
        assert len(set(draws[steps >= 0])) == len(starts)
        assert weight == 1000 * len(starts) + 100


def test_an_episode_is_measured_before_the_next_begins():
    class Forgetful(rl.agents.TDLambda):
        def begin_episode(self, env, state, key, clock):
            return state._replace(weights=state.weights.scaled(0.5))

    metrics = {"value": lambda env, agent, state: agent.values(env, state, 0)}
    env = chain([8.0]).replace(max_episode_steps=5)
    found = rl.run(env, Forgetful(alpha=0.5), KEY, episodes=3, metrics=metrics)
    assert found.metrics["value"].tolist() == [4, 5, 5.25]  # v ← v/2 + (8 − v/2)/2
    assert found.agent_state.weights.table[0, 0] == 5.25
