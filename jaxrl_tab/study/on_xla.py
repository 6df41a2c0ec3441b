"""The XLA engine: a block of runs as plain `jit(vmap(...))`.

XLA's rounding can depend on the width of a batch, and a run's bits must not depend on the rest of
its study. So a batch has one environment, each number of the agent is given run by run whether it
is swept or not, and a short batch is padded to a width that follows from the static settings.
"""

import collections
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.loop.fused import KEY_WORDS
from jaxrl_tab.loop.stages import Pace, Stages, State
from jaxrl_tab.loop.task import Task, is_drawn
from jaxrl_tab.study.runs import Runs, with_numbers

_STATE_AXES = State(step=None, drawn=0, carry=0)  # type: ignore[arg-type]
_prepare = jax.jit(lambda env: env.prepare())


class OnXla:
    """Tasks of these `shapes`, for XLA."""

    def __init__(self, shapes: Task, keep: tuple[str, ...]) -> None:
        self.stages = Stages(is_drawn(shapes.env), keep)
        self.paces = collections.defaultdict[Any, Pace](Pace)
        self.env_shapes = shapes.env if self.stages.is_drawn else _prepare.eval_shape(shapes.env)
        inputs, argument = (shapes.unchecked(env=self.env_shapes), KEY_WORDS), np.int32(0)
        self.state_shapes, _ = jax.eval_shape(self.stages.start, inputs, None, argument)
        _, self.outcome_shapes = jax.eval_shape(self.stages.finish, inputs, self.state_shapes, 0)
        self.functions = {
            name: jax.jit(
                functools.partial(self._stage, name), donate_argnums=[3] * (name == "advance")
            )
            for name in ("start", "advance", "look", "finish")
        }

    def batches(self, runs: Runs, width: int, device: Any) -> Iterator[_Batch]:
        for positions, padded in runs.padded_batches(np.arange(len(runs.seeds)), width):
            task, *own = jax.device_put((*padded.tasks, padded.numbers, padded.keys), device)
            inputs = task if self.stages.is_drawn else task.unchecked(env=_prepare(task.env)), *own
            yield _Batch(self.functions, inputs, range(positions[0], positions[-1] + 1))

    def _stage(
        self, name: str, task: Task, numbers: Any, keys: Any, state: Any, argument: Any
    ) -> Any:
        def one_run(numbers: Any, key: jax.Array, state: State | None) -> Any:
            own = task.unchecked(agent=with_numbers(task.agent, numbers))
            state, outputs = getattr(self.stages, name)((own, key), state, argument)
            return state, jax.tree.map(jnp.asarray, outputs)

        is_updating = name in ("start", "advance")
        in_axes = 0, 0, None if state is None else _STATE_AXES
        return jax.vmap(one_run, in_axes, (_STATE_AXES if is_updating else None, 0))(
            numbers, keys, state
        )


class _Batch:
    def __init__(self, functions: dict[str, Any], inputs: Any, runs: range) -> None:
        self.functions, self.inputs, self.runs, self.state = functions, inputs, runs, None

    def call(self, stage: str, argument: int = 0, out: Any = None) -> Any:
        state, outputs = self.functions[stage](*self.inputs, self.state, np.int32(argument))
        self.state = self.state if state is None else state
        outputs = jax.tree.map(lambda values: values[: len(self.runs)], jax.device_get(outputs))
        if out is not None:
            jax.tree.map(np.copyto, out, outputs)
        return outputs
