"""Agents that learn their step sizes, against their rules on whole vectors in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import agents, envs
from tests.support import KEY, chain, feature_vectors, final_weights, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

TARGET = np.array([0.5, 0.2, 0.3])


class Overlapping(rl.features.Features):
    """Two active features, in a table so large that its traces are lazy."""

    def size(self, env):
        return 300

    def encode(self, env, observation, drawn=None):
        return rl.features.Active(indices=jnp.stack([observation, 298 + observation % 2]))


class Rule:
    """The rules of the papers, with ρ as the weight of an example."""

    def __init__(self, agent, size):
        self.agent, self.alpha = agent, np.full(size, agent.initial_alpha)
        self.w, self.h, self.v, self.z = np.zeros((4, size))
        self.divisions = 0

    def learn(self, x, error, rho=1.0, decay=0.0):
        gradient, theta = rho * error * x * self.h, self.agent.meta_step_size
        self.z = rho * (decay * self.z + x)
        if isinstance(self.agent, agents.Autostep):
            rate = self.alpha * rho * x**2 / self.agent.tau
            self.v = np.maximum(abs(gradient), self.v + rate * (abs(gradient) - self.v))
            seen = self.v > 0
            self.alpha[seen] *= np.exp(theta * gradient[seen] / self.v[seen])
            self.divisions += (total := self.alpha @ (rho * x**2)) > 1
            self.alpha /= max(1, total)
            self.h *= 1 - self.alpha * rho * x**2
        else:
            self.alpha *= np.exp(theta * gradient)
            self.h *= np.maximum(0, 1 - self.alpha * x * self.z)
        self.w += self.alpha * error * self.z
        self.h += self.alpha * error * self.z


def named(agent):
    return type(agent).__name__


@pytest.mark.parametrize(
    "agent",
    [
        agents.IDBD(initial_alpha=0.3, meta_step_size=0.02),
        agents.Autostep(initial_alpha=0.4, meta_step_size=0.2, tau=5, initial_value=50.0),
        agents.TIDBD(initial_alpha=0.2, meta_step_size=0.01, lam=0.7, initial_value=1.0),
    ],
    ids=named,
)
def test_sparse_features_off_policy_with_terminations_and_cut_offs(agent):
    env, features = random_mdp(legal=False), Overlapping()
    policies = {"policy": np.tile(TARGET, (6, 1)), "behavior": rl.policies.Uniform()}
    transitions, state = play(env, agent.replace(features=features, **policies), 150)
    rule, decay = Rule(agent, feature_vectors(env, features, transitions)), 0
    rule.w += agent.initial_value / 2
    for t in transitions:
        error = t.r + (0 if t.terminated else 0.9 * rule.w @ t.x2) - rule.w @ t.x
        rule.learn(t.x, error, 3 * TARGET[t.a], decay)
        decay = 0 if t.last else 0.9 * getattr(agent, "lam", 0)
    weights, alphas = jax.jit(lambda: (agent.weights(state), state.step_sizes.table[:, 0]))()
    np.testing.assert_allclose(weights, rule.w, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(alphas, rule.alpha, rtol=1e-4)
    assert np.ptp(rule.alpha) > 0.01
    assert (rule.divisions > 3) == isinstance(agent, agents.Autostep)


def inputs_of(env, env_state, step, reference):
    return step.observation


@pytest.mark.parametrize(
    ("agent", "reference", "tolerance"),
    [
        (agents.IDBD(initial_alpha=0.05), 1.54, 0.25),
        (agents.Autostep(initial_alpha=0.1), 2.25, 0.3),
    ],
    ids=["IDBD", "Autostep"],
)
def test_dense_features_on_the_tracking_task(agent, reference, tolerance):
    metrics = ["squared_error", "step_sizes", rl.Metric("inputs", each_step=inputs_of)]
    run = rl.run(envs.Tracking(), agent, KEY, steps=30_000, bins=30_000, metrics=metrics)
    curves = {name: np.asarray(curve, float) for name, curve in run.metrics.items()}
    assert curves["squared_error"][20_000:].mean() == pytest.approx(reference, abs=tolerance)

    rule, errors, alphas = Rule(agent, 20), [], []
    inputs, targets = curves["inputs"][:400], curves["reward"][:400]
    for x, target in zip(inputs, targets, strict=True):
        errors.append(target - rule.w @ x)
        rule.learn(x, errors[-1])
        alphas.append(rule.alpha.copy())
    np.testing.assert_allclose(curves["squared_error"][:400], np.square(errors), 1e-3, 1e-4)
    np.testing.assert_allclose(curves["step_sizes"][:400], alphas, rtol=1e-4)

    periods = inputs[:, :5].reshape(-1, 20, 5), targets.reshape(-1, 20, 1)
    signs = np.linalg.pinv(periods[0]) @ periods[1]
    np.testing.assert_allclose(abs(signs), 1, rtol=1e-4)
    np.testing.assert_allclose(abs(np.diff(signs, axis=0)).sum(1), 2, rtol=1e-4)


def test_a_worked_case_of_tidbd():
    features = rl.features.Matrix([[1, 0], [1, 1], [0, 1], [0, 0]])
    agent = agents.TIDBD(
        features, initial_weights=[1, -1], initial_alpha=0.1, meta_step_size=1, lam=0.5
    )
    weights = final_weights(chain([0, 0, 1], gamma=0.9), agent, steps=3)
    np.testing.assert_allclose(weights, [0.921362, -0.824633], atol=1e-6)


@pytest.mark.parametrize(
    ("env", "observation", "vector"),
    [(envs.Tracking(2, 1), np.array([-3.0, 7.0]), [-3, 7, 1]), (envs.Bandit(), 0, [1, 1])],
)
def test_identity_features_with_a_constant(env, observation, vector):
    features = rl.features.Identity(constant=True)
    encode = jax.jit(lambda at: rl.features.as_vector(features.encode(env, at), features.size(env)))
    assert encode(observation).tolist() == vector


def measured(env, agent, metric):
    return rl.run(env, agent, KEY, steps=1, metrics=[metric])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.Tracking(inputs=3), "relevant: is 5, but there are 3"),
        (lambda: agents.IDBD(initial_alpha=0), "initial_alpha: must be a number, above 0"),
        (lambda: agents.TIDBD(initial_alpha=rl.schedules.Harmonic()), "initial_alpha: must be"),
        (lambda: measured(envs.Bandit(), agents.TD(), "step_sizes"), "and TD does not"),
        (lambda: measured(envs.Bandit(), agents.Sarsa(), "squared_error"), "Sarsa is not one"),
        (lambda: measured(envs.Tracking(gamma=0.5), agents.IDBD(), "squared_error"), "gamma = 0"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()
