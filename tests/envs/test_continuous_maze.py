"""The continuous maze."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from scripts.benchmarks import gp_numpy
from tests.support import KEY

pytestmark = pytest.mark.quick_compile

Maze = rl.envs.ContinuousMaze
RNG = np.random.default_rng(0)
POINTS, ACTIONS = RNG.random((4000, 2)), RNG.integers(8, size=4000)


def steps(env, points, actions):
    keys = jax.random.split(KEY, len(points))
    return jax.device_get(
        jax.jit(jax.vmap(type(env).step, (None, 0, 0, 0)))(env, keys, points, actions)
    )


def test_walls_edges_and_the_goal_match_plain_python():
    seen, _, rewards, arrived = steps(Maze(veer=0), POINTS, ACTIONS)
    pairs = zip(POINTS, ACTIONS, strict=True)
    expected = np.array([gp_numpy.maze_step(*point, a * np.pi / 4) for point, a in pairs])
    moved = (expected[:, :2] != POINTS).any(1)
    np.testing.assert_allclose(seen, expected[:, :2], atol=1e-6)
    assert (arrived == expected[:, 2])[moved].all()
    assert arrived.any()
    assert (rewards == -1).all()
    assert (~moved & (abs(POINTS - 0.5) < 0.3).all(1)).sum() > 50  # stopped by the wall


def test_a_step_keeps_its_length_and_veers_uniformly():
    seen, *_ = steps(Maze(walls=[]), np.full((4000, 2), 0.5), np.full(4000, 2))
    moves = (seen - 0.5) @ [1, 1j]
    np.testing.assert_allclose(abs(moves), 0.1, atol=1e-6)
    quartiles = np.quantile(np.angle(moves, deg=True), [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [60, 75, 90, 105, 120], atol=1.5)


def test_nothing_crosses_a_slanting_wall():
    seen, *_ = steps(Maze(walls=[(0, 0, 1, 1)], stride=0.3), POINTS, ACTIONS)
    assert ((seen[:, 0] > seen[:, 1]) == (POINTS[:, 0] > POINTS[:, 1])).all()


@pytest.mark.parametrize(
    "bad",
    [
        {"walls": [0, 0, 1, 1]},
        {"walls": [(0, 0, 1)]},
        {"start": (2, 0)},
        {"start": 0.5},
        {"goal": (0.5, 0.5, 0.2, 1)},
    ],
)
def test_bad_layouts_are_refused(bad):
    with pytest.raises(rl.ConfigError, match=f"ContinuousMaze.{next(iter(bad))}"):
        Maze(**bad)
