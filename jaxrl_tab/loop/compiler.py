"""XLA options for runs. They only ever change speed, or avoid a fault of XLA's."""

import functools
from typing import Any

import jax

_DISABLED_PASSES = [
    "cse_barrier_expander",  # drops `pin` before kernels are fused
    "cpu-parallel-task-assigner",  # splits small kernels among threads, at a loss
    "while-loop-invariant-code-motion",  # makes a step's rounding depend on what surrounds it
]
if jax.__version_info__ < (0, 12):
    _DISABLED_PASSES.append("small-while-loop-hoisting")  # fails on a loop that still has a `pin`

_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": ",".join(_DISABLED_PASSES),
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # These fusions can give a wrong value in one lane (JAX 0.10.2, a product then a reduction).
    "xla_cpu_experimental_ynn_fusion_type": "",
}


def compiler_options(platform: str | None = None) -> dict[str, Any]:
    """Options for an outermost `jax.jit` round `run`: those that this release of XLA knows."""
    return dict(_known(platform or jax.default_backend()))


@functools.cache
def _known(platform: str) -> dict[str, Any]:
    wanted = _CPU_OPTIONS if platform == "cpu" else {}
    if _accepts(wanted):
        return wanted
    return {name: value for name, value in wanted.items() if _accepts({name: value})}


def _accepts(options: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        return False
    return True
