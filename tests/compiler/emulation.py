"""A GPU's kernels, run thread by thread on this processor with every access checked."""

import ctypes
import functools
import itertools
import re
import threading

from llvmlite import binding

from jaxrl_tab.compiler import Cpu, llvm
from jaxrl_tab.compiler.segments import NAMES

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(NAMES), ctypes.c_int32, ctypes.c_int32)
_FAULTS = (None, "CUDA_ERROR_MISALIGNED_ADDRESS", "CUDA_ERROR_ILLEGAL_ADDRESS")
_ACCESS = re.compile(
    r"^(?P<head>\s*(?:%\S+ = load|store) (?:volatile )?(?P<type><.+?>|\w+).*), "
    r"ptr (?P<pointer>\S+), align (?P<alignment>\d+).*$",
    re.MULTILINE,
)
_BOUNDS = "\n".join(
    f"""br i1 %valid{n}, label %inside, label %segment{n}
segment{n}:
%start{n} = load i64, ptr getelementptr (i64, ptr @bounds, i64 {2 * n})
%stop{n} = load i64, ptr getelementptr (i64, ptr @bounds, i64 {2 * n + 1})
%after{n} = icmp uge i64 %address, %start{n}
%before{n} = icmp ule i64 %end, %stop{n}
%valid{n + 1} = and i1 %after{n}, %before{n}"""
    for n in range(len(NAMES))
)

# Each thread votes alone. An access that would fault is noted, and goes to a harmless place.
_HARDWARE = f"""
@tid = global i32 0
@ctaid = global i32 0
@fault = global i32 0
@bounds = global [{2 * len(NAMES)} x i64] zeroinitializer
@harmless = global [64 x i8] zeroinitializer, align 64

define i32 @emulated.read.ptx.sreg.tid.x() {{
%value = load i32, ptr @tid
ret i32 %value
}}
define i32 @emulated.read.ptx.sreg.ctaid.x() {{
%value = load i32, ptr @ctaid
ret i32 %value
}}
define i32 @emulated.activemask() {{
ret i32 -1
}}
define i1 @emulated.vote.any.sync(i32 %mask, i1 %flag) {{
ret i1 %flag
}}
define ptr @checked(ptr %pointer, i64 %bytes, i64 %alignment) noinline {{
%top = alloca i8
%stack = ptrtoint ptr %top to i64
%address = ptrtoint ptr %pointer to i64
%end = add i64 %address, %bytes
%depth = sub i64 %address, %stack
%valid0 = icmp ult i64 %depth, 262144
%low.bits = sub i64 %alignment, 1
%excess = and i64 %address, %low.bits
%aligned = icmp eq i64 %excess, 0
{_BOUNDS}
br i1 %valid{len(NAMES)}, label %inside, label %refuse
inside:
br i1 %aligned, label %proceed, label %refuse
proceed:
ret ptr %pointer
refuse:
%kind = select i1 %aligned, i32 2, i32 1
store i32 %kind, ptr @fault
ret ptr @harmless
}}
"""


class Emulation:
    """The kernels in a module's LLVM `text`."""

    def __init__(self, text):
        host = Cpu.host()
        text = text.replace("@llvm.nvvm.", "@emulated.").replace("ptx_kernel ", "")
        text = _with_checks(str(llvm.optimized(text, _machine(host))))
        module = binding.parse_assembly(f"{text}\ndeclare ptr @checked(ptr, i64, i64)")
        self._engine = binding.create_mcjit_compiler(module, _machine(host))
        self._engine.add_object_file(binding.ObjectFileRef.from_data(_hardware(host)))
        self._engine.finalize_object()
        self._running = threading.Lock()

    def launch(self, kernel, blocks, threads, arguments, bounds):
        """Run within the `bounds` of each segment, and give the name of a fault, if any."""
        function = _SIGNATURE(self._engine.get_function_address(kernel))
        place = self._engine.get_global_value_address
        tid, ctaid, fault = (
            ctypes.c_int32.from_address(place(n)) for n in ("tid", "ctaid", "fault")
        )
        limits = (ctypes.c_uint64 * (2 * len(NAMES))).from_address(place("bounds"))
        with self._running:
            limits[:], fault.value = [*itertools.chain(*bounds)], 0
            for ctaid.value, tid.value in itertools.product(range(blocks), range(threads)):
                function(*arguments)
            return _FAULTS[fault.value]


@functools.cache
def _hardware(host):
    """Most of a kernel's time goes here, so this alone is worth tuning."""
    machine = llvm.target_machine(host.triple, host.name, host.features)
    return machine.emit_object(llvm.optimized(_HARDWARE, machine))


def _machine(host):
    llvm.target_machine(host.triple, host.name)  # which starts LLVM
    target = binding.Target.from_triple(host.triple)
    return target.create_target_machine(host.name, host.features, opt=0, jit=True)


def _with_checks(text):
    numbers = itertools.count()

    def checked(access):
        safe = f"%checked.{next(numbers)}"
        size = f"ptrtoint (ptr getelementptr ({access['type']}, ptr null, i64 1) to i64)"
        check = f"call ptr @checked(ptr {access['pointer']}, i64 {size}, i64 {access['alignment']})"
        return f"{safe} = {check}\n{access['head']}, ptr {safe}, align {access['alignment']}"

    checked_text, count = _ACCESS.subn(checked, text)
    assert count == len(re.findall(r"= load |^\s*store ", text, re.MULTILINE))
    return checked_text
