"""Running totals of a run, reduced to one entry for each bin."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import when
from jaxrl_tab.core.protocols import Transition
from jaxrl_tab.core.sums import Sum
from jaxrl_tab.metrics.metric import Occurrence
from jaxrl_tab.metrics.names import STEP_WEIGHTED


class Counts(NamedTuple):
    """How often each entry of an array has occurred."""

    total: Array

    def add(self, occurrence: Occurrence) -> Counts:
        return Counts(self.total.at[occurrence.entry].add(1))


class Returns(NamedTuple):
    """The returns of ended episodes: the run's `latest`, and the `first` since the bin `opened`.

    `over_steps` counts each once for every step that it took in the bin.
    """

    opened: Array
    over_steps: Sum
    first: Array
    latest: Array

    def add(self, episode_return: Array, began: Array, ended: Array) -> Returns:
        steps = (ended - jnp.maximum(began, self.opened)).astype(float)
        return self._replace(
            over_steps=self.over_steps.add(steps * episode_return),
            first=jnp.where(began <= self.opened, episode_return, self.first),
            latest=episode_return,
        )


class Tally(NamedTuple):
    """The totals that every step updates. All but the `cumulative` sums restart with each bin.

    The current episode's reward is what `reward` has gained since `reward_at_last_end`.
    """

    reward: Sum
    reward_at_last_end: Array
    largest_reward: Array
    episodes: Array
    cutoffs: Array
    episode_began: Array
    returns: Returns
    metrics: dict[str, Sum]
    cumulative: dict[str, Sum | Counts]

    @classmethod
    def empty(cls, metrics: dict[str, Array], cumulative: dict[str, Array]) -> Tally:
        """Each of the two has zeros like the values of its metrics."""
        zero, none = jnp.zeros(()), jnp.int32(0)
        sums = {name: Sum.zero(blank.shape) for name, blank in metrics.items()}
        totals: dict[str, Sum | Counts] = {
            name: Sum.zero(blank.shape) if blank.dtype.kind == "f" else Counts(blank)
            for name, blank in cumulative.items()
        }
        returns = Returns(none, Sum.zero(), zero, zero)
        return cls(Sum.zero(), zero, zero, none, none, none, returns, sums, totals)

    def add(self, step: Transition, metrics: dict[str, Any]) -> Tally:
        reward, steps = self.reward.add(step.reward), step.clock.step + 1

        def with_this_episode() -> Returns:
            episode_return = reward.total - self.reward_at_last_end
            return self.returns.add(episode_return, self.episode_began, steps)

        return Tally(
            reward=reward,
            reward_at_last_end=jnp.where(step.last, reward.total, self.reward_at_last_end),
            largest_reward=jnp.maximum(self.largest_reward, abs(step.reward)),
            episodes=self.episodes + step.last.astype(jnp.int32),
            cutoffs=self.cutoffs + step.truncated.astype(jnp.int32),
            episode_began=jnp.where(step.last, steps, self.episode_began),
            returns=when(step.last, with_this_episode, self.returns),
            metrics={name: total.add(metrics[name]) for name, total in self.metrics.items()},
            cumulative={name: total.add(metrics[name]) for name, total in self.cumulative.items()},
        )


class Opening(NamedTuple):
    """Where the run stood when the current bin opened, part of the way through an episode."""

    bins_filled: Array
    step: Array
    episodes: Array
    episode_began: Array
    episode_reward: Array

    @classmethod
    def first(cls) -> Opening:
        none = jnp.int32(0)
        return cls(none, none, none, none, jnp.zeros(()))


def close_bin(
    tally: Tally, opening: Opening, step: Array
) -> tuple[dict[str, Array], Tally, Opening]:
    """The bin's entries after `step` steps, and the tally and opening of the next bin.

    The step-weighted return still lacks the share of an episode that is under way.
    """
    steps, episodes = (step - opening.step).astype(float), tally.episodes - opening.episodes
    ended = episodes > 0

    def per_episode(total: Array) -> Array:
        return jnp.where(ended, total / jnp.maximum(episodes, 1).astype(float), jnp.nan)

    entries = {
        "reward": tally.reward.total / steps,
        "episodes": episodes,
        "terminations": episodes - tally.cutoffs,
        "episode_return": per_episode(opening.episode_reward + tally.reward_at_last_end),
        "episode_length": per_episode((tally.episode_began - opening.episode_began).astype(float)),
        STEP_WEIGHTED: tally.returns.over_steps.total / steps,
        **{name: total.total / steps for name, total in tally.metrics.items()},
        **{name: total.total for name, total in tally.cumulative.items()},
    }
    unfinished = tally.reward.total - tally.reward_at_last_end
    sums = {name: total.total for name, total in tally.metrics.items()}
    restarted = Tally.empty(sums, {})._replace(
        cumulative=tally.cumulative,
        reward_at_last_end=-unfinished,
        returns=tally.returns._replace(opened=step, over_steps=Sum.zero()),
        largest_reward=tally.largest_reward,
        episodes=tally.episodes,
        episode_began=tally.episode_began,
    )
    return (
        entries,
        restarted,
        Opening(opening.bins_filled + 1, step, tally.episodes, tally.episode_began, unfinished),
    )
