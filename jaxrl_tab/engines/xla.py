"""The XLA engine: a block of runs as plain `jit(vmap(...))`.

XLA's rounding can depend on the width of a batch, and a run's bits must not depend on the rest of
its study. So a batch has one environment, each number of the agent is given run by run whether it
is swept or not, and a short batch is padded to a width that follows from the static settings.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core.tracing import Traced, afresh, combined, new_edition, opaque
from jaxrl_tab.engines.fused import KEY_WORDS
from jaxrl_tab.engines.identity import debugging
from jaxrl_tab.engines.nans import nans_reported
from jaxrl_tab.engines.runs import Runs, with_numbers
from jaxrl_tab.engines.stages import Pace, Stages, State, with_keys, without_keys
from jaxrl_tab.loop.carry import Carry
from jaxrl_tab.loop.record import Record
from jaxrl_tab.loop.task import Task, is_drawn

_ARGUMENT = jax.ShapeDtypeStruct((), np.int32)


class OnXla:
    """Tasks of these `shapes`, for XLA.

    Each stage is traced once, here, so what is compiled later is what the digest stands for.
    """

    def __init__(self, shapes: Task, keep: tuple[str, ...]) -> None:
        self.stages = stages = Stages(is_drawn(shapes.env), keep)
        self.paces = collections.defaultdict[Any, Pace](Pace)
        prepare = Traced(lambda env: env if stages.is_drawn else env.prepare(), shapes.env)
        self._prepare, self.env_shapes = jax.jit(prepare), prepare.shapes
        inputs = shapes.unchecked(env=self.env_shapes), KEY_WORDS
        start = Traced(stages.start, inputs, None, _ARGUMENT)
        self.state_shapes, _ = start.shapes
        later = inputs, self.state_shapes, _ARGUMENT
        self._traced = {"prepare": prepare, "start": start, "finish": Traced(stages.finish, *later)}
        _, self.outcome_shapes = self._traced["finish"].shapes
        if not jax.config.jax_disable_jit:  # where a step may treat its values as Python's
            self._traced["advance"] = Traced(stages.advance, *later)
        # Debugging must see the Python itself, and runs a failed call again on the same state.
        traced = {} if debugging() else self._traced
        self.functions = {
            name: jax.jit(
                functools.partial(_for_a_batch, name, traced.get(name) or self._as_written(name)),
                donate_argnums=[3] * (name == "advance" and not debugging()),
            )
            for name in ("start", "advance", "listing", "finish")
        }

    @property
    def digest(self) -> str:
        """Of all that it computes."""
        digests = [traced.digest for traced in self._traced.values()]
        return combined(*digests) if "advance" in self._traced else opaque("step")

    @property
    def edition(self) -> Hashable:
        editions = tuple(traced.edition for traced in self._traced.values())
        return editions if "advance" in self._traced else new_edition()

    def batches(
        self, runs: Runs, width: int, device: Any, resumed: State | None = None
    ) -> Iterator[_Batch]:
        """These `runs`, a batch at a time. They start with any `resumed` arrays."""
        for positions, padded in runs.padded_batches(np.arange(len(runs.seeds)), width):
            task, *own = jax.device_put((*padded.tasks, padded.numbers, padded.keys), device)
            inputs = task.unchecked(env=self._prepare(task.env)), *own
            yield _Batch(self.functions, inputs, range(positions[0], positions[-1] + 1), resumed)

    def _as_written(self, name: str) -> Callable[..., Any]:
        def stage(inputs: Any, state: State | None, argument: Any) -> Any:
            with contextlib.nullcontext() if jax.config.jax_disable_jit else afresh(inputs):
                return getattr(self.stages, name)(inputs, state, argument)

        return stage


def _for_a_batch(
    name: str, stage: Any, task: Task, numbers: Any, keys: Any, state: Any, argument: Any
) -> Any:
    def one_run(numbers: Any, key: jax.Array, state: State | None) -> Any:
        own = task.unchecked(agent=with_numbers(task.agent, numbers))
        state, outputs = stage((own, key), state, argument)
        return state, jax.tree.map(jnp.asarray, outputs)

    if jax.config.jax_disable_jit and len(keys) == 1:  # so that its values are plain arrays
        state, outputs = one_run([column[0] for column in numbers], keys[0], state)
        return state, jax.tree.map(lambda output: output[None], outputs)
    axes = _state_axes(step_axis=0 if state is not None and state.step.ndim else None)
    in_axes, out_axes = (0, 0, state and axes), (None if name == "finish" else axes, 0)
    return jax.vmap(one_run, in_axes, out_axes)(numbers, keys, state)


def _state_axes(step_axis: int | None) -> Any:
    """A batch whose runs have one step, and one origin for their budgets, is spared many masks."""
    record = Record._make([0] * len(Record._fields))._replace(origin=None)  # type: ignore[arg-type]
    carry = Carry._make([0] * len(Carry._fields))._replace(record=record)
    return State._make([step_axis, 0, 0, carry])


class _Batch:
    def __init__(
        self, functions: dict[str, Any], inputs: Any, runs: range, resumed: State | None
    ) -> None:
        self.functions, self.inputs, self.runs, self._resumed = functions, inputs, runs, resumed
        self._state: Any = None

    def call(self, stage: str, argument: int = 0, out: Any = None) -> Any:
        with nans_reported(self._each_run() if stage == "start" else (), is_prepared=True):
            state, outputs = self.functions[stage](*self.inputs, self._state, np.int32(argument))
        if state is not None:
            self._state = self._taken_up(state) if stage == "start" and self._resumed else state
        outputs = jax.tree.map(lambda values: values[: len(self.runs)], jax.device_get(outputs))
        if out is not None:
            jax.tree.map(np.copyto, out, outputs)
        return outputs

    def state(self) -> State:
        def rows(axis: int | None, part: Any) -> Any:
            if axis is None or self._is_unbatched:
                return jax.tree.map(lambda x: np.stack([x] * len(self.runs)), part)
            return jax.tree.map(lambda x: x[: len(self.runs)], part)

        state = jax.device_get(without_keys(self._state))
        axes = _state_axes(step_axis=0 if state.step.ndim else None)
        return jax.tree.map(rows, axes, state, is_leaf=lambda axis: axis is None)

    @property
    def _is_unbatched(self) -> bool:
        return jax.config.jax_disable_jit and len(self.inputs[-1]) == 1

    def _taken_up(self, fresh: State) -> State:
        rows = np.minimum(self.runs.start + np.arange(len(self.inputs[-1])), self.runs.stop - 1)

        def part(made: jax.Array, given: Any) -> Any:
            if not isinstance(given, np.ndarray):
                return made
            own = given[rows]
            is_shared = self._is_unbatched or (not made.ndim and (own == own[0]).all())
            return with_keys(jax.device_put(own[0] if is_shared else own, made.sharding), made)

        return jax.tree.map(part, fresh, self._resumed)

    def _each_run(self) -> Iterator[tuple[Task, jax.Array]]:
        task, numbers, keys = self.inputs
        for row in range(len(self.runs)):
            agent = with_numbers(task.agent, [column[row] for column in numbers])
            yield task.unchecked(agent=agent), keys[row]
