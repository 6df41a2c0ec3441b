import csv
import errno
import shutil

import jax
import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import jaxrl_tab as rl
from jaxrl_tab.cli import app
from jaxrl_tab.compiler import Cpu
from jaxrl_tab.engines.program import Program
from jaxrl_tab.store import files
from jaxrl_tab.store.block_files import StoredBlock
from jaxrl_tab.store.folder import Store, StoreWarning
from jaxrl_tab.study import limits
from tests.study.support import assert_same_bits, cliff, contents, count_runs


@pytest.fixture
def runs(monkeypatch):
    return count_runs(monkeypatch)


@pytest.fixture
def stored(tmp_path):
    cliff([0.1, 0.5]).run(tmp_path)
    return tmp_path


def test_stored_loaded_and_plain_xarray_data_equal_the_data_in_memory(stored, runs):
    before = contents(stored)
    again = cliff([0.1, 0.5]).run(stored)
    assert not runs
    assert contents(stored) == before
    expected = cliff([0.1, 0.5]).run().data
    for data in (again.data, rl.load(stored).data, xr.load_dataset(stored / "data.nc")):
        assert_same_bits(data, expected)


@pytest.mark.parametrize(
    ("first", "second", "new_runs"),
    [
        ({"seeds": 10}, {"seeds": 30}, 20),
        ({"seeds": [7, 2]}, {"seeds": 8}, 6),
        ({"alpha": [0.5, 0.1]}, {"alpha": [0.05, 0.1, 0.3, 0.5], "seeds": 6}, 14),
        ({"alpha": 0.5}, {"alpha": [0.1, 0.5], "epsilon": rl.sweep([0.1, 0.2])}, 15),
        ({"alpha": rl.random_sweep(0, 1, 2)}, {"alpha": rl.random_sweep(0, 1, 5)}, 15),
    ],
)
def test_an_extended_study_runs_only_what_is_missing(tmp_path, runs, first, second, new_runs):
    cliff(**first).run(tmp_path)
    runs.clear()
    extended = cliff(**second).run(tmp_path).data
    assert sum(runs) == new_runs
    whole = cliff(**second).run().data
    for data in (extended, rl.load(tmp_path).data, xr.load_dataset(tmp_path / "data.nc")):
        assert_same_bits(data, whole)


def test_asking_for_less_loses_nothing(stored, runs):
    before = contents(stored)
    part = cliff(0.5, seeds=[3]).run(stored).data
    assert not runs
    assert contents(stored) == before
    assert_same_bits(part, rl.load(stored).data.sel(alpha=0.5, seed=[3], drop=True))


def test_another_agent_joins_the_folder_with_its_own_sweep(stored, runs):
    other = {"a/b": rl.agents.QLearning(alpha=0.3, initial_value=rl.sweep([0, 1, 2]))}
    cliff(agent=other).run(stored)
    assert sum(runs) == 15
    result = rl.load(stored)
    assert list(result) == ["QLearning", "a/b"]
    assert_same_bits(xr.load_dataset(stored / "data.nc", group="a%2Fb"), result["a/b"])
    assert_same_bits(result["QLearning"], cliff([0.1, 0.5]).run().data)
    with pytest.raises(rl.ConfigError, match=r"use result\['QLearning'\] or"):
        _ = result.data


