"""The access-control queue."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.envs.finite import FiniteEnvironment

_MOST_STATES = 2048


class AccessControl(FiniteEnvironment):
    """A queue of customers, each of whom is given a server or turned away.

    Use it to test control for the average reward. `rl.planning.average_reward` gives the best that
    can be earned.

    Observations:
        The state is `free * len(priorities) + kind`, where `free` counts the free servers and
        `kind` is the next customer's index in `priorities`. All servers are free at first.

    Actions:
        0 rejects the customer. 1 accepts, and is legal only if a server is free. Each busy server
        then comes free with probability `release`, including one that was just taken.

    Rewards:
        Accepting a customer pays that customer's priority, and rejecting one pays 0.

    Ending:
        The task never ends.

    References:
        Sutton and Barto (2018), Example 10.2.
    """

    servers: int = fields.integer(10, 1, static=True, doc="Number of servers; all start free.")
    release: float = fields.number(0.06, 0, 1, doc="Chance that a busy server frees in a step.")
    priorities: Any = fields.array(
        (1, 2, 4, 8), doc="What each kind of customer pays. The kinds are equally likely."
    )

    def validate(self) -> None:
        if self.priorities.ndim != 1 or not self.priorities.size:
            raise self.error("priorities", f"must list numbers; got shape {self.priorities.shape}")
        if (self.servers + 1) * len(self.priorities) > _MOST_STATES:
            raise self.error("servers", f"and priorities make more than {_MOST_STATES:,} states")

    def model(self) -> Model:
        kinds = len(self.priorities)
        states = (self.servers + 1) * kinds
        state, action, following = jnp.indices((states, 2, states), sparse=True)
        accepted = (action == 1) & (state >= kinds)
        free = state // kinds - accepted.astype(state.dtype)
        return Model.of(
            probability=self._releases()[free, following // kinds] / kinds,
            next_state=following,
            reward=jnp.where(accepted, jnp.asarray(self.priorities, float)[state % kinds], 0),
            start=jnp.arange(states - kinds, states),
            legal=(accepted | (action == 0))[..., 0],
        )

    def _releases(self) -> Array:
        """The chance of each number of free servers, given the number before any is released."""

        def one_more_busy(chances: Array, _: None) -> tuple[Array, Array]:
            return self.release * chances + (1 - self.release) * jnp.roll(chances, -1), chances

        all_free = jnp.zeros(self.servers + 1).at[-1].set(1)
        return lax.scan(one_more_busy, all_free, length=self.servers + 1, reverse=True)[1]
