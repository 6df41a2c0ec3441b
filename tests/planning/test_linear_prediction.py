"""The TD fixed point and its two errors, against published values and dense NumPy."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.planning import td_fixed_point
from tests.support import KEY, random_mdp

pytestmark = pytest.mark.quick_compile


@pytest.mark.quick_compile(False)
def test_the_thousand_state_walk():
    env, groups = rl.envs.RandomWalk(1000, -1, jump=100), rl.features.StateAggregation(10)
    td, monte_carlo = (td_fixed_point(env, groups, lam=lam) for lam in (0, 1))
    exact = {"atol": 5e-7, "rtol": 0}
    np.testing.assert_allclose(
        td.true_values[[1, 100, 250]], [-0.921960, -0.754177, -0.472702], **exact
    )
    np.testing.assert_allclose(td.shares[500:502], [0.013692, 0.001726], **exact)
    errors = td.value_error(np.stack([monte_carlo.weights, td.weights]))
    np.testing.assert_allclose(errors, [0.054377, 0.116735], **exact)


def test_boyans_chain():
    env = rl.envs.Boyan()
    point = td_fixed_point(env, rl.features.Matrix(env.feature_matrix), lam=0.4)
    np.testing.assert_allclose(point.true_values, -2 * np.arange(13), atol=1e-9)
    np.testing.assert_allclose(point.weights, [-24, -16, -8, 0], atol=1e-9)


def test_bairds_expected_updates():
    env = rl.envs.Baird()
    features = rl.features.Matrix(env.feature_matrix)
    point = td_fixed_point(env, features, env.target, behavior=env.behavior)
    weights = env.initial_weights
    for _ in range(1000):
        weights = weights + 0.01 * (point.b - point.a @ weights)
    np.testing.assert_allclose(weights, [114.433716] * 6 + [6.850030, 335.001209], atol=5e-7)
    np.testing.assert_array_equal(point.weights, 0)


def test_off_policy_with_redundant_features_against_dense_algebra():
    env, rng = random_mdp(legal=False), np.random.default_rng(0)
    target, x = rng.dirichlet(np.ones(3), 6), rng.integers(-2, 3, (6, 3)) / 2
    x = np.column_stack([x, x[:, 0] + x[:, 1]])
    moves = np.einsum("sa,sat->st", target, env.probability * ~env.terminated)
    rewards = np.einsum("sa,sat->s", target, env.probability * env.reward)
    visits = np.linalg.solve(np.eye(6) - (env.probability * ~env.terminated).mean(1).T, env.start)
    d, truth = np.diag(visits / visits.sum()), np.linalg.solve(np.eye(6) - 0.9 * moves, rewards)

    def errors(w):
        gap = x @ w - truth
        projected = (
            x @ np.linalg.pinv(x.T @ d @ x) @ x.T @ d @ (rewards + 0.9 * moves @ x @ w - x @ w)
        )
        return np.sqrt(gap @ d @ gap), np.sqrt(projected @ d @ projected)

    features, uniform = rl.features.Matrix(x), rl.policies.Uniform()
    for lam in (0.7, 0.0):
        traces = x.T @ d @ np.linalg.inv(np.eye(6) - 0.9 * lam * moves)
        expected = np.linalg.pinv(traces @ (x - 0.9 * moves @ x), 1e-12) @ traces @ rewards
        point = td_fixed_point(env, features, target, behavior=uniform, lam=lam)
        np.testing.assert_allclose(point.weights, expected, atol=1e-9)
    assert point.projected_bellman_error(point.weights) < 1e-12

    agent = rl.agents.TD(0.05, features, target, behavior=uniform)
    names = ["weighted_value_error", "projected_bellman_error"]
    run = rl.run(env, agent, KEY, steps=100, bins=2, metrics=names)
    w = np.float64(agent.weights(run.agent_state))
    np.testing.assert_allclose([point.value_error(w), point.projected_bellman_error(w)], errors(w))
    np.testing.assert_allclose([run.metrics[name][-1] for name in names], errors(w), rtol=1e-4)


def test_the_metrics_follow_the_features_that_a_run_drew():
    # The shapes of the test above, whose compiled solvers it reuses.
    env = jax.jit(rl.envs.RandomMDP(states=6, actions=3, branching=6).draw)(KEY)
    agent = rl.agents.TD(0.02, rl.features.RandomMatrix(4, None))
    names = ["weighted_value_error", "projected_bellman_error"]
    run = rl.run(env, agent, jax.random.key(1), steps=200, bins=1, metrics=names)
    point = td_fixed_point(env, agent.features, drawn=run.agent_state.drawn)
    w = np.float64(agent.weights(run.agent_state))
    expected = [point.value_error(w), point.projected_bellman_error(w)]
    np.testing.assert_allclose([run.metrics[name][0] for name in names], expected, rtol=1e-4)


def test_refusals():
    with pytest.raises(rl.ConfigError, match="the limits of an exact answer"):
        td_fixed_point(rl.envs.RandomWalk(5000), rl.features.Tabular())
    with pytest.raises(rl.ConfigError, match="weighted_value_error: needs a prediction agent"):
        rl.run(rl.envs.Boyan(), rl.agents.Sarsa(), KEY, steps=1, metrics="weighted_value_error")
