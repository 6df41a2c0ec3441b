import os

import psutil
import pytest

import jaxrl_tab as rl
from jaxrl_tab.compiler import Cpu
from jaxrl_tab.core import machine
from jaxrl_tab.engines.devices import default_workers
from tests.study.support import cliff

GB = 10**9
VERSION_1 = "4:memory:/docker/a\n2:cpuacct,cpu:/docker/a\n1:cpuset:/\n0::/"


@pytest.fixture
def contain(tmp_path, monkeypatch):
    """A host of 64 cores and 512 GB, with these control groups."""

    def contain(membership, files):
        for name, text in (files | ({"membership": membership} if membership else {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    memory = psutil.virtual_memory()._replace(total=512 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    return contain


def version_1(quota, memory):
    cpu = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": 100_000}
    return cpu | {"memory/memory.limit_in_bytes": memory}


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gigabytes"),
    [
        (None, {}, 64, 512),
        ("0::/", {"cpu.max": "200000 100000", "memory.max": 4 * GB}, 2, 4),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 512),
        ("0::/", {"cpu.max": "50000 100000"}, 1, 512),
        ("0::/", {"cpu.max": "9000000 100000", "memory.max": 999 * GB}, 64, 512),
        (
            "0::/job/step",
            {"job/cpu.max": "25 10", "job/memory.max": 4 * GB, "job/step/memory.max": 8 * GB},
            3,
            4,
        ),
        (VERSION_1, version_1(200_000, 4 * GB), 2, 4),
        (VERSION_1, version_1(-1, 2**63 - 4096), 64, 512),
    ],
)
def test_quotas_bind(contain, membership, files, cores, gigabytes):
    contain(membership, files)
    assert (machine.usable_cores(), machine.usable_memory()) == (cores, gigabytes * GB)


def test_a_study_must_fit_the_quota(contain):
    contain("0::/", {"memory.max": 4 * GB, "cpu.max": "200000 100000"})
    assert default_workers([Cpu.host()]) == 2
    with pytest.raises(rl.ConfigError, match=r"may use 4\.0 GB"):
        cliff(seeds=10**6, bins=300).plan()
