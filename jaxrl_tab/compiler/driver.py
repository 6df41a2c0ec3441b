"""Running on a GPU, through NVIDIA's driver alone."""

import contextlib
import ctypes
import dataclasses
import functools
import time
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxrl_tab.compiler.gpu import WARP, Architecture, PtxModule, entry_name
from jaxrl_tab.compiler.graph import Value
from jaxrl_tab.compiler.memory import ALIGNMENT
from jaxrl_tab.compiler.program import Program
from jaxrl_tab.compiler.segments import NAMES, allocate
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.extras import import_extra

_OLDEST_CUDA = 12  # the bindings cannot look up an older driver's functions
_SHARE_OF_FREE_MEMORY = 0.8  # the driver takes the threads' stacks from the rest
_LONGEST_NAP = 0.005  # seconds
_PARAMETER_TYPES = (*[ctypes.c_void_p] * len(NAMES), ctypes.c_int32, ctypes.c_int32)

_loaded: weakref.WeakKeyDictionary[PtxModule, dict[Any, Any]] = weakref.WeakKeyDictionary()


class DriverError(RuntimeError):
    """A call of the driver failed. `status` is the driver's name for the error."""

    def __init__(self, function: str, status: str) -> None:
        super().__init__(function, status)
        self.function, self.status = function, status

    def __str__(self) -> str:
        return f"{self.function} failed with {self.status}"


@dataclasses.dataclass(frozen=True)
class _Driver:
    """Calls the `bindings`, whose functions return a status and then their results."""

    bindings: Any

    def __call__(self, function: str, *arguments: Any) -> Any:
        """The function's first result, if it has any."""
        status, *results = getattr(self.bindings, function)(*arguments)
        if status != self.bindings.CUresult.CUDA_SUCCESS:
            raise DriverError(function, status.name)
        return results[0] if results else None


def local_gpus() -> list[Gpu]:
    """Every GPU that this process may use.

    Raises:
        ConfigError: If the `cuda` extra, a recent driver or a GPU is missing.
    """
    try:
        driver = _Driver(import_extra("cuda.bindings.driver", "cuda"))
    except ConfigError as error:
        raise ConfigError(f"device: {error}") from None
    needed = f"a GPU needs NVIDIA's driver for CUDA {_OLDEST_CUDA} or later"
    try:
        version = driver("cuDriverGetVersion")
    except RuntimeError as error:  # which is what the bindings raise if they cannot load it
        raise ConfigError(f"device: {needed}, and none was found") from error
    if version < 1000 * _OLDEST_CUDA:
        found = f"{version // 1000}.{version % 1000 // 10}"
        raise ConfigError(f"device: {needed}, and this one is for CUDA {found}")
    try:
        driver("cuInit", 0)
        gpus = [_described(driver, ordinal) for ordinal in range(driver("cuDeviceGetCount"))]
    except DriverError as error:
        if error.status != "CUDA_ERROR_NO_DEVICE":
            raise ConfigError(f"device: NVIDIA's driver did not start: {error}") from None
        gpus = []
    if not gpus:
        raise ConfigError("device: NVIDIA's driver found no GPU. CUDA_VISIBLE_DEVICES can hide one")
    return gpus


