"""Four Rooms, puddle world and the short corridor."""

import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab.analysis.plots.world_plots import model_of
from tests.support import KEY

pytestmark = pytest.mark.quick_compile


@pytest.mark.parametrize(
    ("options", "value", "starts"),
    [({}, 0.093109, 1), ({"goal": [9, 9], "start": None}, 0.062541, 103)],
)
def test_four_rooms(options, value, starts):
    env = rl.envs.FourRooms(**options)
    model, values = model_of(env), np.zeros(169)
    for _ in range(200):
        future = model.reward + env.gamma * ~model.terminated * values[model.next_state]
        values = (model.probability * future).sum(-1).max(1)
    assert values[13 + 1] == pytest.approx(value, abs=1e-6)
    assert ((~model.terminal).sum() + 1, len(model.start_states)) == (104, starts)


def test_the_short_corridor_has_the_books_returns():
    model = model_of(rl.envs.ShortCorridor())
    for right, value in {2 - 2**0.5: -11.656854, 0.95: -44.210526, 0.05: -82.105263}.items():
        chances = np.array([1 - right, right])
        moves = chances @ (np.eye(4)[model.next_state[..., 0]] * ~model.terminated)
        values = np.linalg.solve(np.eye(4) - moves, model.reward[..., 0] @ chances)
        assert values[model.start_states] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("overlap", "crossing"), [("both", -81), ("deeper", -41)])
def test_puddle_world_steps(overlap, crossing):
    cases = [
        ((0.3, 0.65), 0, (0.3, 0.7), -21, False),
        ((0.4, 0.75), 1, (0.45, 0.75), crossing, False),
        ((0.48, 0.41), 2, (0.48, 0.36), -21, False),  # past the end of a puddle's line
        ((0.02, 0.1), 3, (0, 0.1), -1, False),
        ((0.94, 0.99), 0, (0.94, 1), -1, False),
        ((0.94, 0.99), 1, (0.99, 0.99), -1, True),
    ]
    state, action, *expected = map(np.array, zip(*cases, strict=True))
    step = jax.vmap(rl.envs.PuddleWorld(noise=0, overlap=overlap).step, (None, 0, 0))
    for ours, theirs in zip(jax.jit(step)(KEY, state, action)[1:], expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)


def test_puddle_world_starts_uniformly_outside_the_goal_and_is_noisy_on_both_axes():
    env = rl.envs.PuddleWorld()

    def draw(key):
        return env.reset(key)[0], env.step(key, np.array([0.5, 0.2]), 1)[0]

    sample = jax.jit(lambda key: jax.vmap(draw)(jax.random.split(key, 20_000)))
    starts, moved = jax.device_get(sample(KEY))
    *counts, in_goal = np.histogram2d(*starts.T, 20, [(0, 1), (0, 1)])[0].ravel()
    assert (in_goal, sum(counts)) == (0, 20_000)
    assert scipy.stats.chisquare(counts).pvalue > 1e-4
    assert_allclose([moved.mean(0), moved.std(0)], [(0.55, 0.2), (0.01, 0.01)], atol=3e-4)


@pytest.mark.parametrize(
    ("cls", "options", "message"),
    [
        (rl.envs.FourRooms, {"goal": (6, 6)}, r"goal: \(6, 6\) is a wall"),
        (rl.envs.FourRooms, {"goal": (13, 1)}, r"goal: \(13, 1\) is off the grid"),
        (rl.envs.FourRooms, {"start": (7, 9)}, r"start: \(7, 9\) is the goal"),
        (rl.envs.PuddleWorld, {"start": (1, 1)}, "start: must lie in the unit square, outside"),
        (rl.envs.PuddleWorld, {"start": 0.5}, "start: must be 2 numbers"),
    ],
)
def test_a_wrong_place_is_refused(cls, options, message):
    with pytest.raises(rl.ConfigError, match=f"{cls.__name__}.{message}"):
        cls(**options)
