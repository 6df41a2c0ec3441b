"""Plots and the report of data in which a metric has dimensions of its own."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import plot
from jaxrl_tab.analysis import report
from tests.analysis.support import runs


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def result():
    """`table` is the reward, plus 100 for each state and 10 for each action."""
    data = runs(np.arange(8).reshape(2, 2, 2), alpha=[0.1, 0.5], lam=[0.0, 0.9])
    data = data.assign_coords(state=[0, 1, 2], action=[0, 1], row=("state", [0, 0, 1]))
    return rl.Result({"q": data.assign(table=data.reward + 100 * data.state + 10 * data.action)})


def test_an_array_has_a_curve_only_for_one_entry(result):
    cause = r"table holds an array over state and action; select an entry first, as in "
    with pytest.raises(rl.ConfigError, match=rf"variable: {cause}result\['q'\].isel\(state=0, a"):
        plot.learning_curves(result, "table")
    for draw in plot.learning_curves, plot.sensitivity, plot.heat_map:
        with pytest.raises(rl.ConfigError, match=r"score: table .* data.isel\(action=0\)"):
            draw(result["q"].isel(state=0), score="table")
    ax = plot.learning_curves(result["q"].isel(state=2, action=1), "table", top=1)
    assert ax.lines[0].get_label() == "alpha=0.5, lam=0.9"
    assert ax.lines[0].get_ydata().tolist() == [216.5]


def test_the_report_takes_no_entry_for_a_swept_field(result, tmp_path, monkeypatch):
    budget = SimpleNamespace(total=10, unit="step")
    layout = SimpleNamespace(budget=budget, dimensions=[], fixed={}, to_json=lambda: {"seeds": 2})
    manifest = SimpleNamespace(layouts={"q": layout}, versions={}, conditions={})
    monkeypatch.setattr(report.Store, "manifest", lambda _: manifest)
    monkeypatch.setattr(report, "read_folder", lambda _: result)
    monkeypatch.setattr(plt.Figure, "savefig", lambda *_, **__: None)  # drawing is slow
    page = report.page(tmp_path)
    assert [line.split(">")[1].split("<")[0] for line in page.split("<figcaption")[1:]] == [
        "Learning curves, with 95% confidence bands",
        "Sensitivity to alpha",
        "Sensitivity to lam",
        "Scores of q",
    ]
    assert "Best of q: alpha=0.5, lam=0.9, scoring 7" in page
    assert "state" not in page
    with pytest.raises(rl.ConfigError, match="score: table holds an array"):
        report.page(tmp_path, "table")