def _described(driver: _Driver, ordinal: int) -> Gpu:
    device, attributes = driver("cuDeviceGet", ordinal), driver.bindings.CUdevice_attribute
    name = driver("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
    major = attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
    minor = attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    architecture = Architecture.of(
        *(driver("cuDeviceGetAttribute", a, device) for a in (major, minor))
    )
    return Gpu(ordinal, name, driver("cuDeviceTotalMem", device), architecture, driver)


@dataclasses.dataclass(frozen=True)
class Gpu:
    """One GPU, which any thread may use. `ordinal` is the driver's number for it."""

    ordinal: int
    name: str
    memory_bytes: int
    architecture: Architecture
    driver: _Driver = dataclasses.field(repr=False)

    def module(self, program: Program, own: frozenset[Value]) -> PtxModule:
        return self.architecture.module(program, own)

    @contextlib.contextmanager
    def workspace(self, module: Any, shared: np.ndarray, groups: int) -> Iterator[_Workspace]:
        workspace = _Workspace(self, module)
        try:
            workspace.open(shared, groups)
            yield workspace
        finally:
            workspace.close()

    @contextlib.contextmanager
    def current(self) -> Iterator[_Driver]:
        """Direct this thread's calls to this GPU, and then back, for other libraries' sake."""
        self.driver("cuCtxPushCurrent", _primary_context(self))
        try:
            yield self.driver
        finally:
            self.driver.bindings.cuCtxPopCurrent()


@functools.cache
def _primary_context(gpu: Gpu) -> Any:
    """Kept until the process ends, since making one is slow."""
    return gpu.driver("cuDevicePrimaryCtxRetain", gpu.driver("cuDeviceGet", gpu.ordinal))


def _machine_code(gpu: Gpu, module: PtxModule) -> Any:
    """The driver's compilation of `module`, which lasts as long as the module does."""
    handles = _loaded.setdefault(module, {})
    if gpu not in handles:
        option, log = gpu.driver.bindings.CUjit_option, bytearray(4096)
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        image = module.ptx.encode() + b"\0"
        try:
            handles[gpu] = handle = gpu.driver(
                "cuModuleLoadDataEx", image, 2, options, [log, len(log)]
            )
        except DriverError as error:
            error.add_note(log.partition(b"\0")[0].decode(errors="replace"))
            raise
        weakref.finalize(module, _unload, gpu, handle).atexit = False
    return handles[gpu]


def _unload(gpu: Gpu, handle: Any) -> None:
    with contextlib.suppress(DriverError), gpu.current() as driver:
        driver("cuModuleUnload", handle)


class _Workspace:
    def __init__(self, gpu: Gpu, module: PtxModule) -> None:
        self.gpu, self.module = gpu, module
        self.groups = self.loaded_groups = 0
        self.pointers: dict[str, Any] = {}
        self.finished: Any = None

    def open(self, shared: np.ndarray, groups: int) -> None:
        with self.gpu.current() as driver:
            code = _machine_code(self.gpu, self.module)
            self.entry_points = {
                stage: driver("cuModuleGetFunction", code, entry_name(stage).encode())
                for stage in self.module.outputs
            }
            untimed = driver.bindings.CUevent_flags.CU_EVENT_DISABLE_TIMING
            self.finished = driver("cuEventCreate", untimed.value)
            self._allocate(shared.nbytes, groups)
            self._upload("shared", shared)

    def load(self, inputs: np.ndarray) -> None:
        with self.gpu.current():
            self._upload("inputs", inputs)
        self.loaded_groups = len(inputs)

    def call(self, stage: str, argument: int) -> None:
        groups = self.loaded_groups
        values = (*(int(self.pointers[segment]) for segment in NAMES), groups, int(argument))
        grid, block, parameters = (groups, 1, 1), (WARP, 1, 1), (values, _PARAMETER_TYPES)
        with self.gpu.current() as driver:
            driver("cuLaunchKernel", self.entry_points[stage], *grid, *block, 0, 0, parameters, 0)
            self._wait()

    def fetch(self, offset: int, into: np.ndarray) -> None:
        with self.gpu.current() as driver:
            source = int(self.pointers["outputs"]) + offset
            driver("cuMemcpyDtoH", into.ctypes.data, source, into.nbytes)

    def read_state(self) -> np.ndarray:
        records = allocate(self.loaded_groups, self.module.largest_records()["state"])
        with self.gpu.current() as driver:
            driver("cuMemcpyDtoH", records.ctypes.data, int(self.pointers["state"]), records.nbytes)
        return records

    def write_state(self, records: np.ndarray) -> None:
        with self.gpu.current():
            self._upload("state", records)

    def close(self) -> None:
        """Statuses are ignored: after a fault every call fails, and would hide the first error."""
        with contextlib.suppress(DriverError), self.gpu.current() as driver:
            try:
                if self.finished is not None:  # an interrupted launch may still use the memory
                    driver.bindings.cuStreamSynchronize(0)
                    driver.bindings.cuEventDestroy(self.finished)
            finally:
                self._free()

    def _allocate(self, shared_bytes: int, groups: int) -> None:
        driver, records = self.gpu.driver, self.module.largest_records()
        free, group_bytes = driver("cuMemGetInfo"), sum(records.values())
        room = int(_SHARE_OF_FREE_MEMORY * free) - shared_bytes - len(NAMES) * ALIGNMENT
        self.groups = min(room // max(group_bytes, 1), groups)
        while self.groups > 0:
            sizes = {"shared": shared_bytes} | {s: self.groups * n for s, n in records.items()}
            try:
                for segment, size in sizes.items():
                    self.pointers[segment] = driver("cuMemAlloc", size + ALIGNMENT)
                return
            except DriverError as error:
                if error.status != "CUDA_ERROR_OUT_OF_MEMORY":
                    raise
            self._free()  # something else took the memory meanwhile
            self.groups //= 2
        raise ConfigError(
            f"device: {WARP} runs, the fewest at a time, need "
            f"{(shared_bytes + group_bytes) / 2**20:,.2f} MiB, which is too much of the "
            f"{driver('cuMemGetInfo') / 2**20:,.2f} MiB free on {self.gpu.name}. Use the CPU"
        )

    def _free(self) -> None:
        while self.pointers:
            self.gpu.driver.bindings.cuMemFree(self.pointers.popitem()[1])

    def _upload(self, segment: str, records: np.ndarray) -> None:
        if records.size:
            self.gpu.driver(
                "cuMemcpyHtoD", self.pointers[segment], records.ctypes.data, records.nbytes
            )

    def _wait(self) -> None:
        """Python handles Ctrl-C while it sleeps, but not inside the driver's own waits."""
        began = time.perf_counter()
        self.gpu.driver("cuEventRecord", self.finished, 0)
        while True:
            try:
                self.gpu.driver("cuEventQuery", self.finished)
                return
            except DriverError as error:
                if error.status != "CUDA_ERROR_NOT_READY":
                    raise
            time.sleep(min((time.perf_counter() - began) / 50, _LONGEST_NAP))
