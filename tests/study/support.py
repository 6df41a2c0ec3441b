"""Studies that share one compiled program, and ways to compare and to watch them."""

import os
import subprocess
import sys
from pathlib import Path

import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.engines.program import Program

ROOT = Path(__file__).parents[2]


def cliff(alpha=0.5, *, env=None, epsilon=0.1, **options):
    if isinstance(alpha, list):
        alpha = rl.sweep(alpha)
    agent = rl.agents.QLearning(alpha=alpha, policy=rl.policies.EpsilonGreedy(epsilon))
    defaults = {"seeds": 5, "steps": 300, "bins": 4, "keep": ["weights"]}
    return rl.Study(env or rl.envs.CliffWalking(), **{"agent": agent} | defaults | options)


def assert_same_bits(first, second):
    xr.testing.assert_identical(first, second)
    for name in first:
        assert first[name].dtype == second[name].dtype
        assert first[name].values.tobytes() == second[name].values.tobytes(), name


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def count_runs(monkeypatch):
    """A list that gets the number of runs in each block that is computed from now on."""
    counts, run = [], Program.leg

    def counted(self, runs, *others):
        counts.append(len(runs.seeds))
        return run(self, runs, *others)

    monkeypatch.setattr(Program, "leg", counted)
    return counts


def python(*arguments, env=(), **options):
    """Start another interpreter that can import the package and the tests."""
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | dict(env)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=variables, **pipes | options
    )


def output(process):
    out, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return out
