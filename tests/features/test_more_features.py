"""Dense bases, features by state and hashed tiles, against their formulas."""

import itertools

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import features
from tests.support import KEY

pytestmark = pytest.mark.quick_compile

CAR = rl.envs.MountainCar()
LOW, HIGH = np.array(CAR.observation_space)
UNIT = np.concatenate([[[0, 0], [1, 1]], np.random.default_rng(0).random((400, 2))])
POINTS = LOW + UNIT * (HIGH - LOW)
GRID = np.array(list(itertools.product(range(4), repeat=2)))
AXES = np.array([[0, 0], [1, 0], [2, 0], [3, 0], [0, 1], [0, 2], [0, 3]])
BUMPS = np.exp(-((3 * UNIT[:, None] - GRID) ** 2).sum(-1) / (2 * 0.7**2))


def encoded(chosen, env, observations, drawn=None):
    active = jax.jit(jax.vmap(lambda point: chosen.encode(env, point, drawn)))(observations)
    return np.asarray(active.vector if active.indices is None else active.indices)


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (features.Fourier(3), np.cos(np.pi * UNIT @ GRID.T)),
        (features.Fourier(3, coupled=False), np.cos(np.pi * UNIT @ AXES.T)),
        (features.Polynomial(3), (UNIT[:, None] ** GRID).prod(-1)),
        (features.Polynomial(3, coupled=False), (UNIT[:, None] ** AXES).prod(-1)),
        (features.Radial(4, 0.7), BUMPS),
        (features.Radial(4, 0.7, normalized=True), BUMPS / BUMPS.sum(1, keepdims=True)),
    ],
)
def test_bases(chosen, expected):
    assert chosen.size(CAR) == expected.shape[1]
    with jax.numpy_rank_promotion("raise"):
        np.testing.assert_allclose(encoded(chosen, CAR, POINTS), expected, atol=1e-5)


@pytest.mark.parametrize("size", [6, 40])
def test_dense_values_are_right_in_every_lane_of_an_awkward_batch(size):
    """JAX 0.10.2 can get one lane of a product and a reduction wrong, at this width."""

    def best(table, vector):
        return rl.kernels.best_value(
            rl.weights.Weights(table).read(features.Active(None, vector)).values
        )

    rng = np.random.default_rng(0)
    tables, vectors = (
        rng.random((32_769, size, 3), np.float32),
        rng.random((32_769, size), np.float32),
    )
    expected = np.einsum("lfa,lf->la", tables, vectors).max(1)
    np.testing.assert_allclose(jax.jit(jax.vmap(best))(tables, vectors), expected, rtol=1e-5)


def test_narrow_normalized_bumps_still_sum_to_one():
    vectors = encoded(features.Radial(4, 1e-3, normalized=True), CAR, POINTS)
    np.testing.assert_allclose(vectors.sum(1), 1, rtol=1e-5)


def test_aggregation_leaves_out_the_exits_of_a_walk():
    groups = encoded(features.StateAggregation(10), rl.envs.RandomWalk(1000), np.arange(1002))
    np.testing.assert_array_equal(groups[:, 0], [0, *np.repeat(np.arange(10), 100), 9])


def test_a_random_matrix_is_uniform_over_rows_with_so_many_ones():
    env, keys = rl.envs.Collision(), jax.random.split(KEY, 1000)
    rows = np.asarray(jax.vmap(lambda key: features.RandomMatrix().draw(env, key))(keys))
    patterns, counts = np.unique(rows.reshape(-1, 6), axis=0, return_counts=True)
    assert patterns.sum(1).tolist() == [3] * 20
    assert abs(counts - 400).max() < 80
    normal = features.RandomMatrix(400, None).draw(env, KEY)
    np.testing.assert_allclose((normal**2).sum(1), 1, atol=0.3)


def test_hashed_tiles_are_the_plain_tiles_renamed():
    plain = encoded(features.TileCoding(8, 5), CAR, POINTS[2:])
    hashed = encoded(features.HashedTileCoding(8, 5, 2**24), CAR, POINTS[2:])
    pairs = set(zip(plain.ravel(), hashed.ravel(), strict=True))
    assert len(pairs) == len(np.unique(plain)) == len(np.unique(hashed))


@pytest.mark.parametrize("memory", [8, 29])
def test_colliding_tiles_stay_distinct_and_one_update_hits_the_target(memory):
    chosen = features.HashedTileCoding(8, 8, memory)
    indices = encoded(chosen, CAR, np.concatenate([POINTS, [[-1e30, 1e30], [np.nan, 0]]]))
    assert (indices % 8 == np.arange(8)).all()
    assert (indices.min(), indices.max()) == (0, chosen.size(CAR) - 1)
    active = chosen.encode(CAR, POINTS[5])
    weights = rl.weights.Weights(jax.numpy.zeros((chosen.size(CAR), 1))).add(active, 0, 3 / 8)
    assert weights.read(active).value() == 3


def test_every_one_of_many_dimensions_moves_the_hash():
    points = np.concatenate([np.zeros((1, 40)), np.eye(40), -np.eye(40)])
    indices = jax.vmap(lambda point: rl.kernels.hashed_tile_indices(point, 4, 2**24))(points)
    assert len(np.unique(indices)) == 81 * 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: features.Fourier(1000).size(CAR), "Fourier.order: gives more than"),
        (lambda: features.Radial(10**6).size(CAR), "Radial.centers: gives more than"),
        (lambda: features.HashedTileCoding(8, 8, 4), "memory: is 4"),
        (lambda: features.Matrix([1, 2]), r"must be \[state, feature\]"),
        (lambda: features.Matrix(np.eye(5)).size(rl.envs.RandomWalk()), "there are 7 states"),
        (lambda: features.RandomMatrix(2), "ones: must be at most"),
        (lambda: features.StateAggregation().size(CAR), "needs discrete states"),
        (lambda: features.StateAggregation().size(rl.envs.RandomWalk()), "at most 7"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()
