"""Studies that go on: with a longer budget, after a kill, and from given weights."""

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.engines.program import Program
from jaxrl_tab.engines.stages import Pace
from jaxrl_tab.store.folder import StoreWarning
from jaxrl_tab.study.execution.checkpoints import Checkpoints
from tests.compiler import stand_in
from tests.study.support import assert_same_bits, cliff, contents

pytestmark = pytest.mark.quick_compile(fused=True)


def kept(bins, alpha=(0.1, 0.5), **options):
    budget = {"steps": 150 * bins, "bins": bins, "keep": ["state", "weights"]}
    return cliff(list(alpha), **budget | options)


@pytest.fixture
def steps_taken(monkeypatch):
    """A list that gets the steps of each call of a program, summed over its runs."""
    taken, advance = [], Pace.advance

    def counted(self, batch, total, watch):
        def count(share, status):
            taken.append(int(status["taken"].sum()))
            return watch(share, status)

        return advance(self, batch, total, count)

    monkeypatch.setattr(Pace, "advance", counted)
    return taken


def test_a_longer_budget_takes_only_the_new_steps_and_equals_the_unbroken_study(
    tmp_path, steps_taken
):
    short = kept(2).run(tmp_path).data
    steps_taken.clear()
    longer = kept(4, alpha=(0.5, 0.9), seeds=6)  # of its 12 runs, 5 have been begun
    data = longer.run(tmp_path).data
    assert sum(steps_taken) == 5 * 300 + 7 * 600
    assert_same_bits(data, longer.run().data)
    assert_same_bits(rl.load(tmp_path).data, data)
    assert_same_bits(xr.load_dataset(tmp_path / "data.nc"), data)

    before = contents(tmp_path)
    assert_same_bits(rl.load(tmp_path, budget=300).data, short)
    assert_same_bits(kept(2).run(tmp_path).data, short)
    assert contents(tmp_path) == before


def test_by_episodes_with_a_metric_that_xla_measures(tmp_path):
    def study(bins):
        env = rl.envs.Grid("S..\n..G", max_episode_steps=50)
        return kept(bins, env=env, steps=None, episodes=3 * bins, metrics=[singular_values])

    assert "the metric singular_values" in str(study(1).plan())
    assert np.unique(study(1).run(tmp_path).data.episode_length).size > 2
    assert_same_bits(study(2).run(tmp_path).data, study(2).run().data)


def singular_values(env, agent, state):
    return jnp.linalg.svd(agent.weights(state), compute_uv=False)[:2]


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ({}, {"steps": 600, "bins": 2}, "300 steps in 2 bins, which must stay.* give bins=4"),
        ({}, {"steps": 610, "bins": 4}, "give steps=600 and bins=4"),
        ({}, {"epsilon": 0.2}, "epsilon is 0.1 there and 0.2 here"),
        ({"keep": ["weights"], "steps": 300, "bins": 4}, {}, r'600 here; .*keep=\["state"\]'),
    ],
)
def test_a_budget_that_cannot_go_on_is_refused_and_changes_nothing(tmp_path, first, then, message):
    kept(**{"bins": 2} | first).run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(rl.ConfigError, match=message):
        kept(**{"bins": 4} | then).run(tmp_path)
    assert contents(tmp_path) == before


def test_no_budget_of_a_folder_takes_other_code_or_settings(tmp_path):
    scale = [1.0]
    metrics = [rl.Metric("paid", each_step=lambda env, state, step, _: scale[0] * step.reward)]
    kept(4, metrics=metrics).run(tmp_path / "code")
    scale[0] = 2.0
    with pytest.raises(rl.ConfigError, match="or a value that it reads, has changed"):
        kept(2, metrics=metrics).plan(tmp_path / "code")

    kept(2).run(tmp_path / "settings")
    kept(4, agent={"added": rl.agents.QLearning(0.5)}).run(tmp_path / "settings")
    with pytest.raises(rl.ConfigError, match=r"alpha is 0\.5 there and 0\.9 here"):
        kept(2, agent={"added": rl.agents.QLearning(0.9)}).plan(tmp_path / "settings")


def test_withdrawing_asks_which_budget_if_several_are_unfinished(tmp_path):
    kept(2).run(tmp_path)
    intended = kept(4, seeds=2000).run(tmp_path, shard=(0, 4))
    kept(2, seeds=3000).run(tmp_path, shard=(0, 4))
    with pytest.raises(rl.ConfigError, match=r"budget: .* unfinished runs of 300 and 600"):
        rl.withdraw(tmp_path)
    assert rl.withdraw(tmp_path, budget=300).missing == intended.missing
    assert rl.load(tmp_path, budget=300).runs == 10


def test_a_longer_budget_can_be_withdrawn(tmp_path):
    kept(2).run(tmp_path)
    before = contents(tmp_path)
    kept(4, seeds=2000).run(tmp_path, shard=(0, 4))
    with pytest.warns(StoreWarning, match="withdraw"):
        assert rl.load(tmp_path).missing
    assert rl.withdraw(tmp_path).data.step.values.tolist() == [150, 300]
    assert contents(tmp_path).keys() == before.keys()


