"""The fused engine: a task's stages through our own compiler."""

import collections
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab import compiler
from jaxrl_tab.compiler import Cpu, PerRun
from jaxrl_tab.compiler.digest import program_digest
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import Choice
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.tracing import combined
from jaxrl_tab.engines.stages import Pace, Stages, State
from jaxrl_tab.loop.task import Task, is_drawn

KEY_WORDS = jax.ShapeDtypeStruct((2,), np.uint32)

_LARGE_PRODUCT_SIDE = 48  # from where XLA's tuned matrix products are measured to be faster
_LARGE_FACTORED_SIDE = 320  # and likewise its LU


def engine_named(name: Any) -> str:
    with naming("engine"):
        return Choice(("auto", "fused", "xla"))(name)


def refusal(error: compiler.UnsupportedError) -> ConfigError:
    return ConfigError(f"engine: 'fused' lacks {error}; use 'auto' or 'xla'")


class Fused:
    """Tasks of these `shapes`, traced for the compiler.

    `keep` and `shows_bins` are as in `Stages`. If it `lists`, it has the stage `listing` too.

    Raises:
        UnsupportedError: If they need something that the compiler lacks.
    """

    def __init__(
        self, shapes: Task, keep: tuple[str, ...], shows_bins: bool = False, lists: bool = False
    ) -> None:
        stages = Stages(is_drawn(shapes.env), keep, shows_bins)
        given, prepare = shapes.env, jax.jit(lambda env: env.prepare())
        has_tables = not stages.is_drawn and type(given).prepare is not Environment.prepare
        if has_tables:
            shapes = shapes.unchecked(env=prepare.eval_shape(given))
        names = ("start", "advance", *["listing"] * lists, "finish")
        self.program = compiler.Program({n: getattr(stages, n) for n in names}, (shapes, KEY_WORDS))
        self.preparing, self.paces = None, collections.defaultdict[Any, Pace](Pace)
        if has_tables:
            is_read = self.program.reads()[0].env

            def tables(env: Environment, state: None, _: jax.Array) -> tuple[None, Environment]:
                """An empty array stands for each that the runs never read."""
                return None, jax.tree.map(
                    lambda x, read: x if read else jnp.zeros(0), prepare(env), is_read
                )

            self.preparing = compiler.Program({"prepare": tables}, given)
        self.env_shapes, self.state_shapes = shapes.env, self.program.state_shapes
        self.outcome_shapes = self.program.output_shapes["finish"]

    @functools.cached_property
    def digest(self) -> str:
        """Of all that it computes."""
        return combined(*map(program_digest, filter(None, (self.program, self.preparing))))

    @property
    def edition(self) -> str:
        return self.digest

    @property
    def slower_because(self) -> str | None:
        """Why XLA is expected to be faster, if it is."""
        if self.program.workload.product_side >= _LARGE_PRODUCT_SIDE:
            return "it is faster at large matrix products"
        if self.program.workload.factored_side >= _LARGE_FACTORED_SIDE:
            return "it is faster at solving large linear systems"
        return None

    def share(self, runs: int, workers: int) -> int:
        """The runs for each of some `workers`, rounded up to fill a vector."""
        lanes = Cpu.host().lanes_for(self.program.workload)
        return lanes * max(math.ceil(runs / workers / lanes), 1)

    def batches(
        self, task: Task, keys: np.ndarray, device: compiler.Device, resumed: State | None = None
    ) -> Iterator[compiler.Batch]:
        """A run for each of `keys`, a batch at a time. They start with any `resumed` arrays."""
        return compiler.batches(self.program, device, self.inputs(task, keys), len(keys), resumed)

    def inputs(self, task: Task, keys: np.ndarray) -> tuple[Task, PerRun]:
        """The program's inputs. The task's leaves are `PerRun`, or shared by all runs.

        Every leaf of the environment is a `PerRun` with the same rows.
        """
        if self.preparing:
            task = task.unchecked(env=self._prepared(self.preparing, task.env))
        return task, PerRun(keys)

    def _prepared(self, program: compiler.Program, env: Any) -> Any:
        """Each distinct environment is prepared once, and its runs share its tables."""
        first = jax.tree.leaves(env)[0]
        variants = jax.tree.map(lambda leaf: PerRun(leaf.values), env)
        count, shapes = len(first.values), program.output_shapes["prepare"]
        tables = compiler.room_for(count, shapes)
        for batch in compiler.batches(program, one_lane(), variants, count):
            batch.call("prepare", out=compiler.rows_of(tables, batch.runs))

        def pooled(table: np.ndarray) -> PerRun:
            is_constant = all(row.tobytes() == table[0].tobytes() for row in table[1:])
            return PerRun(table[:1], 0 * first.rows) if is_constant else PerRun(table, first.rows)

        return jax.tree.map(pooled, tables)


def one_lane() -> Cpu:
    """This processor, for a single run."""
    return dataclasses.replace(Cpu.host(), lanes=1)
