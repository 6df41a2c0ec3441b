import itertools

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.weights import Weights

pytestmark = pytest.mark.quick_compile


class Room(rl.Environment):
    low: tuple = (0, 0)
    high: tuple = (1, 1)

    observation_space = property(lambda self: Box(self.low, self.high))


def encode(features, env, points):
    return np.asarray(jax.jit(jax.vmap(lambda p: features.encode(env, p).indices))(points))


@pytest.mark.parametrize(("dimensions", "tilings"), [(1, 1), (2, 8), (3, 5)])
def test_one_tile_in_each_tiling_even_at_and_beyond_the_bounds(dimensions, tilings):
    env, features = Room((-2,) * dimensions, (3,) * dimensions), rl.features.TileCoding(tilings, 4)
    along = [-np.inf, -2.0001, -2, 0.3, 3, 3.0001, 1e30, np.nan]
    indices = encode(features, env, np.array(list(itertools.product(along, repeat=dimensions))))
    assert (indices // (features.size(env) // tilings) == np.arange(tilings)).all()


def test_tiles_are_the_textbooks():
    """Two points share a tile exactly when they do by the formula of section 10.1."""
    points = np.random.default_rng(0).random((300, 2))
    ours = encode(rl.features.TileCoding(8, 8), Room(), points)
    book = (np.floor(64 * points)[:, None] + np.arange(8)[:, None] * [1, 3]) // 8
    np.testing.assert_array_equal(ours[:, None] == ours, (book[:, None] == book).all(-1))


def test_one_update_at_an_eighth_hits_the_target():
    features = rl.features.TileCoding(8, 8)
    active = features.encode(Room(), np.array([1.0, 0.0]))
    weights = Weights(jax.numpy.zeros((features.size(Room()), 2))).add(active, 1, 3 / 8)
    np.testing.assert_array_equal(weights.read(active).values, [0, 3])


def test_an_unbounded_dimension_needs_bounds():
    env = Room(high=(1, np.inf))
    with pytest.raises(rl.ConfigError, match=r"TileCoding\.high: is required"):
        rl.features.TileCoding().size(env)
    assert rl.features.TileCoding(2, (1, 3), high=5).size(env) == 2 * 2 * 4
