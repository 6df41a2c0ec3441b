"""Moving runs' states between a module's memory and NumPy, to stop runs and to take them up."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.compiler import keys
from jaxrl_tab.compiler.graph import Value
from jaxrl_tab.compiler.module import Module
from jaxrl_tab.compiler.program import Program

type Given = dict[Value, np.ndarray]


def given_parts(program: Program, states: Any) -> Given:
    """The arrays in `states` that `program` needs. Its other leaves stand for no value."""
    leaves = program.state, jax.tree.leaves(states), jax.tree.leaves(program.state_shapes)
    needed = set(program.graph.state)
    return {
        value: keys.from_words(leaf) if keys.is_key(like) else leaf
        for value, leaf, like in zip(*leaves, strict=True)
        if value in needed and isinstance(leaf, np.ndarray)
    }


def can_hold(module: Module, given: Given) -> bool:
    """Whether the runs of each group agree in every part that `module` keeps once for a group."""
    width = module.target.width
    shared = (x for value, x in given.items() if not module.state[value].layout.run_stride)
    return width == 1 or all(
        x.tobytes() == x[np.arange(len(x)) // width * width].tobytes() for x in shared
    )


def write(module: Module, records: np.ndarray, given: Given, runs: range) -> None:
    """Put the parts of these `runs` in the state's `records`. The last run fills the last group."""
    width = module.target.width
    rows = np.minimum(runs.start + np.arange(len(records) * width), runs.stop - 1)
    for value, values in given.items():
        module.state[value].view(records, width)[...] = values[rows.reshape(-1, width)]


def read(program: Program, module: Module, records: np.ndarray, runs: int) -> Any:
    """The states in `records`, with a first axis of runs. A part that nothing needs is 0."""
    width = module.target.width

    def part(value: Value, like: Any) -> np.ndarray:
        values = np.zeros((len(records), width, *value.shape), value.dtype)
        if value in module.state:
            values[...] = module.state[value].view(records, width)
        values = values.reshape(len(records) * width, *value.shape)[:runs]
        return keys.to_words(values) if keys.is_key(like) else values

    leaves, structure = jax.tree.flatten(program.state_shapes)
    return jax.tree.unflatten(structure, map(part, program.state, leaves, strict=True))
