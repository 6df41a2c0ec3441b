"""Runs in a device's memory: packing their inputs, calling a stage, and unpacking its outputs."""

from collections.abc import Iterator
from typing import Any, Protocol

import jax
import numpy as np

from jaxrl_tab.compiler import states
from jaxrl_tab.compiler.graph import Value
from jaxrl_tab.compiler.memory import ALIGNMENT, Layout
from jaxrl_tab.compiler.module import Module
from jaxrl_tab.compiler.program import PerRun, Program
from jaxrl_tab.compiler.segments import Slot, allocate
from jaxrl_tab.compiler.states import Given


class Workspace(Protocol):
    """A compiled module on a device, with memory for `groups` groups of runs."""

    groups: int

    def load(self, inputs: np.ndarray) -> None:
        """Take the input records of the next runs."""

    def call(self, stage: str, argument: int) -> None:
        """Run a stage for those runs."""

    def fetch(self, offset: int, into: np.ndarray) -> None:
        """Fill a vector of bytes from this `offset` in the outputs."""

    def read_state(self) -> np.ndarray:
        """The state's records, as `[group, byte]`."""

    def write_state(self, records: np.ndarray) -> None:
        """Take back the records that `read_state` gave, with any changes."""


class Device(Protocol):
    """Where programs run."""

    def module(self, program: Program, own: frozenset[Value]) -> Module:
        """`program` compiled for this device, given which inputs are each run's `own`."""

    def workspace(self, module: Module, shared: np.ndarray, groups: int) -> Any:
        """A context that gives a `Workspace` for up to this many `groups`, as many as suit it."""


class Batch:
    """Some consecutive `runs`, whose state lies in a device's memory."""

    def __init__(
        self, program: Program, module: Module, workspace: Workspace, runs: range, given: Given
    ) -> None:
        self.program, self.module, self.workspace, self.runs = program, module, workspace, runs
        self._given = given

    def state(self) -> Any:
        """The runs' states, with a first axis of runs, and each random key as its words."""
        return states.read(self.program, self.module, self.workspace.read_state(), len(self.runs))

    def call(self, stage: str, argument: int = 0, out: Any = None) -> Any:
        """Run a stage. Its outputs have a first axis of runs, and go into `out` if given."""
        self.workspace.call(stage, argument)
        if self._given and stage == next(iter(self.module.outputs)):
            states.write(
                self.module, records := self.workspace.read_state(), self._given, self.runs
            )
            self.workspace.write_state(records)
        if out is None:
            out = room_for(len(self.runs), self.program.output_shapes[stage])
        groups = -(-len(self.runs) // self.module.target.width)
        for slot, values in zip(self.module.outputs[stage], jax.tree.leaves(out), strict=True):
            if values.size:
                flat = values.reshape(-1, copy=False)
                self.workspace.fetch(groups * slot.offset, flat.view(np.uint8))
        return out


def room_for(runs: int, shapes: Any) -> Any:
    """Empty arrays for the outputs of some `runs`, given the `shapes` of one run's."""
    return jax.tree.map(lambda x: np.empty((runs, *x.shape), x.dtype), shapes)


def rows_of(outputs: Any, runs: range) -> Any:
    """A view of the part of `outputs` that belongs to these consecutive `runs`."""
    return jax.tree.map(lambda x: x[runs.start : runs.stop], outputs)


def batches(
    program: Program, device: Device, inputs: Any, runs: int, resumed: Any = None
) -> Iterator[Batch]:
    """The first `runs` runs of `inputs`, a batch at a time. Each takes the memory of the last.

    `resumed` is like what `Batch.state` gives. Its NumPy arrays replace what the first stage makes.
    """
    if not runs:
        return
    leaves = dict(zip(program.inputs, jax.tree.leaves(inputs), strict=True))
    module = device.module(program, program.own(inputs))
    given = {} if resumed is None else states.given_parts(program, resumed)
    if not states.can_hold(module, given):  # as when the runs are at different steps
        module = device.module(program, program.own(inputs).union(program.graph.state))
    (shared, own), width = _packed(module, leaves, runs), module.target.width
    with device.workspace(module, shared, len(own)) as workspace:
        for first in range(0, len(own), workspace.groups):
            workspace.load(own[first : first + workspace.groups])
            last = min((first + workspace.groups) * width, runs)
            yield Batch(program, module, workspace, range(first * width, last), given)


def _packed(module: Module, inputs: dict[Any, Any], runs: int) -> tuple[np.ndarray, np.ndarray]:
    """The shared segment, and the input records. The last run fills the last group."""
    width, size = module.target.width, module.shared.bytes
    padded = np.minimum(np.arange(-(-runs // width) * width), runs - 1).reshape(-1, width)
    own = allocate(len(padded), module.largest_records()["inputs"])
    contents = dict(module.constants)
    for value, slot in module.inputs.items():
        if not isinstance(leaf := inputs[value], PerRun):
            contents[slot] = leaf
            continue
        if leaf.values.shape[1:] != value.shape:
            raise ValueError(f"each run needs shape {value.shape}, not {leaf.values.shape[1:]}")
        # Through NumPy's indexing, so that a row that does not exist is an error, not an address.
        rows = np.arange(len(leaf.values))[padded if leaf.rows is None else leaf.rows[padded]]
        if value.is_small:
            np.copyto(slot.view(own, width), leaf.values[rows])
            continue
        layout = Layout.side_by_side(Value(leaf.values.shape, value.dtype), 1)
        if (size + layout.bytes) // layout.dtype.itemsize >= 2**31:
            raise MemoryError("the inputs of these runs have over 2³¹ entries")
        slot.view(own, width)[...] = size // layout.dtype.itemsize + rows * value.size
        contents[Slot("shared", size, layout)] = leaf.values
        size += layout.bytes
    shared = allocate(1, size + ALIGNMENT)
    for slot, content in contents.items():
        np.copyto(slot.view(shared, 1), content)  # which refuses to cut a float to a whole number
    return shared, own
