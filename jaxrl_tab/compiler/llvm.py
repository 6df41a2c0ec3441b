"""LLVM's part: from a module's text to optimized code."""

import functools
import os

from llvmlite import binding

# The text is already unrolled, fused and hoisted. More passes cost time and gain nothing.
_PASSES = os.environ.get("PASSES", "sroa,instruction_combine,simplify_cfg,aggressive_dce").split(",")


@functools.cache
def _initialize() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()


def target_machine(triple: str, processor: str, features: str = "") -> binding.TargetMachine:
    _initialize()
    target = binding.Target.from_triple(triple)
    options = {} if "nvptx" in triple else {"reloc": "pic", "codemodel": "small", "jit": True}
    return target.create_target_machine(processor, features, opt=int(os.environ.get("OPT", 2)), **options)


def optimized(text: str, machine: binding.TargetMachine) -> binding.ModuleRef:
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return module
