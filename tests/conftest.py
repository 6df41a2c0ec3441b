import dataclasses
import gc

import jax
import pytest
from llvmlite import binding

from jaxrl_tab.checking import pairing
from jaxrl_tab.compiler import Cpu, llvm
from jaxrl_tab.core import tracing


def pytest_collection_finish():
    """JAX's caches hold millions of objects, which the collector would walk again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)


def pytest_sessionfinish():
    """pytest goes on to collect five times, for errors in finalizers. Once finds them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _compile_quickly(request):
    """For short runs. XLA fuses and copies as usual, and only the machine code is left untuned."""
    quick = request.node.get_closest_marker("quick_compile", pytest.mark.quick_compile(False).mark)
    if quick.kwargs.get("fused"):
        request.getfixturevalue("untuned_fused_code")
    jax.config.update("jax_disable_most_optimizations", quick.args != (False,))
    yield
    jax.config.update("jax_disable_most_optimizations", False)


class _UntunedCpu(Cpu):
    """It equals no `Cpu`, so a test of tuned code is never handed what was compiled for it."""


@pytest.fixture
def untuned_fused_code(monkeypatch):
    """The compiler writes its usual code for vectors of 8 runs, and LLVM is hasty."""
    host = _UntunedCpu(**dataclasses.asdict(Cpu.host()) | {"lanes": 8})
    create, optimized = binding.Target.create_target_machine, llvm.optimized

    def untuned(*args, **options):
        return create(*args, **options | {"opt": 0})

    monkeypatch.setattr(Cpu, "host", lambda: host)
    monkeypatch.setattr(llvm, "_PASSES", ())
    monkeypatch.setattr(binding.Target, "create_target_machine", untuned)
    monkeypatch.setattr(llvm, "optimized", lambda text, machine, **_: optimized(text, machine))


@pytest.fixture
def unedited_code(monkeypatch):
    """Lets JAX keep its traces, for tests whose components read nothing that changes."""
    for module in (tracing, pairing):
        monkeypatch.setattr(module, "new_edition", lambda: None)
