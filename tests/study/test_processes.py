"""Studies in other processes: killed, interrupted, sharded, on two devices and on a cluster."""

import importlib
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import jax
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core import version
from tests.study.support import assert_same_bits, cliff, output, python

KILLS = int(os.environ.get("JAXRL_TAB_KILLS", 2))
SIZE = {"alpha": [0.1, 0.5, 0.9], "seeds": 4000 * KILLS, "steps": 1000}
WARM = """
import sys
from tests.study.support import cliff
cliff().run()
print("compiled", flush=True)
"""
RUN = f"{WARM}cliff(**{SIZE}).run(sys.argv[1], shard=sys.argv[2], workers=2)"
INTERRUPTIBLE = """
import signal, jaxrl_tab.cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
jaxrl_tab.cli.app()
"""
ON_XLA = {"alpha": [0.1, 0.5, 0.9], "seeds": 2000, "bins": 3, "engine": "xla"}
ON_TWO_DEVICES = f"""
import sys, jax
from jaxrl_tab.engines.xla import OnXla
from tests.study.support import cliff
used, batches = set(), OnXla.batches
def watched(*arguments):
    for batch in batches(*arguments):
        yield batch
        used.update(d.id for leaf in jax.tree.leaves(batch._state) for d in leaf.devices())
OnXla.batches = watched
cliff(**{ON_XLA}).run(sys.argv[1])
print(sorted(used))
"""


@pytest.fixture(scope="module")
def whole():
    return cliff(**SIZE).run().data


def blocks(folder):
    return len(list(folder.glob("blocks/*.npz")))


def wait_for_a_block(folder, still_running):
    before = blocks(folder)
    while blocks(folder) == before:
        assert still_running()
        time.sleep(0.002)


def test_killed_at_random_moments_and_resumed(tmp_path, whole):
    moments = random.Random(0)
    for kill in range(KILLS):
        with python("-c", RUN, tmp_path, "0/1") as process:
            assert process.stdout.readline() == "compiled\n", process.stderr.read()
            if kill % 4:
                wait_for_a_block(tmp_path, lambda: process.poll() is None)
            # The others may die while opening the folder. None gets far, however fast it is.
            moment = time.monotonic() + moments.uniform(0, 0.05 if kill % 4 else 0.5)
            enough = blocks(tmp_path) + 3
            while time.monotonic() < moment and blocks(tmp_path) < enough:
                time.sleep(0.001)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    assert 0 < cliff(**SIZE).plan(tmp_path).to_run < whole.diverged.size
    assert_same_bits(cliff(**SIZE).run(tmp_path).data, whole)
    assert_same_bits(rl.load(tmp_path).data, whole)


def test_an_interrupt_stops_blocks_midway_and_keeps_those_that_finished(tmp_path):
    (tmp_path / "study.toml").write_text(
        "seeds = 5\nepisodes = 2000\nbins = 1\nmetrics = []\n"
        "[env]\nname = 'Grid'\nmap = 'S.G'\nmax_episode_steps = 1_000_000\n"
        "[agents.east]\nname = 'TD'\npolicy = [1, 1, 1]\n"
        "[agents.north]\nname = 'TD'\npolicy = [0, 0, 0]"  # which takes minutes
    )
    command = "-c", INTERRUPTIBLE, "run", "study.toml", "--out", "."
    with python(*command, cwd=tmp_path) as process:
        try:
            wait_for_a_block(tmp_path, lambda: process.poll() is None)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 130
    assert errors == "Stopped. Finished runs are kept, and the same command resumes.\n"
    with pytest.warns(UserWarning, match="5 of 10 runs are missing"):
        assert rl.load(tmp_path).data.finished.sel(agent="east").all()


def test_a_write_that_fails_under_hdf5_is_an_error_and_not_a_crash(tmp_path):
    cliff(seeds=1000).run(tmp_path)
    for path in tmp_path.glob("data.nc*"):
        path.unlink()
    limited = (
        "import resource, jaxrl_tab.cli\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))\n"
        "jaxrl_tab.cli.app()"
    )
    process = python("-B", "-c", limited, "export", ".", "--out", "data.nc", cwd=tmp_path)
    assert process.communicate()[1] == (
        "Error: [Errno 27] cannot write data.nc: File too large. What was saved before is intact\n"
    )
    assert process.returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blocks", "study.json"]


def test_three_shards_at_once(tmp_path, whole):
    count = cliff(**SIZE).plan().blocks
    for process in [python("-c", RUN, tmp_path, f"{i}/3") for i in (1, 2, 3)]:
        output(process)
    assert blocks(tmp_path) == count
    assert (tmp_path / "data.nc").exists()
    assert_same_bits(rl.load(tmp_path).data, whole)


def test_shards_divide_the_runs_whatever_is_already_done(tmp_path):
    env = rl.envs.CliffWalking(gamma=rl.sweep([0.5, 0.6, 0.7, 0.8, 0.9]))
    cliff(env=env, seeds=2).run(tmp_path)
    left = [cliff(env=env, seeds=1024).run(tmp_path, shard=(i, 3)).missing for i in (2, 2, 0, 1)]
    assert left == [4 * 1022, 4 * 1022, 2 * 1022, 0]  # a block for each setting


@pytest.mark.quick_compile
def test_two_devices_on_xla(tmp_path):
    env = {"JAX_NUM_CPU_DEVICES": "2", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    used = output(python("-c", ON_TWO_DEVICES, tmp_path, env=env))
    assert used == "[0, 1]\n"
    assert_same_bits(rl.load(tmp_path).data, cliff(**ON_XLA).run().data)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_worker_takes_the_precision_and_never_runs_code_that_has_been_edited(
    client, tmp_path, monkeypatch
):
    def measured(value):
        source = f"def level(env, agent, state):\n    return {value}\n"
        (tmp_path / "own_metric.py").write_text(source)
        sys.modules.pop("own_metric", None)
        study = cliff(metrics=[importlib.import_module("own_metric").level])
        client.run(exec, "import own_metric", {})
        return study.run(executor=client).data.level.mean()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    client.run(exec, f"import sys; sys.path.append({str(tmp_path)!r})", {})
    with jax.default_matmul_precision("highest"):
        assert measured(1.0) == 1
        with pytest.raises(rl.ConfigError, match="executor: a worker traces another program"):
            measured(50.0)
        client.run(exec, "import sys; del sys.modules['own_metric']", {})
        assert measured(50.0) == 50

    def called_back(env, agent, state):
        return jax.pure_callback(abs, jax.numpy.float32(0), 1.0)

    with pytest.raises(rl.ConfigError, match=r"executor: .* depend on a callback"):
        cliff(metrics=[called_back]).run(executor=client)


def test_a_dask_cluster_that_loses_a_worker(client, tmp_path, whole, monkeypatch):
    with ThreadPoolExecutor(1) as background:
        victim = min(client.run(os.getpid).values())
        running = background.submit(cliff(**SIZE).run, tmp_path, executor=client)
        wait_for_a_block(tmp_path, lambda: not running.done() or running.result())
        os.kill(victim, signal.SIGKILL)
        assert not running.done()
        assert_same_bits(running.result().data, whole)
        assert_same_bits(rl.load(tmp_path).data, whole)

        monkeypatch.setattr(version, "NUMERICS", 0)
        with pytest.raises(rl.ConfigError, match=r"executor: numerics .* on a worker, and 0 here"):
            cliff().run(executor=client)
