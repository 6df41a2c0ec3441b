"""Exact solutions of the classic tasks, as published or recomputed elsewhere."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import envs
from jaxrl_tab.planning import evaluate_policy, policy_iteration, value_iteration

pytestmark = pytest.mark.quick_compile

UP, RIGHT, DOWN, LEFT = range(4)
start_of = jax.jit(lambda env: env.model().start)


def start_value(env, solution):
    assert solution.converged
    with jax.enable_x64(True):
        return solution.values @ np.asarray(start_of(env))


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (0.4, [0.002066, 0.043463, 0.16, 0.4, 0.403098, 0.64, 0.964333]),
        (0.25, [0.000073, 0.007085, 0.0625, 0.25, 0.250219, 0.4375, 0.837972]),
        (18 / 38, [0.006834, 0.081935, 0.224377, 0.473684, 0.481278, 0.722992, 0.985669]),
    ],
)
def test_gambler_values(p, expected):
    assert_allclose(
        value_iteration(envs.Gambler(p)).values[[1, 10, 25, 50, 51, 75, 99]], expected, atol=6e-7
    )


def test_gambler_stakes():
    stakes = value_iteration(envs.Gambler(0.4)).optimal_actions
    assert np.flatnonzero(stakes[51]).tolist() == [1, 49]
    assert np.flatnonzero(stakes[64]).tolist() == [11, 14, 36]
    assert not stakes[:, 0].any()
    timid, odds = value_iteration(envs.Gambler(0.55)), 0.45 / 0.55
    exact = (1 - odds ** np.arange(100)) / (1 - odds**100)
    assert abs(timid.values[:100] - exact).max() <= timid.error_bound < 1e-8


def test_4x3_world():
    world = envs.World4x3()
    solution = value_iteration(world)
    utilities = [
        0.811558,
        0.867808,
        0.917808,
        0,
        0.761558,
        0,
        0.660274,
        0,
        0.705308,
        0.655308,
        0.611416,
        0.387925,
    ]
    assert_allclose(solution.values, utilities, atol=6e-7)
    policy, start = solution.policy.argmax(1), world.state(1, 1)
    assert policy[[0, 1, 2, 4, 6, 8, 9, 10, 11]].tolist() == [*[RIGHT] * 3, *[UP] * 3, *[LEFT] * 3]

    assert utilities[start] - evaluate_policy(world).values[start] == pytest.approx(
        2.292650, abs=2e-6
    )
    policy[[4, 8, 9, 10, 11]] = DOWN, RIGHT, RIGHT, UP, LEFT
    loss = utilities[start] - evaluate_policy(world, policy).values[start]
    assert loss == pytest.approx(0.234987, abs=2e-6)

    discounted = value_iteration(envs.World4x3(gamma=0.9))
    assert discounted.values[start] == pytest.approx(0.296467, abs=6e-7)
    assert discounted.policy.argmax(1)[8:].tolist() == [UP, RIGHT, UP, LEFT]
    arrival = value_iteration(envs.World4x3(paid_on="arrival")).values
    assert_allclose(arrival[8:], [0.7453, 0.6953, 0.6514, 0.4279], atol=6e-5)


@pytest.mark.parametrize("reward", [-1.6497, -0.7311, -0.4526, -0.0850, -0.0448, -0.0274, -0.0221])
def test_4x3_policy_changes_at_the_known_step_rewards(reward):
    below, above = (value_iteration(envs.World4x3(step_reward=reward + d)) for d in (-2e-4, 2e-4))
    assert (below.optimal_actions != above.optimal_actions).any()


def test_six_rooms_limit():
    no = -np.inf
    expected = np.array(
        [
            [no, no, no, no, 400, no],
            [no, no, no, 320, no, 500],
            [no, no, no, 320, no, no],
            [no, 400, 256, no, 400, no],
            [320, no, no, 320, no, 500],
            [no, 400, no, no, 400, 500],
        ]
    )
    assert_allclose(value_iteration(envs.SixRooms()).action_values, expected)
    assert_allclose(
        value_iteration(envs.SixRooms(goal_ends=True)).action_values[:5], expected[:5] / 5
    )


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (envs.WalkingCorridor(), 20),
        (envs.DynaMaze(), 0.513342),
        (envs.Maze(reward="step_cost"), -10.246500),
        (envs.Maze(gamma=1), 1),
        (envs.WindyGridworld(), -15),
        (envs.WindyGridworld(king_moves=True), -7),
        (envs.CliffWalking(), -13),
        (envs.from_gymnasium("FrozenLake-v1"), 0.823529),
    ],
)
def test_start_values(env, expected):
    assert start_value(env, value_iteration(env)) == pytest.approx(expected, abs=1e-6)


def test_best_epsilon_greedy_policy_on_the_cliff():
    solution = value_iteration(envs.CliffWalking(), epsilon=0.1)
    assert solution.values[36] == pytest.approx(-20.707677, abs=6e-7)
    assert_allclose(evaluate_policy(envs.CliffWalking(), solution).values, solution.values)


def test_taxi_at_gamma_one():
    taxi = envs.from_gymnasium("Taxi-v4")
    always_north = np.ones(500, int)
    endless = evaluate_policy(taxi, always_north)
    assert (endless.converged, endless.values.min(), endless.error_bound) == (
        False,
        -np.inf,
        np.inf,
    )
    for solution in (value_iteration(taxi), policy_iteration(taxi, always_north)):
        assert start_value(taxi, solution) == pytest.approx(7.93)


def test_blackjack():
    game = envs.Blackjack()
    solution = value_iteration(game)
    sticks = solution.optimal_actions[:200, 0].reshape(2, 10, 10)
    lowest = [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]]
    np.testing.assert_array_equal(sticks, np.arange(12, 22) >= np.array(lowest)[..., None])
    assert start_value(game, solution) == pytest.approx(-0.043113, abs=6e-7)
    assert start_value(envs.Blackjack(naturals=False), solution) == pytest.approx(
        -0.046556, abs=6e-7
    )
    cautious = evaluate_policy(game, game.sticking_on(20))
    assert start_value(game, cautious) == pytest.approx(-0.350111, abs=6e-7)
    assert cautious.values[game.state(13, 2, True)] == pytest.approx(-0.277204, abs=6e-7)


def test_car_rental():
    solution = policy_iteration(envs.CarRental(), np.full(441, 5))
    assert solution.iterations == 4
    assert_allclose(solution.values[[0, 220, 440]], [421.4141, 574.9483, 636.9896], atol=6e-5)
    moved = solution.policy.argmax(1).reshape(21, 21) - 5
    assert moved[20].tolist() == [5, 5, 5, 5, 4, 4, 3, 3, 3, 3, 2, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0]
    assert (-moved[0]).tolist() == [0] * 8 + [1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4]


@pytest.mark.quick_compile(False)
def test_random_walks():
    assert_allclose(evaluate_policy(envs.RandomWalk()).values[1:-1], np.arange(1, 6) / 6)
    longer = evaluate_policy(envs.RandomWalk(19, left_reward=-1)).values[1:-1]
    assert_allclose(longer, np.arange(1, 20) / 10 - 1, atol=1e-12)
    longest = envs.RandomWalk(1000, left_reward=-1, jump=100)
    assert_allclose(
        evaluate_policy(longest).values[[1, 100, 250]], [-0.921960, -0.754177, -0.472702], atol=6e-7
    )
    assert_allclose(rl.planning.visitation(longest)[[500, 501]], [0.013692, 0.001726], atol=6e-7)
