"""The access-control queue."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.envs.finite import FiniteEnvironment

_MOST_STATES = 2048


class AccessControl(FiniteEnvironment):
    """Customers queue for servers, for ever (Sutton and Barto's Example 10.2).

    The state is free servers × number of priorities + the next customer's priority. Action 0
    rejects the customer. Action 1 accepts, which needs a free server and pays the priority. Then
    each busy server may come free, the one just taken included.
    """

    servers: int = fields.integer(10, 1, static=True, doc="Number of servers; all start free.")
    release: float = fields.number(0.06, 0, 1, doc="Chance that a busy server frees in a step.")
    priorities: Any = fields.array((1, 2, 4, 8), doc="What each kind pays; all are as likely.")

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
