"""The plots over tasks draw the numbers that they stand for."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.analysis.plots import task_plots
from tests.analysis.support import runs

SCORES = np.arange(20).reshape(10, 2) / 20


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_profiles_and_aggregates_show_each_agent_or_say_why_not():
    scores = {"good": SCORES, "broken": np.where(SCORES > 0.9, np.nan, SCORES)}
    options = {"colors": {"good": "red"}, "labels": {"good": "Good"}, "resamples": 100}
    good, broken = task_plots.performance_profiles(scores, [0.72, 0.22], **options).lines
    assert good.get_xydata() == pytest.approx(np.array([[0.22, 0.75], [0.72, 0.25]]))
    assert (good.get_color(), good.get_label()) == ("red", "Good")
    assert broken.get_label() == "broken (some runs have no score)"
    (ax,) = task_plots.aggregates(scores, "optimality_gap", **options).axes
    assert ax.lines[0].get_xdata() == pytest.approx([1 - SCORES.mean()])
    assert [text.get_text() for text in ax.texts] == ["some runs have no score"]


def test_sensitivity_is_at_the_best_of_other_fields():
    values = np.broadcast_to(np.array([[1, 2], [4, 3]])[..., None], (2, 2, 2, 3))
    data = runs(values, values == 4, env=["a", "b"], alpha=[0.1, 0.5], lam=[0, 1])
    result = rl.Result({"q": data, "fixed": data.isel(alpha=0, lam=0, drop=True)})
    ax = task_plots.sensitivity_across_tasks(result, normalize={"a": (0, 4), "b": (0, 4)})
    crosses, line, level = (one.get_xydata().tolist() for one in ax.lines)
    assert (line, level) == ([[0.1, 0.5], [0.5, 0.75]], [[0.1, 0.25], [0.5, 0.25]])
    assert [x for x, _ in crosses] == [0.5]
    with pytest.raises(rl.ConfigError, match="unknown swept field of an agent 'env'"):
        task_plots.sensitivity_across_tasks(result, "env")
