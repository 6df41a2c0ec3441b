import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.study import display
from tests.analysis.support import runs

MARKUP = "<img src=x>"


def test_a_study_shows_its_settings_and_calls_nothing():
    calls = []

    def spy(env, agent, agent_state):
        calls.append(env)
        return 0.0

    envs = rl.sweep({MARKUP: rl.envs.Grid("SG"), "long": rl.envs.Grid("S.G")})
    agent = rl.agents.QLearning(rl.sweep(np.arange(1, 11) / 10))
    study = rl.Study(envs, {"<q>\n": agent}, seeds=50, steps=4000, metrics=[spy], keep="weights")
    calls.clear()
    assert display.study_text(study.design).splitlines() == [
        "Study of 1,000 runs",
        "  environment  sweep of Grid",
        "    env        <img src=x>, long",
        r"  agent <q>\n  QLearning(alpha=sweep)",
        "    alpha      0.1, 0.2, 0.3, …, 1 (10 in all)",
        "  settings     20",
        "  seeds        0 to 49",
        "  budget       4,000 steps in 100 bins",
        "  metrics      spy",
        "  keep         weights",
    ]
    page = display.study_html(study.design)
    assert "&lt;img src=x&gt;, long" in page
    assert "<q>" not in page
    assert not calls


def test_a_result_shows_progress_divergence_and_escaped_data():
    data = runs([[1, 2], [3, 4]], [[0, 1], [0, 0]], **{MARKUP: [MARKUP, "b"]})
    data = data.assign(finished=data.reward.isel(step=0, drop=True) < 4)
    result = rl.Result({MARKUP: data.rename(reward=f"{MARKUP} metric").assign_attrs(agent=MARKUP)})
    text, page = (f(result, result.progress) for f in (display.result_text, display.result_html))
    assert repr(result[MARKUP]) in text
    for shown in text, page:
        assert "1 of 4 runs are missing" in shown
        assert "2 settings × 2 seeds, 1 run missing, 1 run diverged" in shown
    assert "xr-var-list" in page
    assert "<img" not in page


def test_a_large_result_stays_small_and_hides_no_divergence():
    data = runs(np.zeros((2, 5000)), alpha=[0.1, 0.5])
    datasets = dict.fromkeys(map(str, range(200)), data) | {"last": runs([1, 2], [0, 1])}
    page = display.result_html(datasets, "done")
    assert len(page) < 300_000
    assert "1 run diverged" in page
    assert "195 more agents" in page
