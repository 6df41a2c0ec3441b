"""A compiler from one run's JAX functions to machine code for many runs, on a CPU or a GPU.

It knows nothing about learning, and gives the same bits on every device.
"""

from jaxrl_tab.compiler.batches import Batch, Device, batches, room_for, rows_of
from jaxrl_tab.compiler.cpu import Cpu
from jaxrl_tab.compiler.graph import UnsupportedError
from jaxrl_tab.compiler.program import PerRun, Program

__all__ = [
    "Batch",
    "Cpu",
    "Device",
    "PerRun",
    "Program",
    "UnsupportedError",
    "batches",
    "room_for",
    "rows_of",
]
