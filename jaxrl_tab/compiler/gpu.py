"""Code for an NVIDIA GPU, where each run is a thread and each group a warp."""

import dataclasses
from typing import Self

from jaxrl_tab.compiler import llvm
from jaxrl_tab.compiler.assembly import Code, Scalar
from jaxrl_tab.compiler.graph import BOOL, Value
from jaxrl_tab.compiler.module import Module
from jaxrl_tab.compiler.program import Program
from jaxrl_tab.compiler.segments import NAMES
from jaxrl_tab.compiler.storage import Analysis
from jaxrl_tab.core.errors import ConfigError

WARP = 32
"""The threads of a block. One warp each spreads even a few runs over many multiprocessors."""

# LLVM writes the oldest PTX that has the architecture, which every driver of that GPU reads.
# Later architectures add nothing that is used here, and the driver compiles PTX forward to them.
_CAPABILITIES = (50, 60, 70, 75, 80, 86, 89, 90)
_MOST_BYTES_AN_ARRAY = 2**31 // WARP  # so that offsets within a group's array fit in 32 bits
_READ_ONLY = ("shared", "inputs")


def entry_name(stage: str) -> str:
    """A stage's own name might be one of PTX's words."""
    return f"stage_{stage}"


class PtxModule(Module):
    """A module with its `ptx`, the assembly that the driver compiles."""

    def __init__(self, analysis: Analysis, architecture: Architecture) -> None:
        super().__init__(analysis, architecture)
        features = "+ptx63" if architecture.capability < 75 else ""  # for `activemask`
        machine = llvm.target_machine("nvptx64-nvidia-cuda", architecture.name, features)
        self.ptx: str = machine.emit_assembly(llvm.optimized(self.text, machine))


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The GPUs of a compute `capability` or a later one. 8.6 is written 86."""

    capability: int
    lanes = 1
    width = WARP
    gathers = False

    @classmethod
    def of(cls, major: int, minor: int) -> Self:
        """The best architecture for a GPU with this compute capability."""
        known = [number for number in _CAPABILITIES if number <= 10 * major + minor]
        if not known:
            raise ConfigError(
                f"device: compute capability {major}.{minor} is too old; 5.0 is needed"
            )
        return cls(known[-1])

    @property
    def name(self) -> str:
        return f"sm_{self.capability}"

    def any_run(self, code: Code, flag: Scalar) -> Scalar:
        """A vote among the threads that are here now. Waiting for the others could deadlock."""
        if flag.value is not None:
            return flag
        code.declare("i32", "llvm.nvvm.activemask", [])
        code.declare("i1", "llvm.nvvm.vote.any.sync", ["i32", "i1"])
        # Not `pure`: in another branch, other threads are active.
        active = code.define("call i32 @llvm.nvvm.activemask()")
        vote = code.define(f"call i1 @llvm.nvvm.vote.any.sync(i32 {active}, {code.typed(flag)})")
        return Scalar(vote, BOOL)

    def wrap(self, name: str, code: Code, record_bytes: dict[str, int]) -> str:
        """An entry point, to be launched with exactly one block for each group."""
        for register in ("tid", "ctaid"):
            code.declare("i32", f"llvm.nvvm.read.ptx.sreg.{register}.x", [])
        steps = record_bytes | {"shared": 0, "outputs": 0}
        pointers = (f"ptr noalias {'readonly ' * (s in _READ_ONLY)}%{s}.all" for s in NAMES)
        parameters = ", ".join([*pointers, "i32 %groups", "i32 %argument"])
        records = "\n".join(
            f"%{s} = getelementptr [{steps[s]} x i8], ptr %{s}.all, i32 %group" for s in NAMES
        )
        attributes = f'convergent nounwind "nvvm.reqntid"="{WARP}"'
        return f"""define ptx_kernel void @{entry_name(name)}({parameters}) {attributes} {{
%thread.narrow = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%thread = zext i32 %thread.narrow to i64
%group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
{records}
{code.text()}
ret void
}}"""

    def module(self, program: Program, own: frozenset[Value]) -> PtxModule:
        """`program` compiled for these GPUs, given which inputs are each run's `own`."""
        if (size := program.workload.largest_bytes) >= _MOST_BYTES_AN_ARRAY:
            raise ConfigError(
                f"device: a run has an array of {size / 2**20:,.0f} MiB, and on a "
                f"GPU each must be under {_MOST_BYTES_AN_ARRAY // 2**20} MiB. Use the CPU"
            )
        return program.compiled(PtxModule, self, own)