@pytest.fixture
def kill(monkeypatch):
    """A function that runs a study until it has been checkpointed after 100 steps and after 200."""
    monkeypatch.setattr(Checkpoints, "seconds_apart", 0)
    monkeypatch.setattr(Pace, "steps_a_call", lambda self, runs: 100)

    def run(study, folder, **options):
        leg, allowed = Program.leg, iter(range(2))

        def stopping(program, runs, device, report, seconds):
            if seconds == 0 and next(allowed, None) is None:
                raise KeyboardInterrupt
            return leg(program, runs, device, report, seconds)

        with monkeypatch.context() as patch:
            patch.setattr(Program, "leg", stopping)
            with pytest.raises(KeyboardInterrupt):
                study.run(folder, workers=1, **options)

    return run


@pytest.mark.parametrize("engine", ["fused", "xla"])
def test_a_killed_study_goes_on_from_its_checkpoint(tmp_path, kill, steps_taken, engine):
    kill(cliff([0.1, 0.5], engine=engine), tmp_path)
    steps_taken.clear()
    other = cliff([0.9, 0.5, 0.1], seeds=[4, 0, 1, 2, 3], engine=engine)
    data = other.run(tmp_path, workers=2).data
    assert sum(steps_taken) == 10 * 100 + 5 * 300
    assert_same_bits(data, other.run().data)
    assert not list(tmp_path.glob("checkpoints/*"))


def test_a_checkpoint_moves_between_a_gpu_and_a_cpu(tmp_path, kill):
    with stand_in.installed():
        kill(cliff(), tmp_path / "gpu first", device="gpu")
        kill(cliff(), tmp_path / "cpu first")
        assert_same_bits(cliff().run(tmp_path / "cpu first", device="gpu").data, cliff().run().data)
    assert_same_bits(cliff().run(tmp_path / "gpu first").data, cliff().run().data)


def test_a_checkpoint_that_is_damaged_or_of_edited_code_is_passed_over(tmp_path, kill, steps_taken):
    scale = [1.0]
    metrics = [rl.Metric("paid", each_step=lambda env, state, step, _: scale[0] * step.reward)]
    kill(cliff(metrics=metrics), tmp_path / "edited")
    scale[0] = 2.0
    data = cliff(metrics=metrics).run(tmp_path / "edited").data
    np.testing.assert_array_equal(data.paid, 2 * data.reward)

    kill(cliff(), tmp_path / "damaged")
    (path,) = tmp_path.glob("damaged/checkpoints/*")
    path.write_bytes(path.read_bytes()[:-30])
    steps_taken.clear()
    cliff().run(tmp_path / "damaged")
    assert sum(steps_taken) == 5 * 300


def test_a_study_file_takes_first_weights_from_a_folder(tmp_path):
    source = cliff([0.1, 0.5]).run(tmp_path / "source").data.weights.sel(alpha=0.5)
    (path := tmp_path / "study.toml").write_text(
        'seeds = 5\nsteps = 10\nenv = "CliffWalking"\n[agent]\nname = "QLearning"\n'
        'initial_weights = { study = "source", alpha = 0.5 }'
    )
    np.testing.assert_array_equal(
        rl.load_study(path).agents["QLearning"].initial_weights.weights, source
    )


def test_each_seed_starts_from_its_own_weights(tmp_path):
    source = cliff([0.1, 0.5], seeds=[7, 3, 5]).run().data.weights
    frozen = rl.agents.QLearning(rl.sweep([0.0, 0.5]), initial_weights=source.sel(alpha=0.5))
    data = cliff(agent=frozen, seeds=[5, 7]).run(tmp_path).data
    expected = source.sel(alpha=0.5, seed=[5, 7]).values
    np.testing.assert_array_equal(data.weights.sel(alpha=0.0), expected)
    alone = rl.agents.QLearning(0.5, initial_weights=expected[1])
    np.testing.assert_array_equal(
        data.weights.sel(alpha=0.5, seed=7), cliff(agent=alone, seeds=[7]).run().data.weights[0]
    )
    _, stored = rl.load(tmp_path).components(alpha=0.0)
    np.testing.assert_array_equal(stored.initial_weights.of(np.array([5, 7])), expected)

    with pytest.raises(rl.ConfigError, match="initial_weights: has no weights for seed 0"):
        cliff(agent=frozen)
    with pytest.raises(rl.ConfigError, match=r"initial_weights: has several settings.*alpha="):
        rl.agents.QLearning(initial_weights=source)
    with pytest.raises(rl.ConfigError, match="weights: has its own seeds"):
        rl.PerSeed(source.sel(alpha=0.1))


def test_a_run_that_diverged_gives_no_first_weights_though_they_are_finite():
    runs = cliff(2.5, seeds=20).run().one_setting()
    failed = runs.diverged & np.isfinite(runs.weights).all(["feature", "action"])
    agent = rl.agents.QLearning(initial_weights=runs)
    assert cliff(agent=agent, seeds=runs.seed[~runs.diverged].values).runs
    with pytest.raises(rl.ConfigError, match=r"no weights for seed .* diverged"):
        cliff(agent=agent, seeds=runs.seed[failed].values)
