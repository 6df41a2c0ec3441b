"""Running on a CPU, where each run is a lane of a vector."""

import contextlib
import ctypes
import dataclasses
import functools
from typing import Any

import numpy as np
from llvmlite import binding

from jaxrl_tab.compiler import llvm
from jaxrl_tab.compiler.assembly import Code, Scalar
from jaxrl_tab.compiler.graph import Value
from jaxrl_tab.compiler.module import Module
from jaxrl_tab.compiler.program import Program
from jaxrl_tab.compiler.segments import NAMES, allocate
from jaxrl_tab.compiler.storage import Analysis
from jaxrl_tab.compiler.workload import Workload

_CACHED_BYTES = 2**21  # of state at a time, so that the next stage finds it in the cache
_MOST_BYTES_AN_ARRAY = 2**28  # of a whole group, which also keeps its offsets within 32 bits
_LIGHT_TURN, _HEAVY_TURN = 400, 2**17
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(NAMES), ctypes.c_int32, ctypes.c_int32)
_POINTERS = ", ".join(f"ptr noalias %{name}" for name in NAMES)

# XLA's threads flush subnormal numbers to zero, and a callback runs on one. These set IEEE 754's
# mode, and put the caller's back.
_FLOAT_MODES = {
    "x86_64": (
        "%saved = alloca i32\n%ieee = alloca i32\ncall void @llvm.x86.sse.stmxcsr(ptr %saved)\n"
        "store i32 8064, ptr %ieee\ncall void @llvm.x86.sse.ldmxcsr(ptr %ieee)",
        "call void @llvm.x86.sse.ldmxcsr(ptr %saved)",
    ),
    "aarch64": (
        "%saved = call i64 @llvm.aarch64.get.fpcr()\ncall void @llvm.aarch64.set.fpcr(i64 0)",
        "call void @llvm.aarch64.set.fpcr(i64 %saved)",
    ),
}
_FLOAT_MODES["arm64"] = _FLOAT_MODES["aarch64"]


@dataclasses.dataclass(frozen=True)
class Cpu:
    """A processor, as LLVM names it.

    `lanes` is the runs in a vector: 1, or a power of two from 4. With 0, it suits the program.
    """

    lanes: int
    name: str
    features: str = ""
    triple: str = binding.get_process_triple()

    @classmethod
    @functools.cache
    def host(cls) -> Cpu:
        return cls(0, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())

    @property
    def width(self) -> int:
        return self.lanes

    @property
    def gathers(self) -> bool:
        return "+avx512f" in self.features

    def any_run(self, code: Code, flag: Scalar) -> Scalar:
        return code.any_lane(flag)

    def wrap(self, name: str, code: Code, record_bytes: dict[str, int]) -> str:
        enter, leave = _FLOAT_MODES.get(self.triple.partition("-")[0], ("", ""))
        # One group at a time uses the scratch.
        steps = record_bytes | {"shared": 0, "scratch": 0, "outputs": 0}
        counts = "i32 %groups, i32 %group, i32 %argument"
        records = "\n".join(
            f"%{s}.own = getelementptr [{steps[s]} x i8], ptr %{s}, i32 %group" for s in NAMES
        )
        return f"""define internal void @{name}.group({_POINTERS}, {counts}) noinline nounwind {{
{code.text()}
ret void
}}

define void @{name}({_POINTERS}, i32 %groups, i32 %argument) nounwind {{
entry:
{enter}
br label %loop
loop:
%group = phi i32 [0, %entry], [%next, %loop]
{records}
call void @{name}.group({", ".join(f"ptr %{s}.own" for s in NAMES)}, {counts})
%next = add i32 %group, 1
%again = icmp ult i32 %next, %groups
br i1 %again, label %loop, label %end
end:
{leave}
ret void
}}"""

    def module(self, program: Program, own: frozenset[Value]) -> Module:
        """`program` compiled for this processor, given which inputs are each run's `own`."""
        target = dataclasses.replace(self, lanes=self.lanes or self.lanes_for(program.workload))
        return program.compiled(_Compiled, target, own)

    def lanes_for(self, work: Workload) -> int:
        """The number of lanes that suits a program."""
        lanes = 16 if "+avx512f" in self.features else 8
        light = _LIGHT_TURN // 4 if work.is_double else _LIGHT_TURN  # which fills two already
        if work.entries_a_turn <= light:  # a second vector works while the first one waits
            lanes *= 2
        elif work.entries_a_turn >= _HEAVY_TURN:  # fewer runs' arrays fit the cache better
            lanes = 8
        while lanes > 1 and lanes * work.largest_bytes > _MOST_BYTES_AN_ARRAY:
            lanes = lanes // 2 if lanes > 4 else 1
        return lanes

    def workspace(self, module: Any, shared: np.ndarray, groups: int) -> Any:
        return contextlib.nullcontext(_Workspace(module, shared, groups))


class _Compiled(Module):
    """A module with its machine code."""

    def __init__(self, analysis: Analysis, cpu: Cpu) -> None:
        super().__init__(analysis, cpu)
        machine = llvm.target_machine(cpu.triple, cpu.name, cpu.features)
        # A single run leaves the vectors free for its own long passes.
        is_long = cpu.lanes == 1 and Workload.of(analysis.graph).entries_a_turn > _LIGHT_TURN
        module = llvm.optimized(self.text, machine, vectorized=is_long)
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self.functions = {
            stage: _SIGNATURE(self._engine.get_function_address(stage)) for stage in self.outputs
        }


class _Workspace:
    def __init__(self, module: _Compiled, shared: np.ndarray, groups: int) -> None:
        self.module, self.shared = module, shared
        sizes = module.largest_records()
        self.groups = min(max(_CACHED_BYTES // (sizes["state"] + sizes["outputs"] + 1), 1), groups)
        self.state = allocate(self.groups, sizes["state"])
        self.scratch = allocate(1, sizes["scratch"])
        self.outputs = allocate(self.groups, sizes["outputs"])

    def load(self, inputs: np.ndarray) -> None:
        self.inputs = inputs
        self.addresses = [getattr(self, segment).ctypes.data for segment in NAMES]

    def call(self, stage: str, argument: int) -> None:
        function = self.module.functions[stage]
        function(*self.addresses, len(self.inputs), argument)  # other threads go on meanwhile

    def fetch(self, offset: int, into: np.ndarray) -> None:
        into[:] = self.outputs.reshape(-1)[offset : offset + len(into)]

    def read_state(self) -> np.ndarray:
        return self.state[: len(self.inputs)]

    def write_state(self, records: np.ndarray) -> None:
        """They are this memory itself."""
