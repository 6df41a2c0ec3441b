"""A strict stand-in for `cuda.bindings.driver`, which really runs what is launched.

    with stand_in.installed(devices=2, memory_bytes=2**20) as cuda:
        cuda.corrupts = True
        ... driver.local_gpus() ...

Misuse raises `AssertionError`, and so does leaving the block with anything still allocated.
"""

import collections
import contextlib
import ctypes
import functools
import itertools
import re
import sys
import threading
from typing import NamedTuple

import numpy as np
import pytest

from jaxrl_tab.compiler import driver
from jaxrl_tab.compiler.segments import NAMES
from tests.compiler.emulation import Emulation

real = pytest.importorskip("cuda.bindings.driver")
_Status = real.CUresult
_emulation = functools.cache(Emulation)
_accepted_by_real_bindings = set()


@contextlib.contextmanager
def installed(**settings):
    """Put a `StandIn` with these `settings` in the place of the real bindings."""
    cuda, compile_module = StandIn(**settings), driver.Gpu.module

    def module(gpu, program, own):
        compiled = compile_module(gpu, program, own)
        cuda.sources[compiled.ptx] = compiled.text
        return compiled

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cuda.bindings.driver", cuda)
        patch.setattr(driver.Gpu, "module", module)
        yield cuda
    cuda.assert_all_freed()


@functools.cache
def has_real_driver():
    try:
        real.cuDriverGetVersion()
    except RuntimeError:
        return False
    return True


class Launch(NamedTuple):
    device: int
    kernel: str
    blocks: int


class _Allocation(NamedTuple):
    device: int
    content: np.ndarray


class _Refusal(Exception):
    """Ends a call with the status of this name."""


def _driver_function(*types, results=0):
    """Check the arguments' `types`, and return a status and the `results` as the bindings do."""

    def decorate(method):
        @functools.wraps(method)
        def function(self, *arguments):
            name = method.__name__
            for argument, kind in zip(arguments, types, strict=True):
                assert isinstance(argument, kind), f"{name} was given {argument!r}"
            _offer_to_real_bindings(name, arguments)
            assert self.is_started or name in ("cuInit", "cuDriverGetVersion")
            try:
                if name in self.failures:
                    raise _Refusal(self.failures[name])
                found = method(self, *arguments)
            except _Refusal as refusal:
                return getattr(_Status, refusal.args[0]), *[None] * results
            return _Status.CUDA_SUCCESS, *(found if results > 1 else [found] * results)

        return function

    return decorate


def _offer_to_real_bindings(name, arguments):
    """Without a driver they convert their arguments, and fail only in looking for it."""
    if name not in _accepted_by_real_bindings and not has_real_driver():
        with pytest.raises(RuntimeError):
            getattr(real, name)(*arguments)
        _accepted_by_real_bindings.add(name)


