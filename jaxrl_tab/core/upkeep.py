"""What the loop asks of a part of an agent's state that puts off some of its work."""

from typing import Any, Self

from jax import Array

UPKEEP_PERIOD = 31  # a shorter one makes steps cheaper, and upkeep more frequent


class Upkeep:
    """A part of an agent's state with work that is too costly for every step.

    The loop finds such parts, and calls `upkeep` after every `UPKEEP_PERIOD` steps of the run.
    """

    def upkeep(self, step: Array) -> Self:
        raise NotImplementedError

    def at_run_start(self) -> Self:
        """This part as the run takes it from `init`, or from `begin_episode` if that changed it."""
        return self

    def at_step_start(self) -> Self:
        """This part as the agent gets it in each step."""
        return self

    def at_step_end(self) -> Self:
        """This part as the run takes it back."""
        return self

    def refreshed(self, memo: Any) -> Any:
        """A decision's `memo`, with whatever it caches of this part up to date."""
        return memo

    def trusted(self, memo: Any) -> Any:
        """A `memo` that was refreshed as the last step ended, marked as still up to date."""
        return memo
