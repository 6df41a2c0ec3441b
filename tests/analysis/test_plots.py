import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.quiver import Quiver
from PIL import Image

import jaxrl_tab as rl
from jaxrl_tab import plot
from tests.analysis.support import runs
from tests.support import chain

pytestmark = pytest.mark.quick_compile


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def data():
    """Scores are 10 alpha + lam, ± 1 by seed, and one run of the best setting diverged."""
    alpha, lam = np.array([0.1, 0.2, 0.4]), np.array([0.0, 0.5])
    scores = (10 * alpha[:, None] + lam)[..., None] + np.array([-1, 0, 1])
    return runs(scores, scores == scores.max(), alpha=alpha, lam=lam)


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_learning_curves_show_means_bands_and_divergence(data):
    longer = xr.concat([data, 2 * data.assign_coords(step=[20])], "step", data_vars="all")
    ax = plot.learning_curves(longer.assign(diverged=data.diverged))
    assert legend(ax)[::5] == ["alpha=0.4, lam=0", "alpha=0.4, lam=0.5 (1 of 3 diverged)"]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[10, 4], [20, 8]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(2 * (4 + 4.30265 / np.sqrt(3)), rel=1e-5)


def test_tuned_curves_take_each_lines_best(data):
    assert legend(plot.learning_curves(data, tune="alpha")) == [
        "alpha=0.4, lam=0",
        "alpha=0.2, lam=0.5",
    ]


def test_sensitivity_marks_what_diverged(data):
    ax = plot.sensitivity(data)
    assert legend(ax) == ["lam=0", "lam=0.5"]
    np.testing.assert_allclose(ax.lines[2].get_ydata(), [1.5, 2.5, np.nan])
    assert (ax.lines[3].get_marker(), ax.lines[3].get_xdata().tolist()) == ("x", [0.4])


def test_a_heat_map_holds_the_scores(data):
    ax = plot.heat_map(data)
    np.testing.assert_allclose(ax.images[0].get_array().filled(-1), [[1, 2, 4], [1.5, 2.5, -1]])
    assert ax.texts[-1].get_text() == "× 1"


def test_names_stay_text_and_an_unswept_agent_is_a_baseline(data):
    result = rl.Result({"_a $x^$": data.sel(lam=0, drop=True), "b": runs([5, 6, 7])})
    curves, sensitivity = plot.overview(result).axes
    assert legend(sensitivity) == [r" _a \$x^\$", "b"]
    assert len(legend(curves)) == 2
    np.testing.assert_allclose(sensitivity.lines[2].get_xydata(), [[0.1, 6], [0.2, 6], [0.4, 6]])


def test_fields_that_vary_together_plot_against_their_values():
    data = runs([[1, 1], [2, 2]], sample=[0, 1]).assign_coords(alpha=("sample", [0.7, 0.2]))
    np.testing.assert_allclose(plot.sensitivity(data).lines[0].get_xydata(), [[0.2, 2], [0.7, 1]])


def test_values_and_arrows_lie_on_their_cells():
    table = np.array([[0, -2, 0, 0], [0] * 4, [0] * 4, [0] * 4]) - 5.0
    table[0, 2], table[2, 1] = -2, -1
    ax = plot.values(rl.envs.Grid("S#\n.G"), table)
    np.testing.assert_array_equal(ax.images[0].get_array().filled(9), [[-2, 9], [-1, 9]])
    (arrows,) = (artist for artist in ax.collections if isinstance(artist, Quiver))
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[0, 1], [1, 0]]  # down, then right
    assert np.round(arrows.get_offsets()).tolist() == [[0, 0], [0, 1]]


def test_other_worlds_plot_values_against_states():
    ax = plot.values(chain([1.0, 2.0]), [3, 2, 0])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [3, 2, np.nan])
    with pytest.raises(rl.ConfigError, match=r"estimate: must have shape \(3,\)"):
        plot.values(chain([1.0, 2.0]), [3, 2])


def test_cost_to_go_is_minus_the_best_value():
    class Known(rl.Agent):
        def values(self, env, state, observation):
            return jnp.array([observation[0], -9.0])

    ax = plot.cost_to_go(rl.envs.MountainCar(), Known(), None, points=2, ax=plt.subplot())
    np.testing.assert_allclose(ax.collections[0].get_array(), [[1.2, -0.5]] * 2, rtol=1e-6)
    assert plot.cost_to_go(rl.envs.MountainCar(), Known(), None, points=5).name == "3d"


@pytest.mark.parametrize(
    ("env", "path", "end"),
    [
        (rl.envs.CliffWalking(), [36, 24, 25, 26], (2, 2)),
        (rl.envs.MountainCar(), [[-0.5, 0], [-0.4, 0], [-0.3, 0], [0, 0]], (0, 0)),
        (rl.envs.RandomWalk(), [3, 4, 5, 6], (2, 5)),
    ],
)
def test_an_animation_plays_the_last_episode_that_ended(tmp_path, env, path, end):
    dimensions = ("step", "component")[: np.ndim(path)]
    ends = 2 if isinstance(env, rl.envs.RandomWalk) else 3
    replay = xr.Dataset(
        {
            "observation": (dimensions, path[:-1]),
            "next_observation": (dimensions, path[1:]),
            "reward": ("step", [-1, -1, -1]),
            "episode": ("step", 1 + (np.arange(3) >= ends)),
            "terminated": ("step", np.arange(3) == ends - 1),
            "truncated": ("step", [False] * 3),
        }
    )
    ax = plt.subplot()
    plot.animation(env, replay, ax=ax).save(tmp_path / "run.gif", writer="pillow", dpi=30)
    with Image.open(tmp_path / "run.gif") as movie:
        assert movie.n_frames == ends + 1
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [end])
