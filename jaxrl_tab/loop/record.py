"""A run's curves, and the state that it ended in."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import in_any_run, select, update_if, when
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.loop.backfill import Unsettled, presumed_return, spread
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.tally import Opening, Tally, close_bin
from jaxrl_tab.metrics.names import STEP_WEIGHTED

# Weights count as diverged at this many times the largest return that the rewards could sum to.
DIVERGENCE_MARGIN = 1e4
_MOST_CURVE_BYTES = 2**30
_ONLY_BY_STEPS = ("reward", "episodes")


class Ending(NamedTuple):
    """A run as it stood when its budget was spent, and its last bin had closed."""

    steps: Array
    upcoming: Any
    agent_state: Any
    tally: Tally
    opening: Opening

    def diverged(self, weights: Array, first_weight: Array, gamma: Any) -> Array:
        """Whether any of its `weights` is non-finite or absurdly large."""
        horizon = 1 / jnp.maximum(1 - gamma, 1 / jnp.asarray(self.steps, float))
        plausible = jnp.maximum(horizon * jnp.maximum(self.tally.largest_reward, 1), first_weight)
        return ~jnp.all(abs(weights) / DIVERGENCE_MARGIN < plausible)


class Record(NamedTuple):
    """What changes only when a bin closes.

    Each curve has a spare last entry, where runs that are not closing a bin write. By episodes, the
    runs of a batch finish at different steps and go on unrecorded, so `ending` keeps a copy. By
    steps, a bin may close part of the way through an episode, and is `unsettled` until that ends.
    The budget counts from `origin`, the steps or episodes of an earlier run that this continues.
    """

    curves: dict[str, Array]
    opening: Opening
    ending: Ending | None
    unsettled: Unsettled | None
    origin: Array

    @classmethod
    def empty(cls, budget: Budget, now: Ending, measured: dict[str, Array]) -> Record:
        """With room for what the tally counts, and for values like those `measured`."""
        entries, _, _ = close_bin(now.tally, now.opening, jnp.int32(1))
        curves = {
            name: _empty_curve(name, entry, budget.bins)
            for name, entry in (entries | measured).items()
            if not (budget.by_episodes and name in _ONLY_BY_STEPS)
        }
        ending = now if budget.by_episodes else None
        return cls(curves, now.opening, ending, None if ending else Unsettled.first(), now.steps)

    def close(
        self, budget: Budget, closing: Array, now: Ending, measured: dict[str, Array]
    ) -> tuple[Tally, Record]:
        """Where `closing`, write the bin's entries with those `measured`, and open the next bin."""
        tally = now.tally
        entries, next_tally, next_opening = close_bin(tally, self.opening, now.steps)
        if budget.by_episodes:
            slot = self.opening.bins_filled
        else:  # as a rule the same for the whole batch, which makes each write one slice
            slot = budget.bins_filled(now.steps - self.origin) - 1
        slot = jnp.where(closing, slot, budget.bins)
        entries |= measured
        curves = {
            name: curve.at[slot].set(jnp.asarray(entries[name], curve.dtype))
            for name, curve in self.curves.items()
        }
        if unsettled := self.unsettled:
            curves[STEP_WEIGHTED], unsettled = self._settle(unsettled, closing, slot, entries, now)
        closed = now._replace(tally=next_tally, opening=next_opening)
        ending = self.ending and when(slot == budget.bins - 1, lambda: closed, self.ending)
        tally, opening = select(closing, (next_tally, next_opening), (tally, self.opening))
        return tally, Record(curves, opening, ending, unsettled, self.origin)

    def final_curves(self, tally: Tally) -> dict[str, Array]:
        """The curves of a run that has spent its budget."""
        curves = {name: curve[:-1] for name, curve in self.curves.items()}
        if self.unsettled:
            presumed = presumed_return(self.opening.episode_reward, tally.returns.latest)
            settled = self.unsettled.settle(self.curves[STEP_WEIGHTED], presumed)
            curves[STEP_WEIGHTED] = spread(settled[:-1], curves["episodes"])
        return curves

    def _settle(
        self,
        earlier: Unsettled,
        closing: Array,
        slot: Array,
        entries: dict[str, Array],
        now: Ending,
    ) -> tuple[Array, Unsettled]:
        """If an episode ended in this bin, it settles the `earlier` one, and this bin waits."""
        tally, ended = now.tally, closing & (entries["episodes"] > 0)
        width = (now.steps - self.opening.step).astype(float)
        share = (now.steps - tally.episode_began).astype(float) / width
        curve = update_if(  # a run in which none ended writes entries that it will write again
            in_any_run(ended),
            lambda curve: earlier.settle(curve, tally.returns.first),
            self.curves[STEP_WEIGHTED],
        )
        return curve, select(ended, Unsettled(slot, entries[STEP_WEIGHTED], share), earlier)


def _empty_curve(name: str, entry: Array, bins: int) -> Array:
    if (needed := bins * entry.size * entry.dtype.itemsize) > _MOST_CURVE_BYTES:
        raise ConfigError(
            f"metrics: {name} has {entry.size:,} entries in each of {bins:,} bins, which takes "
            f"{needed / 2**30:,.1f} GiB of memory for each run, and the limit is 1 GiB; "
            "use fewer bins, or record less"
        )
    gap = jnp.nan if entry.dtype.kind == "f" else 0
    return jnp.full((bins + 1, *entry.shape), gap, entry.dtype)
