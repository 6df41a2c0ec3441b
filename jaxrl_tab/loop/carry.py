"""What a run carries from step to step, and from one budget to the next."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from jax import Array

from jaxrl_tab.core.protocols import Decision
from jaxrl_tab.loop.backfill import Unsettled
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.record import Ending, Record
from jaxrl_tab.loop.tally import Tally


class Upcoming(NamedTuple):
    """Where the next step begins. An agent that acts ahead has already made its `decision`."""

    observation: Array
    env_state: Any
    decision: Decision | None = None


class Carry(NamedTuple):
    """Everything that a run carries from step to step."""

    upcoming: Upcoming
    agent_state: Any
    tally: Tally
    record: Record
    own_references: dict[str, Any]
    first_weight: Array


class Checkpoint(NamedTuple):
    """All that it takes to go on from the end of a run, whose task was drawn with `first_key`.

    Its methods only rearrange, so they also serve for NumPy arrays of many runs.
    """

    ending: Ending
    unsettled: Unsettled | None
    first_weight: Array
    first_key: Array

    def with_new_curves(self, fresh: Carry, budget: Budget) -> Carry:
        """The run as it sets out on a further `budget`, given how a `fresh` one would."""
        ending, carry = self.ending, self._resumed(fresh)
        opening = ending.opening._replace(bins_filled=fresh.record.opening.bins_filled)
        origin = ending.tally.episodes if budget.by_episodes else ending.steps
        return carry._replace(record=fresh.record._replace(opening=opening, origin=origin))

    def with_longer_curves(self, fresh: Carry, curves: dict[str, Any]) -> Carry:
        """The run part of the way through a longer budget, with its `curves` so far."""
        record = fresh.record._replace(
            curves=curves, opening=self.ending.opening, unsettled=self.unsettled
        )
        return self._resumed(fresh)._replace(record=record)

    def _resumed(self, fresh: Carry) -> Carry:
        ending, asked = self.ending, fresh.tally.cumulative
        totals = {name: ending.tally.cumulative[name] for name in asked}
        return fresh._replace(
            upcoming=ending.upcoming,
            agent_state=ending.agent_state,
            tally=ending.tally._replace(metrics=fresh.tally.metrics, cumulative=totals),
            first_weight=self.first_weight,
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Run:
    """What `rl.run` gives for one run. It is a pytree, and unpacks as `metrics, agent_state`.

    Attributes:
        metrics: Each `[bin]` curve by its name, such as `"reward"`, and the flag `"diverged"`.
        agent_state: The state that the agent ended in, for `agent.weights` and `agent.values`.
        checkpoint: The rest of what `rl.run(..., after=run)` needs to go on.
    """

    metrics: dict[str, Array]
    agent_state: Any
    checkpoint: Any = dataclasses.field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.metrics, self.agent_state))


def as_run(curves: dict[str, Array], checkpoint: Checkpoint) -> Run:
    """The agent's state is held once, so that `jit` does not copy it."""
    rest = checkpoint._replace(ending=checkpoint.ending._replace(agent_state=None))
    return Run(curves, checkpoint.ending.agent_state, rest)


def checkpoint_of(run: Run) -> Checkpoint:
    ending = run.checkpoint.ending._replace(agent_state=run.agent_state)
    return run.checkpoint._replace(ending=ending)
