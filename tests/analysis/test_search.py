"""Successive halving, beside the whole grid."""

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxrl_tab as rl
from jaxrl_tab.cli import app
from tests.study.support import assert_same_bits, cliff

pytestmark = [
    pytest.mark.quick_compile(fused=True),
    pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.EdgeWarning"),
]
ALPHAS, EPSILONS = rl.log_sweep(0.01, 1, 8), rl.sweep([0.0, 0.02, 0.1, 0.3])


def grid(**options):
    budget = {"seeds": 20, "steps": 8000, "bins": 8, "keep": ["state"]}
    return cliff(ALPHAS, epsilon=EPSILONS, **budget | options)


def test_it_finds_the_grids_best_in_under_a_third_of_its_steps(tmp_path):
    found, whole = rl.successive_halving(grid(), tmp_path), grid().run()
    assert found.rungs.values.tolist() == [[1000, 32], [2000, 16], [4000, 8], [8000, 4]]
    choosing = 32 * 1000 + 16 * 1000 + 8 * 2000 + 4 * 4000
    assert found.share == (choosing + 4 * 8000) / (2 * 32 * 8000) < 1 / 3
    assert found.best[:5] == rl.stats.best(whole)[:5]
    assert found.result.missing == 28 * 20
    with pytest.warns(UserWarning, match="as a search ran only its most promising settings"):
        rl.load(tmp_path)
    with pytest.raises(rl.ConfigError, match="say which was not meant"):
        rl.withdraw(tmp_path)
    assert_same_bits(grid().run(tmp_path).data, whole.data)  # which goes on from every rung
    assert rl.successive_halving(grid(), tmp_path).best[:5] == found.best[:5]


def test_each_task_has_its_own_search_unless_it_is_across_them():
    def closeness(data):
        aim = 0.01 + 0.99 * (data.gamma == 1)  # the least step size on one task, else the most
        return -(abs(np.log(data.alpha / aim)) ** 2) - data.epsilon + 0 * data.diverged

    study = grid(env=rl.envs.CliffWalking(gamma=rl.sweep([0.9, 1.0])), seeds=2)
    apart = rl.successive_halving(study, score=closeness)
    assert [best.setting["alpha"] for best in apart.best.values()] == [0.01, 1]
    assert apart.rungs.settings.tolist() == [64, 32, 16, 8]
    together = rl.successive_halving(
        study, score=lambda data: data.alpha - data.epsilon / 1000 + 0 * data.diverged, across="env"
    )
    assert together.best.setting == {"alpha": 1, "epsilon": 0}
    assert together.rungs.settings.tolist() == [64, 32, 16, 8]


def test_settings_that_nothing_yet_tells_apart_all_go_on():
    def late(data):
        return (data.alpha - data.epsilon / 1000) * (data.step.size > 2) + 0 * data.diverged

    found = rl.successive_halving(grid(seeds=2), score=late)
    assert found.rungs.settings.tolist() == [32, 32, 32, 16]


def test_the_command(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'seeds = 4\nsteps = 8000\nbins = 8\nenv = "CliffWalking"\n'
        '[agent]\nname = "QLearning"\nalpha = [0.001, 0.5]'
    )
    done = CliRunner().invoke(app, ["search", str(path), "--out", str(tmp_path / "out")])
    assert "Best: QLearning alpha=0.5" in done.output


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ({"bins": 3}, {}, "bins: 3 cannot be divided among 4 rungs"),
        ({"seeds": 1}, {}, "seeds: .* at least two"),
        ({}, {"factor": 1}, "factor: "),
        ({}, {"shard": "1/2"}, "unknown argument 'shard'"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, study, options, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.successive_halving(grid(**study), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
