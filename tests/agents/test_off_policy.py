"""Off-policy agents on a worked episode, and in real runs against their rules in plain NumPy."""

import jax
import numpy as np
import optax
import pytest

import jaxrl_tab as rl
from jaxrl_tab import agents
from jaxrl_tab.core.protocols import Clock
from tests.agents.linear_task import (
    DENSE,
    LAZY,
    LEGAL,
    OFF_POLICY,
    assert_close,
    experience,
    in_column,
)
from tests.support import KEY

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]


class FourStates(rl.Environment):
    observation_space, num_actions = rl.Discrete(4), 2

    def reset(self, key):
        return 0, 0


class FirstAction(rl.policies.Table):
    """Happens to take action 0 every time."""

    def decide(self, key, situation):
        return rl.Decision(0, self.probabilities(situation)[0])


WORKED = {
    "alpha": 0.1,
    "features": rl.features.Matrix([[1, 0], [1, 1], [0, 1], [0, 0]]),
    "policy": [[0.8, 0.2], [0.3, 0.7], [0.9, 0.1], [1, 0]],
    "behavior": FirstAction([[0.4, 0.6], [0.6, 0.4], [0.5, 0.5], [1, 0]]),
    "initial_weights": [1.0, -1.0],
    "lam": 0.5,
}


def worked_episode(agent, steps=((0, 0, 1), (1, 0, 2), (2, 1, 3))):
    """The state after some (state, reward, next state), where γ is 0.9 and state 3 is the end."""
    env, clock = FourStates(), Clock(0, 0)
    state = agent.init(env, KEY)
    if hasattr(state, "secondary"):  # all of v starts at 0.5
        leaves, structure = jax.tree.flatten(state.secondary)
        state = state._replace(secondary=structure.unflatten([leaves[0] + 0.5, *leaves[1:]]))
    for s, r, s2 in steps:
        decision, ends = agent.act(env, state, KEY, s, clock), s2 == 3
        outcome = r, s2, 0.9 * (not ends), ends, False
        step = rl.Transition(s, 0, *outcome, decision.probability, clock, decision.memo)
        if type(agent).learn_and_act is rl.Agent.learn_and_act:
            state = agent.learn(env, state, KEY, step)
        else:
            state, _ = agent.learn_and_act(env, state, KEY, step)
    return state


def counted_sgd(rate):
    return optax.sgd(lambda count: rate)


def assert_steps_counted(state, steps):
    assert [count for _, count in optax.tree.get_all_with_path(state, "count")] == [steps] * 2


@pytest.mark.parametrize(
    ("cls", "settings", "expected"),
    [
        (agents.TDLambda, {}, (0.890093, -0.586282)),
        (agents.TDC, {"eta": 2}, (0.853934, -0.628200)),
        (agents.TDRC, {"eta": 2}, (0.853432, -0.623114)),
        (agents.GTD2, {"eta": 2}, (1.055000, -0.975255)),
        (agents.ProximalGTD2, {"eta": 2}, (1.008916, -0.870372)),
        (agents.HTD, {"eta": 2}, (0.864772, -0.588052)),
        (agents.EmphaticTD, {"beta": 0.4}, (0.910364, -0.497614)),
        (agents.EmphaticTD, {}, (0.936341, -0.301172)),
        (agents.VariableLambdaTD, {"method": "tree_backup"}, (0.819653, -0.619249)),
        (agents.VariableLambdaTD, {"method": "vtrace"}, (0.868755, -0.586282)),
        (agents.VariableLambdaTD, {"method": "abtd", "lam": 0.75}, (1.015368, -0.520348)),
    ],
)
def test_the_collision_algorithms_agree_with_their_authors_program(cls, settings, expected):
    agent = cls(**WORKED | settings)
    np.testing.assert_allclose(agent.weights(worked_episode(agent)), expected, atol=1e-6)


@pytest.mark.parametrize("cls", [agents.ProximalGTD2, agents.HTD])
def test_an_optimizer_takes_one_step_along_each_whole_change(cls):
    plain = worked_episode(cls(**WORKED, eta=2))
    optimized = worked_episode(cls(**WORKED, eta=2, optimizer=counted_sgd))
    np.testing.assert_allclose(optimized.weights.table, plain.weights.table, atol=1e-6)
    np.testing.assert_allclose(optimized.secondary.table, plain.secondary.table, atol=1e-6)
    assert_steps_counted(optimized, 3)


@pytest.mark.parametrize("optimizer", [None, counted_sgd])
def test_one_step_of_qrc(optimizer):
    first = [[1.0, 0.0], [-1.0, -2.0]]  # action 0 is the greedy one
    agent = agents.QRC(0.1, WORKED["features"], initial_weights=first, optimizer=optimizer)
    state = worked_episode(agent, [(0, 0, 2)])
    np.testing.assert_allclose(state.weights.table, [[0.81, 0], [-1.045, -2]], atol=1e-6)
    np.testing.assert_allclose(state.secondary.table, [[0.21, 0.45], [0.45, 0.45]], atol=1e-6)
    if optimizer:
        assert_steps_counted(state, 1)


