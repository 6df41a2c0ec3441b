"""Tasks whose values span many magnitudes, or whose horizons are long, against NumPy and SciPy."""

import jax
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import spsolve

import jaxrl_tab as rl
from jaxrl_tab import planning
from jaxrl_tab.envs import FiniteMDP
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)

both_solvers = pytest.mark.parametrize(
    "solve", [planning.value_iteration, planning.policy_iteration]
)


def steps(following, reward, **options):
    """A deterministic task of four states and three actions, so that all share their compiles."""
    options = {"gamma": 0.99, "terminated": np.zeros((4, 3), bool)} | options
    following, reward = np.array(following)[..., None], np.array(reward, float)
    return FiniteMDP(np.ones((4, 3, 1)), reward, following, **options)


STAY = [[state] * 3 for state in range(4)]
FORBIDDING = steps(STAY, [[1, 0.5, -1e15], [-1e15] * 3, [1e-40, 2e-40, -1], [0, 0, -1e30]])
BEST = [[1, 0, 0], [1, 1, 1], [0, 1, 0], [1, 1, 0]]


@both_solvers
def test_huge_rewards_hide_no_small_ones(solve):
    solution = solve(FORBIDDING)
    assert solution.converged
    assert_allclose(solution.values, [100, -1e17, 2e-38, 0], rtol=1e-9)
    assert solution.optimal_actions.tolist() == BEST


def test_huge_rewards_under_the_other_criteria():
    assert planning.finite_horizon(FORBIDDING, 50).optimal_actions.tolist() == BEST
    evaluated = planning.evaluate_policy(FORBIDDING, np.zeros(4, int))
    assert_allclose(evaluated.values, [100, -1e17, 1e-38, 0], rtol=1e-9)
    assert evaluated.optimal_actions.tolist() == BEST
    average = planning.average_reward(FiniteMDP(np.ones((1, 3, 1)), [[1, 0.5, -1e15]]))
    assert average.average_reward == pytest.approx(1)
    assert average.optimal_actions.tolist() == BEST[:1]


def test_a_forbidden_action_in_float32():
    env = FiniteMDP(np.ones((1, 3, 1)), [[1, 0.5, -1e15]])
    solution = jax.jit(lambda r: planning.value_iteration(env.replace(reward=r)))(env.reward)
    solution = jax.device_get(solution)
    assert abs(solution.values[0] - 100) <= solution.error_bound < 0.1
    assert solution.optimal_actions.tolist() == BEST[:1]


build_model = jax.jit(lambda env: env.model())


def lake_tables(lake):
    with jax.enable_x64(True):
        model = jax.device_get(build_model(lake))
    chance = model.probability * ~model.terminal[:, None, None]
    return chance * ~model.terminated, model.next_state, (chance * model.reward).sum(-1)


def chances_of_the_goal(lake, policy):
    """With no discount, by sparse LU. The system is singular if `policy` may never end."""
    going_on, following, reward = lake_tables(lake)
    states = np.indices(following.shape)[0].ravel()
    moves = (going_on * policy[..., None]).ravel(), (states, following.ravel())
    chain = csc_array(moves, (len(reward), len(reward)))
    return spsolve(eye_array(len(reward)) - chain, (policy * reward).sum(1))


@pytest.fixture(scope="module")
def lake():
    return rl.envs.from_gymnasium("FrozenLake-v1", desc=generate_random_map(50, 0.9, seed=0))


@both_solvers
def test_the_policy_for_a_far_goal_reaches_it_as_often_as_it_should(solve, lake):
    solution = solve(lake.replace(gamma=0.9))
    for policy in (solution.policy, np.eye(4)[solution.actions]):
        assert chances_of_the_goal(lake, policy)[0] == pytest.approx(0.276, abs=5e-5)


@both_solvers
def test_a_far_goal_is_found_from_every_state(solve, lake):
    going_on, following, reward = lake_tables(lake)
    values = np.zeros(len(reward))
    for _ in range(500):  # every term is positive, so each value is right to its own rounding
        action_values = reward + 0.5 * (going_on * values[following]).sum(-1)
        values = action_values.max(1)
    solution = solve(lake.replace(gamma=0.5))
    assert 0 < values[0] < 1e-20
    assert_allclose(solution.values, values, rtol=1e-9)
    assert_allclose(action_values[np.arange(len(values)), solution.actions], values, rtol=1e-9)
    assert not (solution.optimal_actions & (action_values < values[:, None] * (1 - 1e-8))).any()


def test_actions_reach_the_goal_at_gamma_one():
    lake = rl.envs.from_gymnasium("FrozenLake8x8-v1").replace(gamma=1)
    solution = planning.value_iteration(lake)
    earned = chances_of_the_goal(lake, np.eye(4)[solution.actions])
    assert earned[0] == pytest.approx(1)
    assert_allclose(earned, solution.values, atol=1e-9)


def test_a_free_loop_is_taken_only_where_nothing_is_better():
    # Nothing ends well. State 0 may put off its prize for ever; state 1 should stay, not pay.
    following, reward = [[0, 0, 1], [1] * 3, [2, 0, 0], [3] * 3], np.zeros((4, 3))
    reward[0, 2], reward[1, :2] = 1, -1
    env = steps(following, reward, terminated=reward < 0, gamma=1)
    solution = planning.policy_iteration(env, np.zeros(4, int))
    assert_allclose(solution.values, [1, 0, 1, 0])
    assert solution.actions[:3].tolist() == [2, 2, 1]


def test_a_discount_too_close_to_one_for_sweeps():
    wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
    forest = FiniteMDP(np.stack([wait, cut], 1), [[0, 0], [0, 1], [4, 2]], gamma=0.9999)
    solution = planning.value_iteration(forest)
    assert solution.converged
    assert_allclose(
        solution.values, np.linalg.solve(np.eye(3) - 0.9999 * np.array(wait), [0, 0, 4])
    )
    assert solution.optimal_actions.tolist() == [[True, False]] * 3

    cutting = rl.agents.QLearning(alpha=0, policy=rl.policies.Table(np.ones(3, int)))
    run = rl.run(forest, cutting, KEY, steps=2, bins=1, metrics=["regret"])
    assert run.metrics["regret"][0] == pytest.approx((1 - 0.9999) * solution.values[0])


def test_a_long_walk():
    walk = rl.envs.RandomWalk(20_000)
    solution, states = planning.evaluate_policy(walk), np.arange(20_001)
    assert abs(solution.values[:-1] - states / 20_001).max() <= solution.error_bound < 1e-6
    within_reach = planning.visits.reachable(walk, None, 3, anywhere=False)
    assert np.flatnonzero(within_reach).tolist() == [*range(9_998, 10_003)]
