"""The solvers against brute force: every deterministic policy, solved by linear algebra."""

import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import planning
from jaxrl_tab.envs import FiniteMDP
from tests.support import random_mdp

pytestmark = pytest.mark.quick_compile

STATES = np.arange(4)


def small(seed, gamma, ending=0.3):
    env = random_mdp(seed, states=4, gamma=gamma)
    return env.replace(terminated=np.broadcast_to((STATES == 3) & (ending > 0), (4, 3, 4)))


def tables(env):
    return env.probability * ~env.terminated, (env.probability * env.reward).sum(-1)


def policies(env):
    return map(list, itertools.product(*map(np.flatnonzero, env.legal)))


def brute_force(env):
    going_on, reward = tables(env)
    return np.max(
        [
            np.linalg.solve(np.eye(4) - env.gamma * going_on[STATES, p], reward[STATES, p])
            for p in policies(env)
        ],
        axis=0,
    )


@pytest.mark.parametrize("solve", [planning.value_iteration, planning.policy_iteration])
def test_the_error_bound_is_true_in_both_precisions(solve):
    tasks = [small(seed, gamma) for seed in range(8) for gamma in (0, 0.9, 0.99, 1)]
    truth = np.array([brute_force(env) for env in tasks])
    exact = jax.tree.map(lambda *parts: np.array(parts), *map(solve, tasks))
    batch = [env.unchecked(start=np.full(4, 0.25)) for env in tasks]
    stacked = jax.tree.map(lambda *parts: np.array(parts), *batch)
    rounded = jax.device_get(jax.jit(jax.vmap(solve))(stacked))
    for solution, tightness in ((exact, 1e-9), (rounded, 0.2)):
        assert solution.converged.all()
        assert (abs(solution.values - truth).max(1) <= solution.error_bound).all()
        assert np.median(solution.error_bound) < tightness / 10


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_the_error_bound_is_true_when_stopped_early(gamma):
    for seed in range(8):
        env = small(seed, gamma)
        for stop in ({"tolerance": 0.01}, {"max_iterations": 2}):
            solution = planning.value_iteration(env, **stop)
            assert abs(solution.values - brute_force(env)).max() <= solution.error_bound


def test_a_limit_on_evaluation_counts_sweeps():
    env = small(0, 0.9)
    first = next(policies(env))
    going_on, reward = (table[STATES, first] for table in tables(env))
    solution = planning.evaluate_policy(env, np.array(first), max_iterations=2)
    assert_allclose(solution.values, reward + 0.9 * going_on @ reward)
    assert (solution.iterations, solution.converged) == (2, False)


@pytest.mark.parametrize(
    ("reward", "gamma", "value"), [(1, 0.99, 100), (0, 0.99, 0), (1, 0, 1), (0, 1, 0)]
)
def test_one_state_with_duplicate_actions(reward, gamma, value):
    env = FiniteMDP(np.ones((1, 2, 1)), float(reward), gamma=gamma)
    for solve in (planning.value_iteration, planning.policy_iteration):
        solution = solve(env)
        assert solution.converged
        assert abs(solution.values[0] - value) <= solution.error_bound < 1e-9
        assert solution.optimal_actions.all()


def test_a_return_with_no_end_is_reported():
    env = FiniteMDP(np.ones((1, 2, 1)), 1.0, gamma=1)
    for solve in (planning.value_iteration, planning.policy_iteration):
        assert (solve(env).converged, solve(env).error_bound) == (False, np.inf)
    with pytest.raises(rl.ConfigError, match="value_error: the true values are not finite"):
        rl.run(env, rl.agents.QLearning(), jax.random.key(0), steps=1, metrics=["value_error"])


def test_free_loops_and_traps_at_gamma_one():
    # State 0 waits, or takes 1 and then owes 2. State 2 enters the endless state 3, or pays 5.
    env = FiniteMDP(
        probability=np.ones((4, 2, 1)),
        next_state=np.array([[0, 1], [1, 1], [3, 2], [3, 3]])[..., None],
        reward=[[0, 1], [-2, -2], [0, -5], [-1, -1]],
        terminated=[[0, 0], [1, 1], [0, 1], [0, 0]],
        gamma=1,
    )
    for solve in (planning.value_iteration, planning.policy_iteration):
        solution = solve(env)
        assert_allclose(solution.values, [0, -2, -5, np.nan])
        assert not solution.converged


def test_policy_iteration_stops_on_a_symmetric_grid():
    solution = planning.policy_iteration(
        rl.envs.Grid("G...\n.S..\n....\n...G", slip=0.1, gamma=0.99)
    )
    assert solution.converged
    assert solution.optimal_actions[5].tolist() == [True, False, False, True]


def test_finite_horizon():
    env, values = small(0, 0.9), np.zeros(4)
    going_on, reward = tables(env)
    for horizon in range(1, 12):
        action_values = np.where(env.legal, reward + 0.9 * going_on @ values, -np.inf)
        values = action_values.max(1)
        assert_allclose(planning.finite_horizon(env, horizon).action_values, action_values)
    assert_allclose(planning.finite_horizon(env).values, values)


def stationary(env, actions):
    going_on = tables(env)[0][STATES, actions]
    chain = going_on + (1 - going_on.sum(1, keepdims=True)) * env.start
    return np.linalg.lstsq(np.vstack([chain.T - np.eye(4), np.ones(4)]), np.eye(5)[4])[0]


@pytest.mark.parametrize("ending", [0, 0.3])
def test_average_reward_and_visitation(ending):
    for seed in range(5):
        env = small(seed, 0.5, ending)
        gains = {tuple(p): stationary(env, p) @ tables(env)[1][STATES, p] for p in policies(env)}
        best, solution = max(gains, key=gains.get), planning.average_reward(env)
        assert abs(solution.average_reward - gains[best]) <= solution.error_bound + 1e-14 < 1e-10
        assert tuple(solution.policy.argmax(1)) == best
        assert_allclose(planning.visitation(env, solution), stationary(env, list(best)), atol=1e-10)


def test_a_periodic_task_settles():
    env = FiniteMDP(np.eye(2)[::-1, None], [0.0, 1.0])
    assert planning.average_reward(env).average_reward == pytest.approx(0.5)
    assert_allclose(planning.visitation(env), [0.5, 0.5])
