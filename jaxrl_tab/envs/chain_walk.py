"""The chain walk."""

import jax.numpy as jnp

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment


class ChainWalk(FiniteEnvironment):
    """A line of states with slippery moves, of which a few states pay.

    It is the usual first test of batch methods with polynomial features. The defaults give the
    paper's 20-state chain. Its 4-state chain is `ChainWalk(4, rewarded=(1, 2))`, as the paper
    counts states from 1 and this counts them from 0.

    Observations:
        The states are 0 to `states` − 1. An episode starts in any of them, with equal chance.

    Actions:
        Action 0 moves left and action 1 moves right, but with chance `slip` a move goes the other
        way. A move past either end stays where it is.

    Rewards:
        A step from a `rewarded` state pays 1, and every other step pays 0.

    Ending:
        It never terminates, and has no time limit unless you give one.

    References:
        Lagoudakis and Parr (2003), *Least-Squares Policy Iteration*, section 9.1.
    """

    states: int = fields.integer(20, 2, 2**22, static=True, doc="Number of states.")
    rewarded: tuple[int, ...] | None = fields.static(
        None, doc="The states that pay; None for the two ends."
    )
    slip: float = fields.number(0.1, 0, 1, doc="Chance that a move goes the other way.")
    gamma: float = discount(0.9)

    def validate(self) -> None:
        if not isinstance(self.rewarded, tuple | None):
            raise self.error("rewarded", f"must be a list of states; got {self.rewarded!r:.60}")
        with naming("ChainWalk.rewarded"):
            for state in self.rewarded or ():
                fields.Range(0, self.states - 1, whole=True)(state)

    def model(self) -> Model:
        last = self.states - 1
        here = jnp.arange(self.states, dtype=jnp.int32)[:, None, None]
        moves = jnp.array([[[-1, 1], [1, -1]]], jnp.int32)  # as meant, and on a slip
        rewarded = jnp.array((0, last) if self.rewarded is None else self.rewarded, jnp.int32)
        return Model.of(
            probability=jnp.array([1 - self.slip, self.slip]),
            next_state=jnp.clip(here + moves, 0, last),
            reward=jnp.zeros(here.shape).at[rewarded].set(1),
            start=here.ravel(),
        )
