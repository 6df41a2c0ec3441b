"""Checks of PTX that need no GPU."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest

_ROUNDS = re.compile(r"(add|sub|mul|div|sqrt|rcp)\b.*\.f(32|64)")
_INEXACT = re.compile(r"^fma\.|^mad\..*\.f(32|64)|\.approx|\.full|\.ftz")


def instructions(ptx):
    """The name of each instruction, with its modifiers, such as `add.rn.f32`."""
    return re.findall(r"^\s+(?:@!?%\w+\s+)?([a-z][\w.:]*)[\s;]", ptx, re.MULTILINE)


def inexact_instructions(ptx):
    """Those whose bits may differ from a CPU's. Without `.rn`, the driver may contract them."""
    return {
        name
        for name in instructions(ptx)
        if _INEXACT.search(name) or (_ROUNDS.match(name) and ".rn." not in name)
    }


def assemble(ptx, architecture=None, quickly=False):
    """Run `ptxas`, by default for the PTX's own architecture, and give its report of registers."""
    architecture = architecture or re.search(r"^\.target (\w+)", ptx, re.MULTILINE)[1]
    command = [_ptxas(), "--verbose", f"--gpu-name={architecture}", "-o", os.devnull, "-"]
    command += ["--opt-level=0"] * quickly
    done = subprocess.run(command, input=ptx, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stderr


def _ptxas():
    package = importlib.util.find_spec("nvidia")
    for folder in package.submodule_search_locations if package else ():
        for path in Path(folder).glob("*/bin/ptxas"):
            return path
    return pytest.skip("ptxas comes with the test extra, on Linux only")
