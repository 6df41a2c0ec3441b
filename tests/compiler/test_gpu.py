"""The GPU's code and its launcher: on a stand-in for the driver, and on a GPU if there is one."""

import _thread
import functools
import gc
import pickle
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxrl_tab.compiler import Cpu, PerRun, Program, batches, driver
from jaxrl_tab.compiler.gpu import Architecture
from jaxrl_tab.core.batching import in_any_run, when
from jaxrl_tab.core.errors import ConfigError
from tests.compiler import stand_in
from tests.compiler.ptx import assemble, inexact_instructions, instructions

RUNS = 70  # two warps and a part of one
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    program: Program
    inputs: list[Any]
    calls: list[tuple[str, int]]

    def results(self, device):
        found = [
            [batch.call(*call) for call in self.calls]
            for batch in batches(self.program, device, self.inputs, RUNS)
        ]
        return jax.tree.leaves(jax.tree.map(lambda *parts: np.concatenate(parts), *found))

    def module(self, capability=75):
        return Architecture(capability).module(self.program, self.program.own(self.inputs))


def case(stages, inputs, calls=(("whole", 0),)):
    one_run = [x.values[0] if isinstance(x, PerRun) else x for x in inputs]
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in one_run]
    return Case(Program(stages, shapes), inputs, [*calls])


def single(function, *inputs):
    return case({"whole": lambda inputs, state, argument: (None, function(*inputs))}, [*inputs])


def learning(dtype, actions):
    """Q-learning on a random graph, with a shared model and a table for each run."""

    def start(inputs, state, argument):
        return (jnp.zeros((20, actions), dtype), jnp.int32(0), jax.random.key(inputs[0])), ()

    def advance(inputs, state, steps):
        _, following, pays = inputs

        def step(_, state):
            q, s, key = state
            key, draw = jax.random.split(key)
            a = jnp.argmax(q[s] + jax.random.uniform(draw, (actions,), dtype))
            target = pays[s, a] + 0.9 * q[following[s, a]].max()
            row = jnp.where(jnp.arange(actions) == a, target, 0.99 * q[s])
            return q.at[s].set(row), following[s, a], key

        state = lax.fori_loop(0, steps, step, state)
        return state, state[1]

    stages = {"start": start, "advance": advance, "end": lambda _, state, __: (None, state[0])}
    following = RANDOM.integers(20, size=(20, actions), dtype=np.int32)
    inputs = [PerRun(np.arange(RUNS, dtype=np.uint32)), following]
    inputs.append(RANDOM.normal(size=(20, actions)).astype(dtype))
    return case(stages, inputs, [("start", 0), ("advance", 30), ("advance", 7), ("end", 0)])


