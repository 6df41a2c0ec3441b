"""Studies with `device="gpu"`, through a stand-in for the driver."""

import sys

import pytest
from typer.testing import CliRunner

import jaxrl_tab as rl
from jaxrl_tab.cli import app
from jaxrl_tab.engines.program import Program
from tests.compiler import stand_in
from tests.study.support import assert_same_bits, cliff


def test_every_gpu_is_used_in_batches_that_fit_and_the_bits_are_the_cpus():
    study = cliff([0.1, 0.5], seeds=300, metrics=["value_error"])
    with stand_in.installed(devices=2, memory_bytes=2**18) as cuda:
        assert study.plan(device="gpu").blocks == 2
        data = study.run(device="gpu").data
    assert {launch.device for launch in cuda.launches} == {0, 1}
    assert max(launch.blocks for launch in cuda.launches) < 300 / 32
    assert_same_bits(data, study.run().data)


def test_a_folder_begun_on_a_gpu_resumes_and_replays_on_a_cpu(tmp_path):
    with stand_in.installed():
        cliff(seeds=3).run(tmp_path, device="gpu")
    assert cliff(seeds=7).plan(tmp_path).to_run == 4
    assert_same_bits(cliff(seeds=7).run(tmp_path).data, cliff(seeds=7).run().data)
    assert rl.load(tmp_path).replay(seed=1).sizes["step"] == 300


def test_a_faulty_gpu_is_caught_and_nothing_of_it_is_kept(tmp_path):
    with (
        stand_in.installed(corrupts=True),
        pytest.raises(rl.ConfigError, match=r"device: .* gave other bits than the CPU"),
    ):
        cliff().run(tmp_path, device="gpu")
    assert not list(tmp_path.glob("blocks/*"))


def test_progress_is_reported_and_an_interrupt_frees_the_gpu(monkeypatch):
    shares, run = [], Program.leg

    def interrupted(self, runs, device, report, seconds):
        def note(share):
            shares.append(share)
            raise KeyboardInterrupt

        return run(self, runs, device, note if hasattr(device, "ordinal") else report, seconds)

    monkeypatch.setattr(Program, "leg", interrupted)
    with stand_in.installed(), pytest.raises(KeyboardInterrupt):  # which checks for leaks
        cliff(steps=10**9).run(device="gpu")
    assert len(shares) == 1
    assert 0 < shares[0] < 1


def test_the_command_names_a_missing_extra_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    arguments = ["run", "cliff", "--out", str(tmp_path / "out"), "--device", "gpu"]
    outcome = CliRunner().invoke(app, arguments)
    assert outcome.exit_code == 1
    assert "jaxrl-tab[cuda]" in outcome.output
    assert not (tmp_path / "out").exists()


def test_xla_without_a_gpu_of_its_own_says_so(monkeypatch):
    def no_gpu(backend):
        raise RuntimeError(backend)

    monkeypatch.setattr("jax.local_devices", no_gpu)
    with pytest.raises(rl.ConfigError, match="device: this study runs on XLA, as it was asked for"):
        cliff(engine="xla").run(device="gpu")