class StandIn:
    """Some GPUs and their driver.

    Attributes:
        corrupts: Whether each copy from a GPU has the lowest bit of every 32 flipped. A set of
            ordinals corrupts only those GPUs.
        failures: By function, the name of a status that it is to return.
        hangs: Whether kernels go on until something waits for them inside the driver.
        taken_bytes: Memory that is reported as free, but cannot be allocated.
        launches: Every launch so far.
        copied_back: The bytes of every copy from a GPU so far.
    """

    CUresult, CUdevice_attribute = real.CUresult, real.CUdevice_attribute
    CUjit_option, CUevent_flags = real.CUjit_option, real.CUevent_flags

    def __init__(
        self, devices=1, memory_bytes=2**30, capability=(9, 0), version=13000, corrupts=False
    ):
        self.devices, self.memory_bytes, self.capability = devices, memory_bytes, capability
        self.version, self.corrupts, self.hangs, self.taken_bytes = version, corrupts, False, 0
        self.failures, self.launches, self.copied_back = {}, [], []
        self.is_started, self.sources, self.modules = False, {}, {}
        self._allocations, self._kernels, self._events = {}, {}, {}
        self._handles = itertools.count(1)
        self._contexts = collections.defaultdict(list)  # a stack for each thread
        self._busy, self._faults = {}, {}  # by device

    def assert_all_freed(self):
        assert not self._allocations, "memory was not freed"
        assert not self._events, "an event was not destroyed"
        assert not any(self._contexts.values()), "a context was left current"

    @property
    def _device(self):
        stack = self._contexts[threading.get_ident()]
        assert stack, "this thread has no current context"
        return stack[-1]

    def _free_bytes(self):
        own = (a for a in [*self._allocations.values()] if a.device == self._device)
        return self.memory_bytes - sum(a.content.size for a in own)

    def _memory(self, pointer, size=0):
        allocation = self._allocations[int(pointer)]
        assert allocation.device == self._device, "the memory is another GPU's"
        assert size <= allocation.content.size, "the copy is out of bounds"
        return allocation.content

    def _finish(self):
        self._busy.pop(self._device, None)
        if fault := self._faults.get(self._device):  # which stays, as on a GPU
            raise _Refusal(fault)

    @_driver_function(results=1)
    def cuDriverGetVersion(self):
        return self.version

    @_driver_function(int)
    def cuInit(self, flags):
        assert flags == 0
        if not self.devices:
            raise _Refusal("CUDA_ERROR_NO_DEVICE")
        self.is_started = True

    @_driver_function(results=1)
    def cuDeviceGetCount(self):
        return self.devices

    @_driver_function(int, results=1)
    def cuDeviceGet(self, ordinal):
        assert 0 <= ordinal < self.devices
        return real.CUdevice(ordinal)

    @_driver_function(int, real.CUdevice, results=1)
    def cuDeviceGetName(self, length, device):
        return b"Stand-in GPU\0".ljust(length, b"\xff")

    @_driver_function(real.CUdevice, results=1)
    def cuDeviceTotalMem(self, device):
        return self.memory_bytes

    @_driver_function(real.CUdevice_attribute, real.CUdevice, results=1)
    def cuDeviceGetAttribute(self, attribute, device):
        part = attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_")
        return self.capability[("MAJOR", "MINOR").index(part)]

    @_driver_function(real.CUdevice, results=1)
    def cuDevicePrimaryCtxRetain(self, device):
        return real.CUcontext(int(device) + 1)

    @_driver_function(real.CUcontext)
    def cuCtxPushCurrent(self, context):
        self._contexts[threading.get_ident()].append(int(context) - 1)

    @_driver_function(results=1)
    def cuCtxPopCurrent(self):
        return real.CUcontext(self._contexts[threading.get_ident()].pop() + 1)

    @_driver_function(results=2)
    def cuMemGetInfo(self):
        return self._free_bytes(), self.memory_bytes

    @_driver_function(int, results=1)
    def cuMemAlloc(self, size):
        assert size > 0
        if size > self._free_bytes() - self.taken_bytes:
            raise _Refusal("CUDA_ERROR_OUT_OF_MEMORY")
        garbage = np.frombuffer(bytearray(np.random.default_rng(size).bytes(size + 256)), np.uint8)
        content = garbage[-garbage.ctypes.data % 256 :][:size]
        self._allocations[content.ctypes.data] = _Allocation(self._device, content)
        return real.CUdeviceptr(content.ctypes.data)

    @_driver_function(real.CUdeviceptr)
    def cuMemFree(self, pointer):
        self._memory(pointer)
        assert int(pointer) not in self._busy.get(self._device, ()), "a kernel is using it"
        del self._allocations[int(pointer)]

    @_driver_function(real.CUdeviceptr, int, int)
    def cuMemcpyHtoD(self, pointer, source, size):
        self._finish()
        ctypes.memmove(self._memory(pointer, size).ctypes.data, source, size)

    @_driver_function(int, int, int)
    def cuMemcpyDtoH(self, destination, source, size):
        pointer = max(start for start in [*self._allocations] if start <= source)
        assert int(pointer) not in self._busy.get(self._device, ()), (
            "Ctrl-C could not end this wait"
        )
        content = self._memory(pointer, source - pointer + size)[source - pointer :][:size].copy()
        if self.corrupts is True or self._device in (self.corrupts or ()):
            content[::4] ^= 1
        ctypes.memmove(destination, content.ctypes.data, size)
        self.copied_back.append(size)

    @_driver_function(bytes, int, list, list, results=1)
    def cuModuleLoadDataEx(self, image, count, options, values):
        assert image.endswith(b"\0")
        assert count == len(options) == len(values)
        ptx = image[:-1].decode()
        if (
            int(re.search(r"\.target sm_(\d+)", ptx)[1])
            > 10 * self.capability[0] + self.capability[1]
        ):
            raise _Refusal("CUDA_ERROR_INVALID_PTX")
        self.modules[handle := next(self._handles)] = self._device, ptx
        return real.CUmodule(handle)

    @_driver_function(real.CUmodule)
    def cuModuleUnload(self, module):
        assert self.modules.pop(int(module))[0] == self._device

    @_driver_function(real.CUmodule, bytes, results=1)
    def cuModuleGetFunction(self, module, name):
        if f".entry {name.decode()}(" not in self.modules[int(module)][1]:
            raise _Refusal("CUDA_ERROR_NOT_FOUND")
        self._kernels[handle := next(self._handles)] = int(module), name.decode()
        return real.CUfunction(handle)

    @_driver_function(real.CUfunction, *[int] * 8, tuple, int)
    def cuLaunchKernel(self, function, blocks, *rest):
        *shape, shared_bytes, stream, (values, types), extra = rest
        module, kernel = self._kernels[int(function)]
        device, ptx = self.modules[module]
        assert device == self._device, "the kernel is another GPU's"
        assert blocks > 0
        assert (*shape, shared_bytes, stream, extra) == (1, 1, 32, 1, 1, 0, 0, 0)
        head = re.search(rf"\.entry {kernel}\((.*?)\)", ptx, re.DOTALL)[1]
        bits = [int(number) for number in re.findall(r"\.param \.[a-z](\d+)", head)]
        assert [8 * ctypes.sizeof(kind) for kind in types] == bits
        assert [type(value) for value in values] == [int] * len(bits)
        pointers = values[: len(NAMES)]
        bounds = [(pointer, pointer + self._memory(pointer).size) for pointer in pointers]
        if fault := _emulation(self.sources[ptx]).launch(kernel, blocks, 32, values, bounds):
            self._faults[device] = fault
        self._busy[device] = pointers
        self.launches.append(Launch(device, kernel, blocks))

    @_driver_function(int)
    def cuStreamSynchronize(self, stream):
        self._finish()

    @_driver_function(int, results=1)
    def cuEventCreate(self, flags):
        self._events[handle := next(self._handles)] = self._device, iter(())
        return real.CUevent(handle)

    @_driver_function(real.CUevent, int)
    def cuEventRecord(self, event, stream):
        assert self._events[int(event)][0] == self._device
        self._events[int(event)] = self._device, iter([True])

    @_driver_function(real.CUevent)
    def cuEventQuery(self, event):
        is_first_query = next(self._events[int(event)][1], False)
        if is_first_query or self.hangs:
            raise _Refusal("CUDA_ERROR_NOT_READY")
        self._finish()

    @_driver_function(real.CUevent)
    def cuEventDestroy(self, event):
        del self._events[int(event)]
