"""A run in stages, so that Python gets a turn between them. Both engines compile these."""

import dataclasses
import math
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
from jaxrl_tab.engines.runs import KEPT_STATE
from jaxrl_tab.loop.carry import Carry
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task

type Inputs = tuple[Task, Array]
type Report = Callable[[float], None]

LISTED = (
    *("observation", "action", "reward", "next_observation"),
    *("terminated", "truncated", "probability"),
)
LISTED_STEPS = 4096
_SECONDS_A_CALL = 0.5
_FIRST_CALL_STEPS = 1024


class State(NamedTuple):
    """What a run holds between stages. `drawn` is its environment, if it has one of its own.

    `key` is the one that it began with, unless it was given another to continue with.
    """

    step: Array
    key: Array
    drawn: Environment | None
    carry: Carry


@dataclasses.dataclass(frozen=True)
class Stages:
    """The stages of one run, as functions of its task and the two words of its key.

    Attributes:
        is_drawn: Whether each run draws its environment. If not, the task's is already prepared.
        keep: What `finish` gives besides the curves: `"weights"`, or the `"state"` to go on from.
        shows_bins: Whether `advance` stops when a bin closes, and gives the agent's state.
    """

    is_drawn: bool
    keep: tuple[str, ...] = ()
    shows_bins: bool = False

    def start(self, inputs: Inputs, state: None, _: Array) -> tuple[State, None]:
        task, key = inputs
        run = Interaction(task, key, None if self.is_drawn else task.env)
        return State(jnp.int32(0), key, run.prepared if self.is_drawn else None, run.start()), None

    def advance(self, inputs: Inputs, state: State, steps: Array) -> tuple[State, dict[str, Any]]:
        """Take so many more `steps`, unless the budget is spent first."""
        run = self._resumed(inputs, state)
        carry, step = run.advance(state.carry, state.step, steps, one_bin=self.shows_bins)
        status: dict[str, Any] = {"step": step, "taken": step - state.step}
        status["spent"] = run.spent(carry, step)
        if self.shows_bins:
            status["bins"] = carry.record.opening.bins_filled
            status["agent_state"] = without_keys(carry.agent_state)
        return state._replace(step=step, carry=carry), status

    def listing(self, inputs: Inputs, state: State, steps: Array) -> tuple[State, dict[str, Any]]:
        """As `advance`, for at most `LISTED_STEPS`, and give their transitions too.

        Each is only looked at, before `advance` makes it, so the run keeps its bits.
        """

        def look(state: State) -> dict[str, Array]:
            transition = self._resumed(inputs, state).step(state.carry, state.step)[1]
            listed = {name: jnp.asarray(getattr(transition, name)) for name in LISTED}
            return listed | {"episode": transition.clock.episode + 1}

        def one_step(row: Array, now: tuple[State, Any]) -> tuple[State, Any]:
            state, rows = now
            rows = jax.tree.map(lambda column, x: column.at[row].set(x), rows, look(state))
            return self.advance(inputs, state, jnp.int32(1))[0], rows

        shapes = look(state) if jax.config.jax_disable_jit else jax.eval_shape(look, state)
        empty = jax.tree.map(lambda x: jnp.zeros((LISTED_STEPS, *x.shape), x.dtype), shapes)
        return jax.lax.fori_loop(jnp.int32(0), steps, one_step, (state, empty))

    def finish(self, inputs: Inputs, state: State, _: Array) -> tuple[None, dict[str, Any]]:
        run = self._resumed(inputs, state)
        curves, checkpoint = run.finish(state.carry)
        outcome: dict[str, Any] = dict(curves)
        if "weights" in self.keep:
            outcome["weights"] = weights_array(run.agent, checkpoint.ending.agent_state)
        if "state" in self.keep:
            outcome[KEPT_STATE] = without_keys(checkpoint)
        return None, outcome

    def _resumed(self, inputs: Inputs, state: State) -> Interaction:
        task, key = inputs
        return Interaction(task, state.key, state.drawn or task.env, first_key=key)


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

    def state(self) -> State:
        """The runs' states, as NumPy arrays with a first axis of runs."""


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
        watch: Callable[[float, dict[str, Any]], bool | None] = lambda share, status: None,
        steps: float = math.inf,
    ) -> bool:
        """Take so many `steps`, and say whether a budget of `total` was spent within them.

        After each call, `watch` hears the share of the budget spent and the runs' status. It stops
        them by returning true.
        """
        runs = len(batch.runs)
        while steps > 0:
            asked, began = int(min(self.steps_a_call(runs), steps)), time.perf_counter()
            status = batch.call("advance", asked)
            seconds, spent = time.perf_counter() - began, np.minimum(status["spent"], total)
            must_stop, taken = watch(spent.mean() / total, status), int(status["taken"].max())
            if taken >= min(self.steps_a_call(runs), 64):
                wanted = min(taken * _SECONDS_A_CALL / seconds, 1024 * taken, LARGEST_INTEGER)
                self._measured = runs, max(int(wanted), 1)
            if not (going := spent < total).any():
                return True
            if (status["step"][going] == LARGEST_INTEGER).any():
                cause = f"a run would need more than {LARGEST_INTEGER:,} steps, the limit"
                raise ConfigError(f"episodes: {cause}")
            steps = 0 if must_stop else steps - taken
        return False
