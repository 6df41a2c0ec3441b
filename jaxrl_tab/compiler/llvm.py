"""LLVM's part: from a module's text to optimized code."""

import functools
from typing import Any

from llvmlite import binding

# The text is already unrolled, fused and hoisted. More passes cost time and gain nothing.
_PASSES = ("sroa", "instruction_combine", "simplify_cfg", "aggressive_dce")


@functools.cache
def _initialize() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()


def target_machine(triple: str, processor: str, features: str = "") -> binding.TargetMachine:
    _initialize()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(processor, features, opt=2, jit="nvptx" not in triple)


def optimized(text: str, machine: binding.TargetMachine, vectorized: bool = False) -> Any:
    """The module, ready for `machine`. If `vectorized`, LLVM also vectorizes its loops."""
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    passes = (
        builder.getModulePassManager() if vectorized else binding.create_new_module_pass_manager()
    )
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    return module