@pytest.mark.parametrize(
    ("cls", "c1", "c2"), [(agents.TreeBackup, 0.3, 0.9), (agents.Retrace, 0.3 / 0.6, 1)]
)
def test_a_table_moves_by_the_forward_view(cls, c1, c2):
    """Munos et al. (2016), equation 3, with every value at 2: the errors are −0.2, −0.2 and −1."""
    table = {"features": rl.features.Tabular(), "initial_weights": None, "initial_value": 2.0}
    agent = cls(**WORKED | table)
    second = -0.2 + 0.45 * c2 * -1
    expected = 2 + 0.1 * np.array([-0.2 + 0.45 * c1 * second, second, -1, 0])
    np.testing.assert_allclose(agent.weights(worked_episode(agent))[:, 0], expected, atol=1e-6)


def test_proximal_gtd2():
    agent = agents.ProximalGTD2(0.05, LAZY, **OFF_POLICY, lam=0.7, eta=2.0)
    transitions, w, state = experience(agent)
    v = 0 * w

    def step_as_at(trial_w, trial_v):
        delta, estimate = t.r + trial_w @ (t.g * t.x2 - t.x), (trial_v @ t.x) * t.x
        correction = t.g * (1 if t.last else 0.3) * (trial_v @ z) * t.x2
        return w + 0.05 * (estimate - correction), v + 0.1 * (delta * z - estimate)

    for t in transitions:
        if t.first:
            z = 0 * w
        z = t.rho * (0.9 * 0.7 * z + t.x)
        w, v = step_as_at(*step_as_at(w, v))
    assert_close(agent.weights(state), w)
    assert_close(state.secondary.table[:, 0], v)


def test_htd():
    agent = agents.HTD(0.02, LAZY, **OFF_POLICY, lam=0.7, eta=2.0)
    transitions, w, state = experience(agent)
    v = 0 * w
    for t in transitions:
        if t.first:
            z = y = 0 * w
        z, y = t.rho * (0.9 * 0.7 * z + t.x), 0.9 * 0.7 * y + t.x
        d = t.x - t.g * t.x2
        delta = t.r - w @ d
        w, v = w + 0.02 * (delta * z + ((z - y) @ v) * d), v + 0.04 * (delta * z - (y @ v) * d)
    assert_close(agent.weights(state), w)
    assert_close(state.secondary.table[:, 0], v)


def test_abtd_with_a_capped_ratio():
    settings = {"lam": 0.6, "xi_zero": 1.5, "xi_max": 4.0, "max_ratio": 1.1}
    agent = agents.VariableLambdaTD(0.05, DENSE, **OFF_POLICY, method="abtd", **settings)
    transitions, w, state = experience(agent)
    for t in transitions:
        if t.first:
            z, c = 0 * w, 0
        z = 0.9 * c * z + t.x
        w += 0.05 * min(t.rho, 1.1) * (t.r + t.g * w @ t.x2 - w @ t.x) * z
        pi = t.rho * t.probability
        c = pi * min(2.0, 1 / max(pi, t.probability))
    assert_close(agent.weights(state), w)


@pytest.mark.parametrize(("cls", "features"), [(agents.TreeBackup, DENSE), (agents.Retrace, LAZY)])
def test_tree_backup_and_retrace(cls, features):
    agent = cls(0.05, features, rl.policies.Softmax(0.5), behavior=rl.policies.Uniform(), lam=0.8)
    transitions, w, state = experience(agent)
    for t in transitions:
        if t.first:
            z = 0 * w
        z += in_column(t.x, t.a)
        odds = np.exp(t.x2 @ w / 0.5) * LEGAL(t.s2)
        pi, b = odds / odds.sum(), 1 / LEGAL(t.s2).sum()
        w += 0.05 * (t.r + t.g * t.x2 @ w @ pi - t.x @ w[:, t.a]) * z
        z *= 0.9 * 0.8 * (pi[t.a2] if cls is agents.TreeBackup else min(1, pi[t.a2] / b))
    assert_close(agent.weights(state), w)


def test_qrc():
    """The run is long enough for the log of shrinkings to fill and start again."""
    agent = agents.QRC(0.05, LAZY, rl.policies.EpsilonGreedy(0.5), eta=2.0, regularization=0.1)
    transitions, w, state = experience(agent)
    v = 0 * w
    for t in transitions:
        x, values = in_column(t.x, t.a), np.where(LEGAL(t.s2), t.x2 @ w, -np.inf)
        greedy = values == values.max()
        x2 = np.outer(t.x2, greedy / greedy.sum())
        delta = t.r + t.g * values.max() - np.vdot(w, x)
        w = w + 0.05 * (delta * x - t.g * np.vdot(v, x) * x2)
        v = v + 0.1 * ((delta - np.vdot(v, x)) * x - 0.1 * v)
    assert_close(agent.weights(state), w)
    assert_close(state.secondary.table, v)
