"""Every built-in is fused, and gives the recorded bits on every target and JAX release.

The compiler knows nothing of agents, so after the basic cases have met every target, the further
ones take the other targets in turn. With `EVERY_TARGET=1` in the environment, they meet them all.
"""

import dataclasses
import os
import platform

import jax
import pytest

import jaxrl_tab as rl
from jaxrl_tab.compiler import Cpu
from jaxrl_tab.compiler.gpu import Architecture
from jaxrl_tab.core.component import Component, children
from jaxrl_tab.core.listing import components
from jaxrl_tab.core.version import NUMERICS
from jaxrl_tab.engines.program import program_for
from jaxrl_tab.engines.runs import Runs
from tests.compiler import ptx
from tests.engines.built_ins import (
    BASIC_CASES,
    CASES,
    DIGESTS,
    FURTHER_CASES,
    PROMISED,
    checksums,
    digest,
    read,
    recorded,
    study,
)

HOST = Cpu.host()
OTHER_CPUS = [dataclasses.replace(HOST, lanes=lanes) for lanes in (1, 4, 8)]
if platform.machine() == "x86_64":
    OTHER_CPUS.append(Cpu(4, "x86-64"))  # SSE2 alone
if "+avx2" in HOST.features:
    OTHER_CPUS.append(Cpu(0, "haswell"))

UNTUNED = pytest.mark.quick_compile(fused=True)
EVERY_TARGET = bool(os.environ.get("EVERY_TARGET"))
TURNS = ("64 bits", "older JAX", "other CPU", "PTX", "GPU")


def cases(turn):
    further = list(FURTHER_CASES)
    if not EVERY_TARGET:
        further = further[TURNS.index(turn) :: len(TURNS)]
    return [*BASIC_CASES, *further]


def in_both_widths(turn):
    """A further case's turn is in 32 bits."""
    pairs = [(case, bits) for bits in (32, 64) for case in cases(turn)]
    chosen = [(c, bits) for c, bits in pairs if EVERY_TARGET or bits == 32 or c in BASIC_CASES]
    return pytest.mark.parametrize(("case", "bits"), chosen)


def test_the_cases_use_every_built_in():
    def kinds(part):
        inner = (kind for child in children(part).values() for kind in kinds(child))
        return {type(part), *inner} if isinstance(part, Component) else set()

    used = {kind for parts in CASES.values() for part in parts for kind in kinds(part)}
    namespaces = rl.agents, rl.envs, rl.features, rl.schedules, rl.policies, rl.covariances
    assert {kind for space in namespaces for kind in components(space).values()} <= used


def test_other_digests_need_another_numerics_version():
    promised = read(PROMISED)
    assert max(map(int, promised)) == NUMERICS, "run python -m tests.engines.built_ins"
    assert checksums(read(DIGESTS)).items() <= promised[str(NUMERICS)].items(), "raise NUMERICS"


@pytest.mark.parametrize(
    ("case", "bits"),
    [
        *((case, 32) for case in BASIC_CASES),
        *((case, 64) for case in cases("64 bits")),
        *(pytest.param(case, 32, marks=UNTUNED) for case in FURTHER_CASES),
    ],
)
def test_on_this_processor(case, bits):
    with jax.enable_x64(bits == 64):
        assert study(case).plan().engines == ("fused",)
    assert digest(case, bits) == recorded(case, bits)


@pytest.mark.gymnax
@UNTUNED
@in_both_widths("older JAX")
def test_on_the_older_jax_with_untuned_machine_code(case, bits):
    assert digest(case, bits) == recorded(case, bits)


@pytest.mark.parametrize("case", cases("other CPU"))
def test_with_other_lanes_or_instructions(case, monkeypatch):
    """The cases take the other processors, and the two widths, in turn."""
    turn = list(CASES).index(case)
    cpu, bits = OTHER_CPUS[turn % len(OTHER_CPUS)], (32, 64)[turn // len(OTHER_CPUS) % 2]
    monkeypatch.setattr(Cpu, "host", lambda: cpu)
    assert digest(case, bits) == recorded(case, bits)


@in_both_widths("PTX")
def test_the_ptx_is_exact_and_assembles(case, bits):
    with jax.enable_x64(bits == 64):
        task = study(case).design.task(type(CASES[case][1]).__name__, ()).solved()
        fused, run = program_for(task, ("weights",), "auto").engine, Runs.one(task, seed=0)
        own = fused.program.own(fused.inputs(run.for_compiler(), run.keys))
    text = Architecture(90).module(fused.program, own).ptx
    assert not ptx.inexact_instructions(text)
    assert ptx.assemble(text, quickly=True).count("Compiling entry function") == 3


@pytest.mark.parametrize("case", cases("GPU"))
def test_on_a_gpu_or_its_stand_in(case, gpu):
    for bits in (32, 64) if gpu is None else (32,):  # the stand-in is slow
        assert digest(case, bits, device="gpu") == recorded(case, bits)
