"""Episodes that are played apart from learning, to average their returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import select, when
from jaxrl_tab.core.protocols import Environment, applied_action, widened
from jaxrl_tab.core.random import with_key
from jaxrl_tab.core.sums import Sum

type Place = tuple[Array, Any]
"""An observation, and the environment's state."""


class Player(NamedTuple):
    """Plays `env` by `choose(key, observation)`, and begins each episode at `start(key)`."""

    env: Environment
    choose: Callable[[Array, Array], Array]
    start: Callable[[Array], Place]
    key: Array

    def begin(self, episode: Any) -> Place:
        return jax.tree.map(jnp.asarray, self._keyed(0, episode, self.start))

    def step(self, place: Place, count: Array) -> tuple[Place, Array, Array]:
        """The next place, the reward and whether it terminated, after `count` steps in all."""
        action = self._keyed(1, count, lambda key: self.choose(key, place[0]))
        observation, state, reward, terminated = self._keyed(
            2, count, lambda key: self.env.step(key, place[1], applied_action(self.env, action))
        )
        following = jax.tree.map(widened, (observation, state), place)
        return following, jnp.asarray(reward, float), jnp.asarray(terminated, bool)

    def _keyed[T](self, stream: int, count: Any, function: Callable[[Array], T]) -> T:
        return with_key(function, jax.random.key_data(jax.random.fold_in(self.key, stream)), count)


def place_after(player: Player, steps: Array) -> Place:
    """Where it is after so many `steps`, with episodes that end and begin as a run's do."""

    def step(count: Array, now: tuple[Place, Array]) -> tuple[Place, Array]:
        (place, _, is_over), began = player.step(now[0], count), now[1]
        if (limit := player.env.max_episode_steps) is not None:
            is_over |= count + 1 - began >= limit
        return when(is_over, lambda: (player.begin(count + 1), count + 1), (place, began))

    return lax.fori_loop(jnp.int32(0), steps, step, (player.begin(0), jnp.int32(0)))[0]


class _Progress(NamedTuple):
    place: Place
    steps: Array
    began: Array
    episodes: Array
    weight: Array
    total: Sum
    is_abandoned: Array


def mean_return(
    player: Player, episodes: int, max_steps: Any, gamma: Any, negligible: float | None = None
) -> Array:
    """The mean return of so many `episodes`, each cut off after `max_steps`.

    Given `negligible`, an episode also ends once its discount has fallen below that, and one that
    has to be cut off before then makes the answer NaN.
    """

    def step(now: _Progress) -> _Progress:
        place, reward, is_over = player.step(now.place, now.steps)
        steps, weight = now.steps + 1, now.weight * gamma
        is_cut, is_abandoned = steps - now.began >= max_steps, now.is_abandoned
        if negligible is not None:
            is_over |= weight < negligible
            is_abandoned = is_cut & ~is_over
        is_over |= is_cut
        done = now.episodes + is_over.astype(jnp.int32)
        place = when(is_over, lambda: player.begin(done), place)
        began, weight = select(is_over, (steps, jnp.ones(())), (now.began, weight))
        total = now.total.add(now.weight * reward)
        return _Progress(place, steps, began, done, weight, total, is_abandoned)

    # One loop over all the episodes, so that no run of a batch waits for another's to end.
    none = jnp.int32(0)
    first = _Progress(player.begin(0), none, none, none, jnp.ones(()), Sum.zero(), jnp.bool(False))
    last = lax.while_loop(lambda now: (now.episodes < episodes) & ~now.is_abandoned, step, first)
    return lax.stop_gradient(jnp.where(last.is_abandoned, jnp.nan, last.total.total / episodes))