def test_two_labels_for_one_value_both_get_their_runs(tmp_path):
    data = cliff(rl.sweep({"a": 0.1, "b": 0.1})).run(tmp_path).data
    assert_same_bits(rl.load(tmp_path).data, data)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epsilon": 0.2}, "agent.policy.epsilon is 0.1 there and 0.2 here"),
        ({"epsilon": rl.sweep([0.2, 0.3])}, "epsilon is 0.1 there, and is swept here without"),
        ({"alpha": 0.7}, "agent.alpha is 0.7 here, and is swept there without"),
        ({"alpha": rl.sweep({0.1: 0.9})}, "agent.alpha is 0.1 there and 0.9 here"),
        ({"steps": 3000}, "steps is 300 there and 3,000 here"),
        ({"steps": None, "episodes": 300}, "episodes is not set there and 300 here"),
        ({"bins": 5}, "bins is 4 there and 5 here"),
        ({"keep": []}, r"keep is \['weights'\] there"),
        ({"env": rl.envs.CliffWalking(gamma=0.9)}, "env.gamma is 1.0 there and 0.9 here"),
        ({"env": rl.envs.WindyGridworld()}, "env is CliffWalking there and WindyGridworld here. N"),
        ({"agent": {"new": rl.agents.QLearning(0.1)}, "steps": 9}, "steps is 300 there and 9 here"),
    ],
)
def test_a_conflict_is_named_and_changes_nothing(stored, runs, changes, message):
    before = contents(stored)
    with pytest.raises(rl.ConfigError, match=message):
        cliff(**{"alpha": [0.1, 0.5]} | changes).run(stored)
    assert contents(stored) == before
    assert not runs


@pytest.mark.parametrize("name", ["numerics version", "engine", "matrix precision"])
def test_what_was_computed_in_another_way_loads_but_is_not_extended(stored, name):
    manifest = Store(stored).manifest()
    assert name in manifest.conditions
    manifest.conditions[name] = "other"
    (stored / "study.json").write_text(manifest.text())
    with pytest.raises(rl.ConfigError, match=f"{name} is 'other' there"):
        cliff([0.1, 0.5], seeds=6).run(stored)
    assert rl.load(stored).runs == 10


@pytest.mark.quick_compile
def test_only_xla_ties_a_folder_to_a_machine_and_a_jax_release(stored, tmp_path, monkeypatch):
    cliff(engine="xla").run(on_xla := tmp_path / "xla")
    monkeypatch.setattr("platform.machine", lambda: "another")
    monkeypatch.setattr(Cpu, "host", lambda: Cpu(4, "generic"))
    resumed = cliff([0.1, 0.5], seeds=7).run(stored).data
    with pytest.raises(rl.ConfigError, match=r"device is 'cpu on .* and 'cpu on another' here"):
        cliff(engine="xla").run(on_xla)
    monkeypatch.setattr(jax, "__version__", "9.0")
    with pytest.raises(rl.ConfigError, match=r"JAX version is .* there and '9.0' here"):
        cliff(engine="xla").run(on_xla)
    monkeypatch.undo()
    assert_same_bits(resumed, cliff([0.1, 0.5], seeds=7).run().data)


def test_another_precision_is_refused(stored):
    with jax.enable_x64(True), pytest.raises(rl.ConfigError, match="precision is 'float32' there"):
        cliff([0.1, 0.5]).run(stored)


def test_a_partial_study_says_what_is_missing(tmp_path):
    study = cliff([0.1, 0.5], seeds=5000)
    study.run(tmp_path, shard=(0, 2))
    assert not (tmp_path / "data.nc").exists()
    with pytest.warns(StoreWarning, match=r"of 10,000 runs are missing, in 2 of the 2 settings"):
        result = rl.load(tmp_path)
    data, gaps = result.data, result.missing_runs()
    assert 0 < result.missing == len(gaps) == study.plan(tmp_path).to_run < 10_000
    assert (data.episodes.isnull().all("step") == ~data.finished).all()
    assert rl.stats.rank(result).runs.sum() == 10_000 - result.missing
    with pytest.raises(rl.ConfigError, match="not yet done"):
        result.replay(alpha=gaps.alpha[0], seed=gaps.seed[0])


def hide_members(content):
    """Lengthens the comment of the fourth entry of a zip's directory, to swallow the others."""
    parts = content.split(b"PK\1\2")
    parts[4] = parts[4][:29] + b"\x40" + parts[4][30:]
    return b"PK\1\2".join(parts)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b[:-4000] + b"\xff" * 9 + b[-3991:],
        hide_members,
    ],
)
def test_a_damaged_block_is_named_and_only_it_is_redone(tmp_path, runs, damage):
    cliff(seeds=5).run(tmp_path)
    (block,) = tmp_path.glob("blocks/*")
    whole = cliff(seeds=12).run(tmp_path).data
    block.write_bytes(damage(block.read_bytes()))
    with pytest.warns(StoreWarning) as caught:
        assert rl.load(tmp_path).missing == 5
    assert f"{block}: cut short or damaged" in str(caught[0].message)
    runs.clear()
    with pytest.warns(StoreWarning, match="damaged"):
        assert_same_bits(cliff(seeds=12).run(tmp_path).data, whole)
    assert runs == [5]