def divergent():
    """Collatz's sequences, whose lengths differ, with votes inside and outside a branch."""

    def lengths(first):
        def step(carry):
            n, visits = carry
            is_odd = n % 2 == 1
            visits = when(is_odd, lambda: visits.at[n % 40].add(1), visits)
            following = lax.cond(is_odd, lambda: when(is_odd, lambda: 3 * n + 1, n), lambda: n // 2)
            return jnp.where(n > 1, following, n), jnp.where(n > 1, visits, carry[1])

        return lax.while_loop(lambda c: in_any_run(c[0] > 1), step, (first, jnp.zeros(40, int)))

    return single(lengths, PerRun(np.arange(1, RUNS + 1, dtype=np.int32)))


def arithmetic(dtype):
    def formulas(x, y, z):
        rounded = x * y + z, x / y, 1 / x, jnp.sqrt(x), lax.rsqrt(y), jnp.maximum(x, y)
        return *rounded, jnp.exp(x), jnp.log(y), jnp.sin(z), jnp.round(x), x.astype(jnp.int32)

    limits = np.finfo(dtype)
    edges = [0, -0.0, np.inf, -np.inf, np.nan, limits.smallest_subnormal, limits.tiny, limits.max]
    numbers = np.concatenate([edges, 10 * RANDOM.normal(size=RUNS - len(edges))]).astype(dtype)
    return single(formulas, *(PerRun(RANDOM.permutation(numbers)) for _ in range(3)))


def pooled():
    """Runs that share a few large inputs, whose rows are of no vector's length."""

    def pick(table, small, i):
        flags = (table > 0).at[i].set(small[:3] > 0)
        return table[i], table.sum(0), flags, small.at[i].add(1), jnp.cumsum(table[:, 0])

    tables = PerRun(RANDOM.normal(size=(5, 11, 3)).astype("f4"), RANDOM.integers(5, size=RUNS))
    small = PerRun(RANDOM.integers(-9, 9, (RUNS, 5), np.int8))
    return single(pick, tables, small, PerRun(RANDOM.integers(-2, 14, RUNS, np.int32)))


CASES = {
    "tables": lambda: learning(np.float32, 4),
    "tables-64": lambda: learning(np.float64, 6),
    "divergent": divergent,
    "arithmetic": lambda: arithmetic(np.float32),
    "arithmetic-64": lambda: arithmetic(np.float64),
    "pooled": pooled,
}


@functools.cache
def built(name):
    with jax.enable_x64(name.endswith("64")):
        return CASES[name]()


def assert_has_cpu_bits(name, gpu):
    for ours, cpus in zip(*map(built(name).results, (gpu, Cpu.host())), strict=True):
        np.testing.assert_array_equal(ours, cpus, strict=True)
        assert ours.tobytes() == cpus.tobytes()


def first_gpu():
    return driver.local_gpus()[0]


@pytest.fixture
def cuda():
    with stand_in.installed(capability=(7, 5)) as cuda:
        yield cuda


@pytest.mark.parametrize("name", CASES)
def test_stand_in_gives_the_cpus_bits(cuda, name):
    assert_has_cpu_bits(name, first_gpu())
    assert {launch.blocks for launch in cuda.launches} == {3}


@pytest.mark.parametrize("name", CASES)
def test_real_gpus_give_the_cpus_bits(name):
    try:
        gpus = driver.local_gpus()
    except ConfigError as error:
        pytest.skip(str(error))
    for gpu in gpus:
        assert_has_cpu_bits(name, gpu)


@pytest.mark.parametrize("name", CASES)
def test_nothing_is_contracted_or_approximate(name):
    assert not inexact_instructions(built(name).module().ptx)


def test_inexact_instructions_are_recognized():
    inexact = {"add.f32", "fma.rn.f64", "div.full.f32", "sqrt.approx.f32", "mul.rn.ftz.f32"}
    lines = (f"\t{name} \t%r1, %r2;\n" for name in (*inexact, "add.rn.f32", "mad.lo.s32"))
    assert inexact_instructions("".join(lines)) == inexact


@pytest.mark.parametrize("name", CASES)
def test_every_access_of_a_kernel_names_its_kind_of_memory(name):
    kernels = "".join(re.findall(r"\.entry .*?^}", built(name).module().ptx, re.DOTALL | re.M))
    accesses = {x for x in instructions(kernels) if x.startswith(("ld.", "st."))}
    assert any(".global" in access for access in accesses)
    assert not {access for access in accesses if not re.search("global|param|local", access)}


@pytest.mark.parametrize(("name", "vector"), [("tables", "v4.b32"), ("tables-64", "v2.b64")])
def test_rows_move_as_vectors(name, vector):
    found = instructions(built(name).module().ptx)
    assert {f"ld.global.{vector}", f"st.global.{vector}"} <= set(found)
    assert any(instruction.startswith("ld.global.nc") for instruction in found)


def test_each_vote_asks_which_threads_are_active():
    found = instructions(built("divergent").module().ptx)
    assert found.count("vote.sync.any.pred") == found.count("activemask.b32") >= 3


@pytest.mark.parametrize("name", CASES)
def test_ptxas_assembles_for_its_oldest_architecture(name):
    assert "registers" in assemble(built(name).module().ptx)


@pytest.mark.parametrize(("capability", "gpu"), [(50, "sm_75"), (90, "sm_90"), (90, "sm_120")])
def test_ptxas_assembles_forward(capability, gpu):
    assemble(built("divergent").module(capability).ptx, gpu)


@pytest.mark.parametrize(
    ("capability", "target", "version"),
    [((6, 1), 60, "6.3"), ((8, 7), 86, "7.1"), ((9, 0), 90, "7.8"), ((15, 2), 90, "7.8")],
)
def test_ptx_is_no_newer_than_the_gpu_or_its_driver(capability, target, version):
    with stand_in.installed(capability=capability):
        architecture = first_gpu().architecture
    ptx = built("divergent").module(architecture.capability).ptx
    assert f".version {version}\n.target sm_{target}\n" in ptx


def group_bytes(name):
    return sum(built(name).module().largest_records().values())


def test_small_memory_takes_several_batches(cuda):
    cuda.memory_bytes = 3 * group_bytes("tables")
    assert_has_cpu_bits("tables", first_gpu())
    assert [launch.blocks for launch in cuda.launches] == [2] * 4 + [1] * 4


def test_memory_that_is_taken_meanwhile_makes_batches_smaller(cuda):
    cuda.taken_bytes = cuda.memory_bytes - 2 * group_bytes("tables")
    assert_has_cpu_bits("tables", first_gpu())
    assert {launch.blocks for launch in cuda.launches} == {1}


def test_only_the_called_stages_outputs_come_back(cuda):
    results = built("tables").results(first_gpu())
    assert cuda.copied_back == [output.nbytes for output in results]


def test_worker_threads_use_a_gpu_each():
    with stand_in.installed(devices=2, capability=(7, 5)) as cuda, ThreadPoolExecutor(2) as pool:
        gpus = driver.local_gpus()
        assert len({*gpus, *driver.local_gpus()}) == 2
        assert (gpus[1].name, gpus[1].memory_bytes) == ("Stand-in GPU", 2**30)
        [*pool.map(functools.partial(assert_has_cpu_bits, "tables"), gpus)]
    assert {launch.device for launch in cuda.launches} == {0, 1}


def test_code_is_loaded_once_and_unloaded_with_its_program(cuda):
    doubling = single(lambda x: 2 * x, PerRun(np.ones(RUNS, np.float32)))
    for _ in range(2):
        doubling.results(first_gpu())
    assert len(cuda.modules) == 1
    del doubling
    gc.collect()
    assert not cuda.modules


def test_ctrl_c_ends_a_wait_and_frees_the_memory(cuda):
    def interrupt_after_the_launch():
        while not cuda.launches and not is_over.wait(0.001):
            pass
        if not is_over.wait(0.02):
            _thread.interrupt_main()

    cuda.hangs, is_over = True, threading.Event()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs lack it
    threading.Thread(target=interrupt_after_the_launch).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            built("tables").results(first_gpu())
    finally:
        is_over.set()
        signal.signal(signal.SIGINT, handler)
    cuda.assert_all_freed()


@pytest.mark.parametrize(
    "function",
    ["cuModuleLoadDataEx", "cuMemAlloc", "cuMemcpyHtoD", "cuLaunchKernel", "cuEventQuery"],
)
def test_driver_errors_are_named_and_leak_nothing(cuda, function):
    cuda.failures[function] = "CUDA_ERROR_LAUNCH_FAILED"
    message = f"{function} failed with CUDA_ERROR_LAUNCH_FAILED"
    with pytest.raises(driver.DriverError, match=message) as caught:
        built("tables").results(first_gpu())
    assert str(pickle.loads(pickle.dumps(caught.value))) == message


@pytest.mark.parametrize(("shift", "fault"), [(4, "MISALIGNED"), (2**40, "ILLEGAL")])
def test_stand_in_faults_where_a_gpu_would(cuda, monkeypatch, shift, fault):
    module = built("tables").module()
    shifted = module.text.replace(
        "ptr %state.all, i32 %group", f"ptr %state.all, i32 %group, i64 {shift}"
    )
    monkeypatch.setattr(module, "text", shifted)
    with pytest.raises(driver.DriverError, match=f"CUDA_ERROR_{fault}_ADDRESS"):
        built("tables").results(first_gpu())


def test_stand_in_can_corrupt_results(cuda):
    cuda.corrupts = True
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        assert_has_cpu_bits("tables", first_gpu())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "found no GPU"),
        ({"version": 11040}, "CUDA 12 or later, and this one is for CUDA 11.4"),
        ({"capability": (3, 7)}, "capability 3.7 is too old"),
        ({"memory_bytes": 2**14}, r"32 runs.* need 0\.0\d MiB.* 0\.02 MiB free on Stand-in GPU"),
    ],
)
def test_an_unfit_machine_is_explained(settings, message):
    with stand_in.installed(**settings), pytest.raises(ConfigError, match=f"^device: .*{message}"):
        built("tables").results(first_gpu())


def test_a_driver_that_does_not_start_is_explained(cuda):
    cuda.failures["cuInit"] = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"
    with pytest.raises(ConfigError, match=r"^device: .*did not start.*DRIVER_MISMATCH"):
        driver.local_gpus()


def test_a_missing_driver_is_explained():
    if stand_in.has_real_driver():
        pytest.skip("this machine has one")
    with pytest.raises(ConfigError, match=r"^device: .*NVIDIA's driver.*none was found"):
        driver.local_gpus()


def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(ConfigError, match=r"^device: .*pip install \"jaxrl-tab\[cuda\]\""):
        driver.local_gpus()


def test_an_array_beyond_32_bit_offsets_is_refused():
    huge = single(lambda i: jnp.zeros(2**25).at[i].set(1), PerRun(np.zeros(RUNS, np.int32)))
    with pytest.raises(ConfigError, match=r"^device: a run has an array of 128 MiB"):
        huge.module()
