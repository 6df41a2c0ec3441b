"""Default limits, ticks and legends leave the data readable."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import plot
from jaxrl_tab.analysis.plots import limits, line_drawing, maps
from tests.analysis.support import runs

FALLING = 0.01 + np.exp(-np.arange(40))
GROWING = 2.0 ** np.arange(40)


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_far_out_score_and_crosses_lie_at_the_bad_edge(sign):
    costs = np.array([0.4, 0.1, 0.3, 0.9, 74, 1])[:, None] * [0.9, 1.1]
    data = runs(-sign * costs, np.arange(6)[:, None] == 5, alpha=np.arange(1.0, 7))
    ax = plot.sensitivity(data, score=rl.stats.Score("reward", maximize=sign > 0))
    best, worst = sorted(-sign * np.array(ax.get_ylim()))
    assert best < 0.1 < 0.9 < worst < 3
    arrowheads, _, crosses = ax.lines
    assert np.flatnonzero(arrowheads.get_markevery()).tolist() == [4]
    assert crosses.get_ydata().round().tolist() == [sign < 0]
    ax.set_ylim(-100, 100)
    assert not any(arrowheads.get_markevery())


@pytest.mark.parametrize("scores", [[1, 2, 3, 900], [1, 1, 0.999, 0.1], [0, 0, 0, -5], [np.nan]])
def test_good_scores_and_ordinary_drops_stay_on_the_axis(scores):
    assert limits.scores_reach([np.array(scores)], 1) == np.inf


def test_a_huge_first_episode_runs_off_the_axis():
    curve = xr.DataArray(-20 - 4400 * FALLING**2, {"episode": np.arange(1, 41)})
    data = runs([1, 1]).drop_dims("step").assign(episode_return=curve.expand_dims(seed=[0, 1]))
    ax = plot.learning_curves(data, "episode_return")
    assert -200 < ax.get_ylim()[0] < -100 < -20 < ax.get_ylim()[1]
    ax.autoscale()
    assert ax.get_ylim()[0] < -4400


@pytest.mark.parametrize(
    ("variable", "curves", "reach"),
    [
        ("value_error", [FALLING, 100 * FALLING], np.inf),
        ("value_error", [GROWING], np.inf),
        ("value_error", [FALLING, GROWING], 1.01),
        ("value_error", [FALLING, np.array([1e6, np.nan]), np.full(2, np.nan)], 1.01),
        ("cumulative_regret", [np.arange(40), 100 * np.arange(40)], np.inf),
        ("episode_length", [np.linspace(500, 20, 40)], np.inf),
    ],
)
def test_only_an_unstable_curve_is_cut(variable, curves, reach):
    assert limits.curves_reach(curves, -1, variable, "episode") == pytest.approx(reach)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 0.01, 0.1, 1], "symlog"),
        ([0, 0.1, 0.5, 0.9], "linear"),
        (np.linspace(0, 1, 51), "linear"),
    ],
)
def test_a_sweep_from_zero_is_logarithmic_if_the_rest_is(values, scale):
    line_drawing.scale_to_sweep(ax := plt.subplot(), np.array(values))
    assert ax.get_xscale() == scale


def test_ticks_do_not_overprint_and_a_long_legend_covers_nothing():
    data = runs(np.ones((9, 5, 2)), alpha=np.logspace(-4, 0, 9), lam=np.arange(5))
    ax = plot.sensitivity(data)
    ax.figure.draw_without_rendering()
    ticks = [tick.get_window_extent() for tick in ax.get_xticklabels()]
    assert not any(left.overlaps(right) for left, right in itertools.pairwise(ticks))
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0
    assert plot.heat_map(data).get_xticklabels()[0].get_rotation() == 45


def test_the_wind_is_written_under_its_columns():
    grid = rl.envs.WindyGridworld().grid()
    maps.draw_map(ax := plt.subplot(), grid, np.ones(grid.cells.shape, bool))
    assert "".join(tick.get_text() for tick in ax.get_xticklabels()) == "0001112210"