def test_no_flipped_bit_in_a_blocks_directory_passes_for_other_runs(tmp_path):
    outcome = {"reward": np.ones((1, 2)), "diverged": np.ones(1, bool)}
    StoredBlock("q", "0", np.ones(1), np.ones(1), outcome).write(path := tmp_path / "block")
    content = path.read_bytes()
    whole = repr(StoredBlock.parse(content))
    assert "diverged" in whole
    for place in range(content.index(b"PK\1\2"), len(content)):
        for bit in range(8):
            (flipped := bytearray(content))[place] ^= 1 << bit
            assert repr(StoredBlock.parse(flipped)) in ("None", whole)


@pytest.mark.parametrize("damage", [lambda b: b[:-100], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_damaged_joined_data_and_arrays_are_made_again(tmp_path, runs, damage):
    study = cliff(agent=rl.agents.QLearning(initial_weights=np.ones((48, 4))))
    study.run(tmp_path)
    before, (array,) = contents(tmp_path), tmp_path.glob("arrays/*")
    for path in (tmp_path / "data.nc", array):
        path.write_bytes(damage(before[path]))
    with pytest.raises(rl.ConfigError, match=rf"{array.name} is missing or damaged"):
        rl.load(tmp_path).components()
    data = study.run(tmp_path).data
    assert_same_bits(xr.load_dataset(tmp_path / "data.nc"), data)
    assert array.read_bytes() == before[array]
    assert runs == [5]


def stop_after(blocks, monkeypatch):
    run, allowed = Program.leg, iter(range(blocks))

    def stopping(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(Program, "leg", stopping)
    return pytest.raises(KeyboardInterrupt)


@pytest.mark.parametrize(("old", "new"), [("0.5", "0.7"), ('"seeds": 5', '"seeds": 4')])
def test_a_flipped_bit_in_the_manifest_neither_relabels_runs_nor_hides_them(stored, old, new):
    path = stored / "study.json"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(rl.ConfigError, match=r"study.json: is damaged.*fails its checksum"):
        rl.load(stored)


def test_a_request_that_finished_nothing_leaves_no_trace(stored, monkeypatch):
    before = contents(stored)
    for folder in (stored, stored / "new"):
        with stop_after(0, monkeypatch):
            cliff([0.1, 0.5], seeds=20_000).run(folder)
    assert contents(stored) == before
    assert not (stored / "new").exists()


def test_joined_data_never_holds_the_empty_runs_of_another_request(stored):
    cliff([0.1, 0.5], seeds=2000).run(stored, shard=(0, 2))
    asked = cliff([0.1, 0.5]).run(stored).data
    assert_same_bits(xr.load_dataset(stored / "data.nc"), asked)
    whole = cliff([0.1, 0.5], seeds=2000).run(stored).data
    assert_same_bits(xr.load_dataset(stored / "data.nc"), whole)


def test_requests_are_withdrawn_last_first_and_lose_no_earlier_run(stored, monkeypatch):
    before, data = contents(stored), rl.load(stored).data
    for mistake in ({"seeds": 3000}, {"agent": {"b": rl.agents.QLearning(0.5)}, "seeds": 2000}):
        with monkeypatch.context() as patch, stop_after(1, patch):
            cliff([0.1, 0.5], **mistake).run(stored, workers=1)
    with pytest.warns(StoreWarning, match="`jaxrl-tab withdraw` takes it back"):
        assert rl.load(stored).runs == 8000
    printed = CliRunner().invoke(app, ["withdraw", str(stored)]).output
    assert printed == f"{stored} now holds a study of 6,000 runs\n"
    assert_same_bits(rl.withdraw(stored).data, data)
    assert_same_bits(xr.load_dataset(stored / "data.nc"), data)
    assert contents(stored).keys() == before.keys()
    with pytest.raises(rl.ConfigError, match="holds only its first request"):
        rl.withdraw(stored)
    cliff([0.1, 0.5], seeds=6).run(stored)
    with pytest.raises(rl.ConfigError, match="all its runs are done"):
        rl.withdraw(stored)


def test_a_withdrawn_request_keeps_what_it_did_for_an_earlier_one(tmp_path, monkeypatch):
    for seeds in (1500, 4000):
        with monkeypatch.context() as patch, stop_after(1, patch):
            cliff(seeds=seeds).run(tmp_path, workers=1)
    assert_same_bits(rl.withdraw(tmp_path).data, cliff(seeds=1500).run().data)
    assert sum(len(block.seeds) for _, block in Store(tmp_path).blocks()) == 1500


def test_a_folder_that_cannot_be_made_fails_before_any_run(stored, runs):
    with pytest.raises(OSError, match=r"cannot write .*: Not a directory"):
        cliff().run(stored / "data.nc" / "out")
    assert not runs


def test_a_disk_that_fills_up_loses_no_finished_block(tmp_path, monkeypatch, runs):
    def sync(descriptor):
        if len(list(tmp_path.glob("blocks/*.npz"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    study = cliff(seeds=10_000)
    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", sync)
        with pytest.raises(OSError, match=r"cannot write .*: No space left on device. What was"):
            study.run(tmp_path, workers=1)
    assert len(list((tmp_path / "blocks").iterdir())) == 2
    assert study.plan(tmp_path).to_run == 10_000 - sum(runs[:2])
    assert_same_bits(study.run(tmp_path).data, study.run().data)


def test_too_little_disk_is_refused_with_the_estimate(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(limits.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(rl.ConfigError, match=r"needs 17.\d MB of disk space, and 1.0 MB is free"):
        cliff(seeds=10_000).run(tmp_path / "out")
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.nc", "someone's", "has data.nc but no study.json"),
        ("data.nc.sha256", "someone's", "has data.nc.sha256 but no study.json"),
        ("study.json", "{", "is damaged.*Restore it from a copy"),
        ("study.json", '{"format": 3}', "has format 3; this version reads 2"),
    ],
)
def test_a_foreign_folder_is_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(rl.ConfigError, match=message):
        cliff().run(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: content.encode()}


def test_csv_is_tidy_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxrl_tab.store.export._ROWS_AT_ONCE", 7)
    agents = {
        "<b>=1+1": rl.agents.QLearning(alpha=rl.sweep({'@a,"b"': 0.1, "=1+1": 0.5})),
        "=2+2": rl.agents.QLearning(alpha=0.5, initial_value=rl.sweep([-1.5])),
    }
    result = cliff(agent=agents).run()
    result.to_csv(tmp_path / "data.csv")
    with (tmp_path / "data.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * 5 * 4
    assert {(row["agent"], row["alpha"], row["initial_value"]) for row in rows} == {
        ("<b>=1+1", '\'@a,"b"', ""),
        ("<b>=1+1", "'=1+1", ""),
        ("'=2+2", "", "-1.5"),
    }
    rewards = np.concatenate([data.reward.values.ravel() for data in result.values()])
    np.testing.assert_array_equal(np.float32([row["reward"] for row in rows]), rewards)
    assert [row["step"] for row in rows[:5]] == ["75", "150", "225", "300", "75"]


def test_files_go_under_home_as_the_folder_does_and_a_comma_stays_in_its_column(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    data = cliff([0.1, 0.5]).run("~/out").data
    rl.Result({"q": data.rename(alpha="rewards.,")}).to_csv("~/out/data.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    with (tmp_path / "out/data.csv").open(newline="") as file:
        assert {row["rewards.,"] for row in csv.DictReader(file)} == {"0.1", "0.5"}
