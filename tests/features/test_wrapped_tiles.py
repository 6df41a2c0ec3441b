"""Tiles that wrap round an angle."""

import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.features import HashedTileCoding, TileCoding
from jaxrl_tab.store.description import Describer
from tests.features.test_tiles import Room, encode

pytestmark = pytest.mark.quick_compile

PENDULUM = Room((-np.pi, 0), (np.pi, 1))


@pytest.mark.parametrize(
    ("features", "size"),
    [
        (TileCoding(4, (5, 3), wrap=(True, False)), 4 * 5 * 4),
        (HashedTileCoding(4, (5, 3), 2**20, wrap=(True, False)), 2**20),
    ],
)
def test_points_share_a_tile_just_when_they_do_on_a_cylinder(features, size):
    turns, height = np.random.default_rng(0).uniform((-2, 0), (3, 1), (300, 2)).T
    angles = np.append(2 * np.pi * turns - np.pi, [np.pi, -np.pi - 1e-7, np.inf, np.nan])
    ours = encode(features, PENDULUM, np.stack([angles, np.append(height, [1] * 4)], 1))
    assert features.size(PENDULUM) == size
    assert all(len(set(row)) == 4 and 0 <= min(row) <= max(row) < size for row in ours)

    tiling = np.arange(4)
    around = (np.floor(20 * turns)[:, None] + tiling) // 4 % 5
    up = (np.floor(12 * height)[:, None] + 3 * tiling) // 4
    shared = (around[:, None] == around) & (up[:, None] == up)
    np.testing.assert_array_equal(ours[:300, None] == ours[:300], shared)


@pytest.mark.parametrize("cls", [TileCoding, HashedTileCoding])
@pytest.mark.parametrize(
    ("wrap", "message"), [((0, 1), "must be true or false"), ([True], "needs one switch or 2")]
)
def test_wrap_takes_a_switch_for_each_dimension(cls, wrap, message):
    with pytest.raises(rl.ConfigError, match=f"{cls.__name__}.wrap: {message}"):
        cls(wrap=wrap).size(PENDULUM)


def test_tiles_that_do_not_wrap_are_stored_as_in_earlier_folders():
    assert list(Describer()(TileCoding(), "x")) == ["x", "x.low", "x.high", "x.tilings", "x.tiles"]
    assert Describer()(HashedTileCoding(wrap=(True, False)), "x")["x.wrap"] == [True, False]


def test_a_list_of_switches_in_a_study_file_is_one_for_each_dimension(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'steps = 10\nenv = "MountainCar"\n'
        'agent = { name = "Sarsa", features = { name = "TileCoding", wrap = [true, false] } }\n'
    )
    assert rl.load_study(str(path)).agents["Sarsa"].features.wrap == (True, False)
