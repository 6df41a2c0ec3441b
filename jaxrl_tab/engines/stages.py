"""A run in stages, so that Python gets a turn between them. Both engines compile these."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.protocols import Environment, weights_array
from jaxrl_tab.loop.interaction import Carry, Interaction
from jaxrl_tab.loop.task import Task

type Inputs = tuple[Task, Array]
type Report = Callable[[float], None]

LISTED = (
    *("observation", "action", "reward", "next_observation"),
    *("terminated", "truncated", "probability"),
)
_SECONDS_A_CALL = 0.5
_FIRST_CALL_STEPS = 1024


class State(NamedTuple):
    """What a run holds between stages. `drawn` is its environment, if it has one of its own."""

    step: Array
    drawn: Environment | None
    carry: Carry


@dataclasses.dataclass(frozen=True)
class Stages:
    """The stages of one run, as functions of its task and the two words of its key.

    Attributes:
        is_drawn: Whether each run draws its environment. If not, the task's is already prepared.
        keep: What `finish` gives besides the curves: `"weights"` or `"agent_state"`.
        shows_bins: Whether `advance` stops when a bin closes, and gives the agent's state.
    """

    is_drawn: bool
    keep: tuple[str, ...] = ()
    shows_bins: bool = False

    def start(self, inputs: Inputs, state: None, _: Array) -> tuple[State, None]:
        task, key = inputs
        run = Interaction(task, key, None if self.is_drawn else task.env)
        return State(jnp.int32(0), run.prepared if self.is_drawn else None, run.start()), None

    def advance(self, inputs: Inputs, state: State, until: Array) -> tuple[State, dict[str, Any]]:
        """Go on to step `until`, unless the budget is spent first."""
        run = self._resumed(inputs, state)
        carry, step = run.advance(state.carry, state.step, until, one_bin=self.shows_bins)
        status: dict[str, Any] = {"step": step, "spent": run.spent(carry, step)}
        if self.shows_bins:
            status["bins"] = carry.record.opening.bins_filled
            status["agent_state"] = without_keys(carry.agent_state)
        return State(step, state.drawn, carry), status

    def look(self, inputs: Inputs, state: State, _: Array) -> tuple[None, dict[str, Array]]:
        """The transition that the next step will make."""
        transition = self._resumed(inputs, state).step(state.carry, state.step)[1]
        listed = {name: jnp.asarray(getattr(transition, name)) for name in LISTED}
        return None, listed | {"episode": transition.clock.episode + 1}

    def finish(self, inputs: Inputs, state: State, _: Array) -> tuple[None, dict[str, Any]]:
        run = self._resumed(inputs, state)
        curves, agent_state = run.finish(state.carry)
        weights = functools.partial(weights_array, run.agent)
        kept: dict[str, Any] = {"weights": weights, "agent_state": without_keys}
        return None, curves | {name: kept[name](agent_state) for name in self.keep}

    def _resumed(self, inputs: Inputs, state: State) -> Interaction:
        task, key = inputs
        return Interaction(task, key, state.drawn or task.env)


def without_keys(tree: Any) -> Any:
    """`tree` with each random key as its words, which NumPy can hold."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def with_keys(tree: Any, like: Any) -> Any:
    """The reverse of `without_keys`, given the shapes that the tree had."""

    def restored(leaf: Array, shape: Any) -> Array:
        return jax.random.wrap_key_data(leaf, dtype=shape.dtype) if _is_key(shape) else leaf

    return jax.tree.map(restored, tree, like)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


class Batch(Protocol):
    """Some consecutive `runs` on either engine."""

    runs: range

    def call(self, stage: str, argument: int = 0, out: Any = None) -> Any:
        """Run a stage. Its outputs have a first axis of runs, and go into `out` if given."""


class Pace:
    """Advances batches on one device, in calls that are short enough for progress and Ctrl-C."""

    def __init__(self) -> None:
        self._measured = 1, _FIRST_CALL_STEPS  # a batch of so many runs takes so many steps a call

    def steps_a_call(self, runs: int) -> int:
        """Fewer runs are not taken to be quicker, as they may only leave lanes idle."""
        measured_runs, steps = self._measured
        return max(steps * measured_runs // max(runs, measured_runs), 1)

    def seconds(self, runs: int, steps: int) -> float:
        """Roughly how long some runs take."""
        return _SECONDS_A_CALL * steps / self.steps_a_call(runs)

    def advance(
        self,
        batch: Batch,
        total: int,
        watch: Callable[[float, dict[str, Any]], None],
        steps: range = range(LARGEST_INTEGER),
    ) -> None:
        """Take these `steps`, or fewer if a budget of `total` is spent first.

        After each call, `watch` hears the share of the budget spent and the runs' status.
        """
        step, runs = steps.start, len(batch.runs)
        while step < steps.stop:
            asked, began = self.steps_a_call(runs), time.perf_counter()
            status = batch.call("advance", min(step + asked, steps.stop))
            seconds, spent = time.perf_counter() - began, np.minimum(status["spent"], total)
            watch(spent.mean() / total, status)
            taken, going = int(status["step"].max()) - step, spent < total
            if taken >= min(asked, 64):
                wanted = taken * _SECONDS_A_CALL / seconds
                self._measured = runs, max(int(min(wanted, 1024 * taken)), 1)
            if not going.any():
                return
            step = int(status["step"][going].min())
        if step == LARGEST_INTEGER:
            raise ConfigError(f"episodes: a run would need more than {step:,} steps, the limit")
