"""The regions of memory that a stage is given, and the places of arrays in them."""

from typing import NamedTuple

import numpy as np

from jaxrl_tab.compiler.memory import ALIGNMENT, Layout

NAMES = ("shared", "inputs", "state", "scratch", "outputs")
"""The middle three hold one record for each group of runs. The outputs lie one after another,
each for all the groups, so that they can be copied straight into NumPy's arrays."""


class Slot(NamedTuple):
    """The place of an array in a segment's record."""

    segment: str
    offset: int
    layout: Layout

    def view(self, records: np.ndarray, width: int) -> np.ndarray:
        """The array as `[group, run, ...]`, given the segment's bytes as `[group, byte]`."""
        shape, dtype, strides, run_stride, *_ = self.layout
        steps = (records.shape[1], *(dtype.itemsize * n for n in (run_stride, *strides)))
        return np.ndarray((len(records), width, *shape), dtype, records, self.offset, steps)


class Segment:
    """Hands out the places in a record, whose size so far is `bytes`."""

    def __init__(self, name: str) -> None:
        self.name, self.bytes = name, 0
        self._free: list[Slot] = []

    def take(self, layout: Layout) -> Slot:
        for slot in reversed(self._free):  # the latest is the likeliest to be in the cache
            if slot.layout.bytes == layout.bytes:
                self._free.remove(slot)
                return slot._replace(layout=layout)
        self.bytes += layout.bytes
        return Slot(self.name, self.bytes - layout.bytes, layout)

    def give_back(self, slot: Slot) -> None:
        self._free.append(slot)


def allocate(records: int, record_bytes: int) -> np.ndarray:
    """Aligned bytes, as `[record, byte]`."""
    room = np.empty(records * record_bytes + 2 * ALIGNMENT, np.uint8)
    aligned = room[-room.ctypes.data % ALIGNMENT :]
    return aligned[: records * record_bytes].reshape(records, record_bytes)
